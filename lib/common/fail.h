/* How the command reports trouble. Messages go to standard error, with control characters made
 * harmless. */
#ifndef COMMON_FAIL_H
#define COMMON_FAIL_H

enum exit_status {
	STATUS_OK,
	STATUS_FAILURE,
	STATUS_USAGE,
	STATUS_REGRESSION,
};

void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
