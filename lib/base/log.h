/* The library's messages: one line each, to the user's callback or standard error. */
#ifndef TKP_BASE_LOG_H
#define TKP_BASE_LOG_H

#include <tickprof.h>

/* Only while there is no run. */
void tkp_log_route(tickprof_log_fn *callback, void *context);
/* Keep the callback from being called again, until the next tkp_log_route(). */
void tkp_log_disown(void);

/* Control characters become '?'. Not for the timer thread, nor for the sampling path. */
void tkp_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The text for a -errno, without the locale's locks and allocations. */
const char *tkp_error_text(long error);

#endif
