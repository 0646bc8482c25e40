/* tickprof: a sampling profiler to leave on in long-running services.
 *
 * Mark frames, link the library, and run with TICKPROF=1. Calls that can fail return 0 or -errno.
 * No call changes errno or is a cancellation point. With -DTICKPROF_DISABLE every call compiles
 * to nothing and no library is needed. */
#ifndef TICKPROF_H
#define TICKPROF_H

#include <stddef.h>
#include <stdint.h>

#include <tickprof/common.h>

#ifdef TICKPROF_DISABLE
#define TICKPROF_CALL_ TICKPROF_INLINE_
#else
#define TICKPROF_CALL_ TICKPROF_EXPORT_
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Frames. They are tracked whether or not sampling is on. ----
 *
 * There is one exception to "async-signal-safe" below, and for labels and fibers. In a forked child
 * without native stacks, and after TICKPROF_DELAY, one such call starts the library's threads, with
 * pthread_create. If that call could be in a signal handler or an allocator, have the child call
 * tickprof_flush() first, and use tickprof_start() in place of a delay. */

/* A frame named after the function, until the block ends.
 * Context: any thread; async-signal-safe. Must not span a co_await. */
#define TICKPROF_FUNCTION() TICKPROF_SCOPE_(__func__, TICKPROF_SIGNATURE_, __COUNTER__)

/* The same with a name, which must be a string literal. */
#define TICKPROF_SCOPE(name) TICKPROF_SCOPE_("" name, "", __COUNTER__)

typedef uint32_t tickprof_method_id;

/* The ID of a name known only at run time. Strings are copied, up to 1023 bytes each; equal
 * arguments give the same ID; file may be NULL. IDs stay valid for the life of the process.
 * Context: any thread, before or after start; async-signal-safe.
 * Return: the ID, which is that of "[overflow]" once names have filled their memory. */
TICKPROF_CALL_ tickprof_method_id tickprof_method_register(const char *name, const char *file,
							   unsigned line);

/* Open a frame.
 * Context: any thread; async-signal-safe. */
TICKPROF_INLINE_ void tickprof_push(tickprof_method_id id);

/* The same from an interpreter's hook. In native mode the frame stands right below the function
 * that has `local` among its variables, such as the one that started the interpreter.
 * Context: any thread; async-signal-safe. */
TICKPROF_INLINE_ void tickprof_push_at(tickprof_method_id id, const void *local);

/* Close the newest frame. With none open, the mismatch is counted and nothing else happens.
 * Context: any thread; async-signal-safe. */
TICKPROF_INLINE_ void tickprof_pop(void);

/* The number of open frames, those past the depth limit included.
 * Context: any thread; async-signal-safe. */
TICKPROF_INLINE_ unsigned tickprof_depth(void);

/* Close frames until `depth` remain, after longjmp or a caught exception.
 * Context: any thread; async-signal-safe. */
TICKPROF_INLINE_ void tickprof_pop_to(unsigned depth);

/* Take the pending sample, if there is one: a sampling point inside a long loop.
 * Context: any thread; async-signal-safe. */
TICKPROF_INLINE_ void tickprof_poll(void);

/* ---- Labels ---- */

#define TICKPROF_LABELS_MAX 16
#define TICKPROF_LABEL_KEY_MAX 63
#define TICKPROF_LABEL_VALUE_MAX 127

/* Put a label on this thread's samples from now on; a NULL value clears it. Strings are copied.
 * A longer value is cut between characters. Cuts and refusals are counted.
 * Context: any thread; async-signal-safe.
 * Return: 0; -EINVAL for an empty or overlong key; -ENOSPC with TICKPROF_LABELS_MAX set already;
 * -EBUSY in a signal handler that interrupted the library, or on a thread it cannot track. */
TICKPROF_CALL_ int tickprof_label_set(const char *key, const char *value);

/* Context: any thread.
 * Return: the label's value, valid until this thread's labels next change, or NULL. */
TICKPROF_CALL_ const char *tickprof_label_get(const char *key);

/* ---- Fibers: each has its own frames and labels, and may move between threads. ---- */

struct tickprof_fiber;

/* Context: any thread; calls malloc.
 * Return: 0 or -ENOMEM. */
TICKPROF_CALL_ int tickprof_fiber_create(struct tickprof_fiber **out);

/* Call just before switching stacks: `to` is the fiber about to run, NULL the thread's own stack.
 * Context: any thread; no lock, no allocation. */
TICKPROF_CALL_ void tickprof_fiber_switch(struct tickprof_fiber *to);

/* NULL is fine. The fiber must not be running on another thread.
 * Context: any thread; calls free. */
TICKPROF_CALL_ void tickprof_fiber_destroy(struct tickprof_fiber *fiber);

/* ---- Requests. They are followed while sampling is on. ----
 *
 * Every request counts in its name's latency histogram, and the samples inside it are marked with
 * it. A call for a request that has ended is counted, and does nothing. All are for any thread, and
 * are async-signal-safe. */

/* A request until the block ends. The name is as for tickprof_request_begin(). */
#define TICKPROF_REQUEST(name) TICKPROF_REQUEST_(name, __COUNTER__)

/* A value that may be copied, and passed to other threads. Zeroed, it is no request, and any call
 * with it does nothing. */
struct tickprof_request {
	uint64_t opaque[2];
};

#define TICKPROF_REQUEST_NAMES_MAX 128

/* Begin a request on this thread or fiber. One that it was in goes on afterwards. The name is
 * copied, up to 127 bytes. Names past TICKPROF_REQUEST_NAMES_MAX become "[other]". */
TICKPROF_CALL_ struct tickprof_request tickprof_request_begin(const char *name);

/* The one that this thread or fiber is in, or none. */
TICKPROF_CALL_ struct tickprof_request tickprof_request_current(void);

/* Give it a trace ID, of which up to 63 bytes are copied. */
TICKPROF_CALL_ void tickprof_request_set_id(struct tickprof_request request, const char *id);

/* This thread stops working on it. Its time counts as queued until it is resumed or ends. */
TICKPROF_CALL_ void tickprof_request_queue(struct tickprof_request request);

/* This thread or fiber works on it from now on. */
TICKPROF_CALL_ void tickprof_request_resume(struct tickprof_request request);

TICKPROF_CALL_ void tickprof_request_end(struct tickprof_request request);

/* ---- Locks. With TICKPROF_LOCKS, pthread's are followed without any call. ----
 *
 * For the program's own. Any address may stand for a lock. All are for any thread, and are
 * async-signal-safe. */

/* After a first try has failed. The calling function must not return before the wait's end.
 * A wait inside this one is part of it, and tickprof_fiber_switch() ends it. */
TICKPROF_CALL_ void tickprof_lock_wait_begin(const void *lock);

/* `acquired` is 0 if the thread gave up. */
TICKPROF_CALL_ void tickprof_lock_wait_end(int acquired);

/* Just before each release. */
TICKPROF_CALL_ void tickprof_lock_release(const void *lock);

/* ---- The heap. With TICKPROF_HEAP, malloc and new are sampled without any call. ---- */

/* Report a block of the program's own pool, or of an allocator that is linked statically, after it
 * has been allocated. NULL is fine.
 * Context: any thread; async-signal-safe; may be called inside malloc. */
TICKPROF_CALL_ void tickprof_heap_alloc(const void *block, size_t size);

/* Report its end, before its address can be given out again. Any address is fine.
 * Context: the same. */
TICKPROF_CALL_ void tickprof_heap_free(const void *block);

/* ---- Starting and stopping ---- */

/* Set on a chunk that needs no earlier one: a file or a stream may begin with it. */
#define TICKPROF_CHUNK_FIRST 1U

/* Receives each chunk, on a thread of the library. Chunks written end to end make a .tprof file.
 * Return 0, or -errno to have the chunk counted as lost; the next one is then a first chunk. */
typedef int tickprof_sink_fn(void *context, const void *chunk, size_t size, unsigned flags);

/* Receives the library's notices, one line each without its newline, on any thread. It is not
 * called after tickprof_stop(), or a tickprof_start() that failed, has returned. */
typedef void tickprof_log_fn(void *context, const char *message);

enum tickprof_switch {
	TICKPROF_DEFAULT,
	TICKPROF_OFF,
	TICKPROF_ON,
	TICKPROF_AUTO
};

/* A zero field takes its value from the variable beside it, or else the default. */
struct tickprof_opts {
	uint32_t size;
	uint32_t hz;		/* TICKPROF_HZ */
	uint32_t max_depth;	/* TICKPROF_DEPTH */
	uint32_t children;	/* TICKPROF_CHILDREN, an enum tickprof_switch */
	uint32_t perf;		/* TICKPROF_PERF, an enum tickprof_switch */
	uint32_t native;	/* TICKPROF_NATIVE, an enum tickprof_switch */
	uint32_t signal;	/* TICKPROF_SIGNAL */
	uint32_t control;	/* TICKPROF_CONTROL, an enum tickprof_switch */
	uint64_t flush_ns;	/* TICKPROF_FLUSH */
	uint64_t delay_ns;	/* TICKPROF_DELAY */
	uint64_t rotate_ns;	/* TICKPROF_ROTATE_AGE */
	uint64_t rotate_bytes;	/* TICKPROF_ROTATE_SIZE */
	uint64_t disk_bytes;	/* TICKPROF_DISK */
	uint64_t memory_bytes;	/* TICKPROF_MEMORY */
	const char *out;	/* TICKPROF_OUT */
	const char *service;	/* TICKPROF_SERVICE */
	const char *labels;	/* TICKPROF_LABELS */
	tickprof_sink_fn *sink; /* takes the place of `out` */
	void *sink_context;
	tickprof_log_fn *log; /* takes the place of standard error */
	void *log_context;
	const char *log_to;  /* TICKPROF_LOG */
	uint64_t budget_ppm; /* TICKPROF_BUDGET, in millionths: 10000 is 1% */
	uint64_t heap;	/* TICKPROF_HEAP: TICKPROF_OFF, TICKPROF_ON, or the interval in bytes */
	uint64_t locks; /* TICKPROF_LOCKS, an enum tickprof_switch */
};

/* For budget_ppm. */
#define TICKPROF_NO_BUDGET 0xffffffffU

#define TICKPROF_OPTS_INIT TICKPROF_SIZED_(tickprof_opts)

/* Start sampling. NULL takes the environment and the defaults. Strings are copied.
 * Context: any thread; not async-signal-safe. With the heap or locks on it waits, as dlsym does,
 * until a dlopen on another thread is over. Return: 0; -EALREADY; -EINVAL for a bad option, named
 * in the log; -E2BIG for an option that this version does not know; -EEXIST if another copy of the
 * library is sampling; -EBUSY while the sink of the last run is still stuck; -ENOMEM; -EAGAIN. */
TICKPROF_CALL_ int tickprof_start(const struct tickprof_opts *opts);

/* Hand every sample so far to the sink.
 * Context: any thread; not async-signal-safe. It waits 1 s for a stuck sink, and up to 10 s while
 * the library's threads are only short of CPU time.
 * Return: 0; -ESRCH when not sampling; -ETIMEDOUT; -EDEADLK in a callback; the sink's error. */
TICKPROF_CALL_ int tickprof_flush(void);

/* Flush and stop, or leave standby or suspension: none of our threads remains, and tickprof ctl is
 * shut out. This also happens at exit. After -ETIMEDOUT the stuck callback is still running, but no
 * other call follows it. Context: any thread; waits as tickprof_flush() does; not
 * async-signal-safe. Return: 0; -EALREADY when off; -ETIMEDOUT; -EDEADLK in a callback; the sink's
 * error. */
TICKPROF_CALL_ int tickprof_stop(void);

/* Stop, and later start again with the same settings, around a call that needs the process to have
 * none of our threads: unshare, setns, or a change of user that keeps capabilities. A delay runs on
 * meanwhile.
 * Context: as for tickprof_stop() and tickprof_start().
 * Return: as they do; -EALREADY also when suspended; tickprof_resume() gives -ESRCH unless
 * suspended. */
TICKPROF_CALL_ int tickprof_suspend(void);
TICKPROF_CALL_ int tickprof_resume(void);

/* Counts run from the start of the process, or from the fork that made it. */
struct tickprof_stats {
	uint32_t size;
	uint32_t running;
	uint64_t samples;	     /* accepted by the sink */
	uint64_t dropped_samples;    /* taken, and then lost */
	uint64_t ticks;		     /* of the timer, which rests while every thread is blocked */
	uint64_t late_ticks;	     /* more than half a period late, or skipped */
	uint64_t median_interval_ns; /* between ticks; 0 while unknown */
	uint64_t chunks;
	uint64_t bytes;
	uint64_t profiler_cpu_ns;	      /* of the library's threads, as of the last flush */
	uint64_t losses[TICKPROF_LOSS_SLOTS]; /* by enum tickprof_loss */
};

#define TICKPROF_STATS_INIT TICKPROF_SIZED_(tickprof_stats)

/* Fill in `stats`, whose size field must be set.
 * Context: any thread; async-signal-safe.
 * Return: 0 or -EINVAL. */
TICKPROF_CALL_ int tickprof_stats_get(struct tickprof_stats *stats);

#ifdef __cplusplus
}
#endif

#ifdef TICKPROF_DISABLE
#include <tickprof/disabled.h>
#else
#include <tickprof/inline.h>
#endif

#endif
