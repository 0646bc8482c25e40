/* What the profiler's and the reader's headers share. Names that end in _ are not for direct use.
 */
#ifndef TICKPROF_COMMON_H
#define TICKPROF_COMMON_H

#define TICKPROF_VERSION "0.1.0"

/* Everything that the profiler could not record as it was. The numbers are stored in files. */
enum tickprof_loss {
	TICKPROF_LOSS_BUFFER_FULL, /* samples dropped because a buffer was full */
	TICKPROF_LOSS_SINK,	   /* samples dropped because the sink failed */
	TICKPROF_LOSS_THREAD,	   /* threads left untracked for want of memory */
	TICKPROF_LOSS_NAME,	   /* names that became "[overflow]" */
	TICKPROF_LOSS_LABEL,	   /* labels cut or refused */
	TICKPROF_LOSS_DEPTH,	   /* samples cut at the depth limit */
	TICKPROF_LOSS_UNBALANCED, /* pops that matched no push, and scopes that ended out of turn */
	TICKPROF_LOSS_UNWIND,	  /* samples whose native stack could not be followed to its root */
	TICKPROF_LOSS_EVENT,	  /* kernel events, under tickprof record --sched or --event */
	TICKPROF_LOSS_MODULE,	  /* modules left untracked, or out of the list of mappings */
	TICKPROF_LOSS_HEAP, /* sampled allocations, or their stacks, at a full table or a failing
			       sink */
	TICKPROF_LOSS_SLOTS = 16 /* room for later causes */
};

#define TICKPROF_EXPORT_ __attribute__((visibility("default")))
#define TICKPROF_INLINE_                                                                           \
	static __inline__ __attribute__((always_inline, no_instrument_function, unused))

/* A zeroed struct with its size set. C++17 has no designated initialisers. */
#ifdef __cplusplus
#define TICKPROF_SIZED_(type)                                                                      \
	([] {                                                                                      \
		struct type sized_ = {};                                                           \
		sized_.size = sizeof sized_;                                                       \
		return sized_;                                                                     \
	}())
#else
#define TICKPROF_SIZED_(type)                                                                      \
	{                                                                                          \
		.size = sizeof(struct type)                                                        \
	}
#endif

#endif
