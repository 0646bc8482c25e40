#include "source/requests/latencies.h"

#include "os/sys.h"
#include "runtime/counters.h"
#include "util/latency.h"

#define NAME_MAX_LENGTH 127
#define HASHED_SLOTS (TKP_REQUEST_NAME_SLOTS - 1)
#define OTHER_NAME HASHED_SLOTS
#define SHARDS 4
#define SLOWEST 10
/* When latencies keep rising, every request is the slowest yet. After so many in a window, one must
 * be slower by a 64th. */
#define EXACT_PICKS 256

#define GET(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define SET(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)
#define ADD(object, value) atomic_fetch_add_explicit(&(object), value, memory_order_relaxed)
/* A load first, so that pages without counts are never written. */
#define TAKE(object)                                                                               \
	(GET(object) ? atomic_exchange_explicit(&(object), 0, memory_order_relaxed) : 0)

struct name {
	char text[NAME_MAX_LENGTH + 1]; /* fixed */
	size_t length;

	_Atomic uint64_t slow_ns; /* about the least of `slowest_ns` */
	_Atomic uint64_t max_ns;
	_Atomic uint64_t slowest_ns[SLOWEST];
	_Atomic uint32_t picks;
	_Atomic uint64_t evicted; /* open, without a record; sequentially consistent */

	struct shard {
		_Alignas(64) _Atomic uint32_t counts[TKP_LATENCY_BUCKETS];
		_Atomic uint64_t queued_ns[TKP_LATENCY_BUCKETS];
	} shards[SHARDS];
};

/* Each is stored once, by anyone. Sequentially consistent, which publishes the name. */
static struct name *_Atomic names[TKP_REQUEST_NAME_SLOTS];
static _Atomic uint32_t name_count;
static atomic_bool is_in_use; /* relaxed */

static void note_use(void)
{
	if (!GET(is_in_use))
		SET(is_in_use, true);
}

/* Returns what the slot holds afterwards. */
static struct name *add_name(uint32_t slot, const char *text, size_t length)
{
	TKP_KEEP_ERRNO();
	struct name *name = tkp_map(sizeof *name);
	struct name *found = NULL;

	if (!name)
		return NULL;
	memcpy(name->text, text, length);
	name->length = length;
	if (!atomic_compare_exchange_strong(&names[slot], &found, name)) {
		tkp_unmap(name, sizeof *name);
		return found;
	}
	atomic_fetch_add(&name_count, 1);
	return name;
}

static uint32_t other_name(void)
{
	static const char text[] = "[other]";

	tkp_count(TICKPROF_LOSS_REQUEST, 1);
	return atomic_load(&names[OTHER_NAME]) || add_name(OTHER_NAME, text, sizeof text - 1)
		       ? OTHER_NAME
		       : TKP_REQUEST_NAME_SLOTS;
}

uint32_t tkp_request_name_intern(const char *text)
{
	size_t length = tkp_text_fit(text, NAME_MAX_LENGTH);
	uint64_t hash = tkp_hash(0, text, length);

	note_use();
	for (uint32_t probe = 0; probe < HASHED_SLOTS; probe++) {
		uint32_t slot = (uint32_t)((hash + probe) % HASHED_SLOTS);
		struct name *name = atomic_load(&names[slot]);

		if (!name && atomic_load(&name_count) < TICKPROF_REQUEST_NAMES_MAX)
			name = add_name(slot, text, length);
		if (!name)
			break;
		if (name->length == length && memcmp(name->text, text, length) == 0)
			return slot;
	}
	return other_name();
}

static struct name *name_at(uint32_t number)
{
	return number < TKP_REQUEST_NAME_SLOTS ? atomic_load(&names[number]) : NULL;
}

const char *tkp_request_name(uint32_t number)
{
	return name_at(number) ? name_at(number)->text : NULL;
}

static size_t find_fastest(struct name *name)
{
	size_t fastest = 0;

	for (size_t at = 1; at < SLOWEST; at++) {
		if (GET(name->slowest_ns[at]) < GET(name->slowest_ns[fastest]))
			fastest = at;
	}
	return fastest;
}

/* A race can only make it pick a request too many. */
static bool pick_if_slow(struct name *name, uint64_t duration_ns)
{
	uint64_t slow_ns = GET(name->slow_ns);
	uint64_t max_ns = GET(name->max_ns);

	while (duration_ns > max_ns &&
	       !atomic_compare_exchange_weak(&name->max_ns, &max_ns, duration_ns))
		continue;
	if (duration_ns <= slow_ns + (GET(name->picks) < EXACT_PICKS ? 0 : slow_ns / 64))
		return false;
	ADD(name->picks, 1);
	SET(name->slowest_ns[find_fastest(name)], duration_ns);
	SET(name->slow_ns, GET(name->slowest_ns[find_fastest(name)]));
	return true;
}

bool tkp_latencies_add(uint32_t number, uint32_t shard, uint64_t duration_ns, uint64_t queued_ns)
{
	struct name *name = name_at(number);
	uint32_t bucket = tkp_latency_bucket(duration_ns);

	if (!name)
		return false;
	/* A forked child may end a request without having begun any. */
	note_use();
	if (queued_ns)
		ADD(name->shards[shard % SHARDS].queued_ns[bucket], queued_ns);
	ADD(name->shards[shard % SHARDS].counts[bucket], 1);
	return pick_if_slow(name, duration_ns);
}

void tkp_latencies_evict(uint32_t number)
{
	atomic_fetch_add(&name_at(number)->evicted, 1);
}

bool tkp_latencies_end_evicted(uint32_t number)
{
	struct name *name = name_at(number);
	uint64_t count = name ? atomic_load(&name->evicted) : 0;

	while (count && !atomic_compare_exchange_weak(&name->evicted, &count, count - 1))
		continue;
	return count > 0;
}

void tkp_latencies_forget_evicted(void)
{
	for (uint32_t number = 0; atomic_load(&name_count) && number < TKP_REQUEST_NAME_SLOTS;
	     number++) {
		if (name_at(number))
			atomic_store(&name_at(number)->evicted, 0);
	}
}

bool tkp_latencies_are_in_use(void)
{
	return GET(is_in_use);
}

uint64_t tkp_latencies_slow_ns(uint32_t number)
{
	return GET(name_at(number)->slow_ns);
}

static struct tkp_latency_count take_bucket(struct name *name, uint32_t bucket)
{
	struct tkp_latency_count taken = { .bucket = bucket };

	for (struct shard *shard = name->shards; shard < name->shards + SHARDS; shard++) {
		if (GET(shard->counts[bucket])) {
			taken.count += TAKE(shard->counts[bucket]);
			taken.queued_ns += TAKE(shard->queued_ns[bucket]);
		}
	}
	return taken;
}

/* Returns the longest latency. */
static uint64_t forget_slowest(struct name *name)
{
	for (size_t at = 0; at < SLOWEST; at++)
		SET(name->slowest_ns[at], 0);
	SET(name->slow_ns, 0);
	SET(name->picks, 0);
	return TAKE(name->max_ns);
}

void tkp_latencies_take(uint32_t number, uint64_t open, struct tkp_request_window *window)
{
	struct name *name = name_at(number);
	struct tkp_name_latencies *taken = tkp_array_add(&window->names, sizeof *taken);
	uint32_t last = 0;

	if (!taken)
		return;
	open += atomic_load(&name->evicted);
	*taken = (struct tkp_name_latencies){ name->text, 0, open, window->counts.count, 0 };
	for (uint32_t bucket = 0; bucket < TKP_LATENCY_BUCKETS; bucket++) {
		struct tkp_latency_count count = take_bucket(name, bucket);
		struct tkp_latency_count *kept =
			count.count ? tkp_array_add(&window->counts, sizeof *kept) : NULL;

		if (!kept) {
			if (count.count)
				tkp_count(TICKPROF_LOSS_REQUEST, count.count);
			continue;
		}
		*kept = count;
		window->ended += count.count;
		taken->count++;
		last = bucket;
	}
	/* A request that ends at this moment may have its count and its latency in two windows. */
	taken->max_ns = tkp_min(tkp_max(forget_slowest(name), tkp_latency_of_bucket(last)),
				tkp_latency_of_bucket(last + 1) - 1);
	if (!taken->count && !open)
		window->names.count--;
}

void tkp_latencies_clear(void)
{
	if (!GET(is_in_use))
		return;
	SET(is_in_use, false);
	for (uint32_t number = 0; number < TKP_REQUEST_NAME_SLOTS; number++) {
		struct name *name = name_at(number);

		for (uint32_t bucket = 0; name && bucket < TKP_LATENCY_BUCKETS; bucket++)
			take_bucket(name, bucket);
		if (name)
			forget_slowest(name);
	}
}
