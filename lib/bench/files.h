/* Results as JSON: our own layout, which serves as a baseline, and Google Benchmark's. Failures
 * end the program. */
#ifndef BENCH_FILES_H
#define BENCH_FILES_H

#include <stdio.h>

#include "bench/result.h"

/* Ends the program if it was built without a JSON library. */
void require_json(const char *flag);

void write_results(FILE *out, const struct metrics *metrics, const struct results *results);
/* Reads only `metric`, and stores it as the primary one. */
void read_baseline(const char *path, const char *metric, struct results *baseline);
/* The metrics must include wall and cpu. */
void write_google_results(FILE *out, const char *program, const struct metrics *metrics,
			  const struct results *results);

#endif
