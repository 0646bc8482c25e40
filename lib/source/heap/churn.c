#include "source/heap/churn.h"

/* Thinning leaves at least this many samples a second. */
#define KEPT_RATE_MIN 100
#define DOUBLINGS_MAX 3
/* The rate is judged after so many samples, or so long. */
#define JUDGED_SAMPLES 128
#define JUDGED_NS TKP_SECOND

static void judge_rate(struct tkp_heap_churn *churn, uint64_t time_ns)
{
	uint64_t elapsed_ns = tkp_sat_sub(time_ns, churn->since_ns);
	uint64_t rate = churn->samples * TKP_SECOND / (elapsed_ns + 1);

	if (churn->samples < JUDGED_SAMPLES && elapsed_ns < JUDGED_NS)
		return;
	*churn = (struct tkp_heap_churn){ .since_ns = time_ns };
	while (churn->doublings < DOUBLINGS_MAX && rate >> (churn->doublings + 1) >= KEPT_RATE_MIN)
		churn->doublings++;
}

/* A block also has no key just before it is listed, or during realloc. Thinning is fair to any. */
bool tkp_heap_churn_keeps(struct tkp_heap_churn *churn, struct tkp_heap_block *block,
			  uint64_t time_ns, uint64_t random)
{
	judge_rate(churn, time_ns);
	churn->samples++;
	if (!churn->doublings || atomic_load(&block->key))
		return true;
	block->thinned_interval = block->interval << churn->doublings;
	return tkp_heap_survives_thinning(block->size, block->interval, block->thinned_interval,
					  random);
}
