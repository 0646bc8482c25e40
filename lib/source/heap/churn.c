#include "source/heap/churn.h"

/* Thinning leaves at least this many samples a second. */
#define KEPT_RATE_MIN 100
#define DOUBLINGS_MAX 3
/* The rate is judged after so many samples, or so long. */
#define JUDGED_SAMPLES 128
#define JUDGED_NS TKP_SECOND
/* The interval grows only while it leaves so many for each second of the process's CPU time. Each
 * costs some microseconds. */
#define LOAD_MIN 100
#define LOAD_DOUBLINGS_MAX 2
/* A process that uses less than this part of a core counts as using that much. */
#define CORE_SHARE_MIN 8

void tkp_heap_churn_add_load(struct tkp_heap_churn_load *load, const struct tkp_heap_block *block,
			     uint64_t asked_interval)
{
	if (!atomic_load(&block->key))
		load->samples += tkp_max(block->size, block->interval) /
				 tkp_max(block->size, asked_interval);
}

void tkp_heap_churn_judge_load(struct tkp_heap_churn_load *load, uint64_t now_ns, uint64_t cpu_ns)
{
	uint64_t elapsed_ns = now_ns - load->since_ns;
	uint64_t used_ns =
		tkp_max(tkp_sat_sub(cpu_ns, load->since_cpu_ns), elapsed_ns / CORE_SHARE_MIN);
	uint64_t rate = tkp_mul_div(load->samples, TKP_SECOND, used_ns + 1);

	if (load->samples < JUDGED_SAMPLES && elapsed_ns < JUDGED_NS)
		return;
	*load = (struct tkp_heap_churn_load){ .since_ns = now_ns, .since_cpu_ns = cpu_ns };
	while (load->doublings < LOAD_DOUBLINGS_MAX && rate >> (load->doublings + 1) >= LOAD_MIN)
		load->doublings++;
}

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
