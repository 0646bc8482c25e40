/* <tickprof/spans.h> under -DTICKPROF_DISABLE: every call succeeds, and nothing is collected. */
#ifndef TICKPROF_SPANS_DISABLED_H
#define TICKPROF_SPANS_DISABLED_H

#ifndef TICKPROF_SPANS_H
#error "include <tickprof/spans.h> instead"
#endif

#ifdef __cplusplus
extern "C" {
#endif

TICKPROF_INLINE_ int tickprof_collector_create(const struct tickprof_collector_opts *opts,
					       struct tickprof_collector **out)
{
	(void)opts;
	*out = TICKPROF_NULL_;
	return 0;
}

#define TICKPROF_IDLE_(function)                                                                   \
	TICKPROF_INLINE_ int function(struct tickprof_collector *collector)                        \
	{                                                                                          \
		(void)collector;                                                                   \
		return 0;                                                                          \
	}

TICKPROF_IDLE_(tickprof_collector_destroy)
TICKPROF_IDLE_(tickprof_collector_attach)
TICKPROF_IDLE_(tickprof_collector_detach)
TICKPROF_IDLE_(tickprof_collector_pause)
TICKPROF_IDLE_(tickprof_collector_resume)
TICKPROF_IDLE_(tickprof_collector_clear)

TICKPROF_INLINE_ int tickprof_collector_drain(struct tickprof_collector *collector,
					      int (*visit)(void *context,
							   const struct tickprof_span_entry *entry),
					      void *context)
{
	(void)collector;
	(void)visit;
	(void)context;
	return 0;
}

TICKPROF_INLINE_ const struct tickprof_span_node *
tickprof_collector_tree(const struct tickprof_collector *collector)
{
	(void)collector;
	return TICKPROF_NULL_;
}

TICKPROF_INLINE_ const struct tickprof_collector_summary *
tickprof_collector_summary_get(const struct tickprof_collector *collector)
{
	static const struct tickprof_collector_summary nothing = { 0, 0, TICKPROF_NULL_ };

	(void)collector;
	return &nothing;
}

#ifdef __cplusplus
}
#endif

#endif
