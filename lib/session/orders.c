#include "session/orders.h"

#include "capture/sample.h"
#include "session/run.h"

static int stand_by(atomic_bool *standby)
{
	int result;

	if (atomic_exchange(standby, true))
		return -EALREADY;
	result = tkp_run_end(tkp_now_ns() + TKP_PATIENCE_NS);
	tkp_sampling_stop();
	return result;
}

/* A change of rate leaves the flag alone, so that a child forked meanwhile samples too. */
static int start(uint32_t hz, struct tkp_settings *settings, atomic_bool *standby)
{
	int error;

	if (hz > tkp_setting_named("hz")->max)
		return -EINVAL;
	if (!atomic_load(standby) && (!hz || hz == settings->opts.hz))
		return -EALREADY;
	if (!atomic_load(standby))
		tkp_run_end(tkp_now_ns() + TKP_PATIENCE_NS);
	if (hz && !tkp_run_exists())
		settings->opts.hz = hz;
	error = tkp_run_exists() ? -EBUSY : tkp_run_begin(settings, false);
	atomic_store(standby, error != 0);
	return error;
}

void tkp_order_carry_out(const struct tkp_order *order, struct tkp_settings *settings,
			 atomic_bool *standby, struct tkp_answer *answer)
{
	if (order->verb == TKP_VERB_START)
		answer->result = start(order->hz, settings, standby);
	else if (order->verb == TKP_VERB_STOP)
		answer->result = stand_by(standby);
	else if (order->verb == TKP_VERB_FLUSH)
		answer->result =
			tkp_run_is_live() ? tkp_run_flush(tkp_now_ns() + TKP_PATIENCE_NS) : -ESRCH;
	else if (order->verb != TKP_VERB_STATUS)
		answer->result = -EOPNOTSUPP;
	answer->hz = settings->opts.hz;
	answer->native = settings->opts.native == TICKPROF_ON;
	answer->has_callback = settings->opts.sink != NULL;
	tkp_text_copy(answer->service, sizeof answer->service, settings->service);
	tkp_text_copy(answer->out, sizeof answer->out, settings->out);
	answer->stats.size = sizeof answer->stats;
	tickprof_stats_get(&answer->stats);
}
