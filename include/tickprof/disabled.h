/* <tickprof.h> under -DTICKPROF_DISABLE: every call succeeds and does nothing. */
#ifndef TICKPROF_DISABLED_H
#define TICKPROF_DISABLED_H

#ifndef TICKPROF_H
#error "include <tickprof.h> instead"
#endif

#define TICKPROF_SCOPE_(name, signature, unique) (void)0
#define TICKPROF_REQUEST_(name, unique) (void)sizeof(name)

#ifdef __cplusplus
#define TICKPROF_NULL_ nullptr
extern "C" {
#else
#define TICKPROF_NULL_ NULL
#endif

TICKPROF_INLINE_ tickprof_method_id tickprof_method_register(const char *name, const char *file,
							     unsigned line)
{
	(void)name;
	(void)file;
	(void)line;
	return 0;
}

TICKPROF_INLINE_ void tickprof_push(tickprof_method_id id)
{
	(void)id;
}

TICKPROF_INLINE_ void tickprof_push_at(tickprof_method_id id, const void *local)
{
	(void)id;
	(void)local;
}

TICKPROF_INLINE_ void tickprof_pop(void)
{
}

TICKPROF_INLINE_ unsigned tickprof_depth(void)
{
	return 0;
}

TICKPROF_INLINE_ void tickprof_pop_to(unsigned depth)
{
	(void)depth;
}

TICKPROF_INLINE_ void tickprof_poll(void)
{
}

TICKPROF_INLINE_ int tickprof_label_set(const char *key, const char *value)
{
	(void)key;
	(void)value;
	return 0;
}

TICKPROF_INLINE_ const char *tickprof_label_get(const char *key)
{
	(void)key;
	return TICKPROF_NULL_;
}

TICKPROF_INLINE_ int tickprof_fiber_create(struct tickprof_fiber **out)
{
	*out = TICKPROF_NULL_;
	return 0;
}

TICKPROF_INLINE_ void tickprof_fiber_switch(struct tickprof_fiber *to)
{
	(void)to;
}

TICKPROF_INLINE_ void tickprof_fiber_destroy(struct tickprof_fiber *fiber)
{
	(void)fiber;
}

TICKPROF_INLINE_ struct tickprof_request tickprof_request_current(void)
{
	struct tickprof_request none = { { 0, 0 } };

	return none;
}

TICKPROF_INLINE_ struct tickprof_request tickprof_request_begin(const char *name)
{
	(void)name;
	return tickprof_request_current();
}

TICKPROF_INLINE_ void tickprof_request_set_id(struct tickprof_request request, const char *id)
{
	(void)request;
	(void)id;
}

TICKPROF_INLINE_ void tickprof_request_queue(struct tickprof_request request)
{
	(void)request;
}

TICKPROF_INLINE_ void tickprof_request_resume(struct tickprof_request request)
{
	(void)request;
}

TICKPROF_INLINE_ void tickprof_request_end(struct tickprof_request request)
{
	(void)request;
}

TICKPROF_INLINE_ void tickprof_lock_wait_begin(const void *lock)
{
	(void)lock;
}

TICKPROF_INLINE_ void tickprof_lock_wait_end(int acquired)
{
	(void)acquired;
}

TICKPROF_INLINE_ void tickprof_lock_release(const void *lock)
{
	(void)lock;
}

TICKPROF_INLINE_ void tickprof_heap_alloc(const void *block, size_t size)
{
	(void)block;
	(void)size;
}

TICKPROF_INLINE_ void tickprof_heap_free(const void *block)
{
	(void)block;
}

TICKPROF_INLINE_ int tickprof_start(const struct tickprof_opts *opts)
{
	(void)opts;
	return 0;
}

TICKPROF_INLINE_ int tickprof_flush(void)
{
	return 0;
}

TICKPROF_INLINE_ int tickprof_stop(void)
{
	return 0;
}

TICKPROF_INLINE_ int tickprof_suspend(void)
{
	return 0;
}

TICKPROF_INLINE_ int tickprof_resume(void)
{
	return 0;
}

TICKPROF_INLINE_ int tickprof_stats_get(struct tickprof_stats *stats)
{
	uint32_t size = stats->size;

	__builtin_memset(stats, 0, size);
	stats->size = size;
	return 0;
}

#ifdef __cplusplus
}
#endif

#endif
