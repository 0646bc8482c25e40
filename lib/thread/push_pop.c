/* The slow paths of push and pop. Each takes the pending sample before it changes the stack, so
 * that ticks belong to the stack that was current when they fell. */
#include "runtime/counters.h"
#include "symbol/methods.h"
#include "thread/self.h"

/* Linking any of these from the static library brings the constructor that reads TICKPROF. */
__attribute__((used)) static int (*const keep_constructor)(void) = tickprof_stop;

static void set_depth(struct tkp_shadow_stack *shadow, unsigned depth)
{
	/* Relaxed: the frames below it were published when they were pushed. */
	__atomic_store_n(&shadow->abi.depth, depth, __ATOMIC_RELAXED);
}

unsigned tickprof_abi_push(uint64_t frame)
{
	TKP_KEEP_ERRNO();
	struct tkp_shadow_stack *shadow = tkp_self();
	struct tkp_observer *observer;
	unsigned depth;
	bool locked;

	if (!shadow)
		return 0;
	locked = tkp_shadow_lock(shadow);
	depth = shadow->abi.depth;
	if (depth < TICKPROF_ABI_FRAMES)
		tickprof_store_(&shadow->abi, depth, frame);
	else
		set_depth(shadow, depth + 1);
	if (locked)
		tkp_shadow_unlock(shadow);
	observer = tkp_shadow_observer(shadow);
	if (observer)
		observer->after_push(observer, depth, (tickprof_method_id)frame);
	return depth;
}

unsigned tickprof_abi_enter(struct tickprof_abi_site *site, uint64_t place)
{
	TKP_KEEP_ERRNO();
	tickprof_method_id id = __atomic_load_n(&site->id, __ATOMIC_RELAXED);

	/* Claim the shadow stack first: an instrumented mmap may call back while the name is
	 * stored. */
	if (!tkp_self())
		return 0;
	return tickprof_abi_push(place | (id ? id : tkp_site_register(site)));
}

static void pop_to(unsigned depth, bool ends_scope)
{
	TKP_KEEP_ERRNO();
	struct tkp_shadow_stack *shadow = tkp_self();
	struct tkp_observer *observer = shadow ? tkp_shadow_observer(shadow) : NULL;
	bool locked;

	if (!shadow)
		return;
	if (observer)
		observer->before_pop_to(observer, depth);
	locked = tkp_shadow_lock(shadow);
	if (ends_scope ? shadow->abi.depth != depth + 1 : depth > shadow->abi.depth)
		tkp_count(TICKPROF_LOSS_UNBALANCED, 1);
	if (ends_scope || depth <= shadow->abi.depth)
		set_depth(shadow, depth);
	if (locked)
		tkp_shadow_unlock(shadow);
}

void tickprof_abi_leave(unsigned depth)
{
	pop_to(depth, true);
}

void tickprof_abi_pop_to(unsigned depth)
{
	pop_to(depth, false);
}
