/* Takes the place of baseline.c and google.c where Jansson is missing. */
#include "bench/files.h"
#include "common/fail.h"

void require_json(const char *flag)
{
	fail("%s needs Jansson, which libtickprof-bench was built without (Debian: libjansson-dev)",
	     flag);
}

void write_results(FILE *out, const struct metrics *metrics, const struct results *results)
{
	(void)out;
	(void)metrics;
	(void)results;
	require_json("--save");
}

void read_baseline(const char *path, const char *metric, struct results *baseline)
{
	(void)path;
	(void)metric;
	(void)baseline;
	require_json("--baseline");
}

void write_google_results(FILE *out, const char *program, const struct metrics *metrics,
			  const struct results *results)
{
	(void)program;
	write_results(out, metrics, results);
}
