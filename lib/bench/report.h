/* The results, for people. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "bench/harness.h"

/* Names the metrics that are unavailable or limited, on standard error. */
void report_metrics(const struct metrics *metrics);
/* The variants of one benchmark with one parameter. */
void report_cases(const struct metrics *metrics, const struct result *cases, size_t count);
void report_legend(const struct harness *harness);
/* On standard error. Returns how many there are. */
size_t report_regressions(const struct metrics *metrics, const struct results *results);

#endif
