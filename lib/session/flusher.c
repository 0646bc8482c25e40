#include "session/flusher.h"

#include "source/frames/probe.h"

#define OBSERVE_TRIES 3

static void close_window(struct tkp_flusher *flusher, bool last)
{
	struct tkp_timing timing = {
		.period_ns = flusher->ledger.schedule.period_ns,
		.median_ns = tkp_counter(TKP_MEDIAN_INTERVAL_NS),
		.cpu_method =
			flusher->native ? tkp_native_method(flusher->native) : tkp_probe_method(),
	};
	int error;

	tkp_ledger_settle(&flusher->ledger, last);
	error = tkp_writer_write(&flusher->writer, &flusher->ledger, &timing);
	if (error)
		flusher->error = error;
	if (!tkp_ledger_turn_page(&flusher->ledger))
		return;
	tkp_writer_restart(&flusher->writer);
	if (flusher->native)
		tkp_native_forget_stacks(flusher->native, &flusher->ledger);
}

static void make_room(struct tkp_flusher *flusher)
{
	if (!tkp_ledger_reserve(&flusher->ledger))
		close_window(flusher, false);
}

static void drain_shadow(struct tkp_flusher *flusher, struct tkp_shadow_stack *shadow)
{
	uint64_t head = tkp_ring_head(&shadow->ring);

	while (tkp_sample_pop(shadow, head, &flusher->sample)) {
		make_room(flusher);
		tkp_ledger_add(&flusher->ledger, &flusher->sample);
	}
}

static void drain_all(struct tkp_flusher *flusher)
{
	for (uint32_t index = 0; index < tkp_shadow_count(); index++) {
		struct tkp_shadow_stack *shadow = tkp_shadow_at(index);

		if (shadow)
			drain_shadow(flusher, shadow);
	}
}

/* Takes the sample that a blocked or busy owner has not. Returns true if it passed over one. */
static bool observe_shadow(struct tkp_flusher *flusher, struct tkp_shadow_stack *shadow,
			   bool even_idle)
{
	const struct tkp_raw_header *header = &flusher->sample.header;
	enum tkp_observation observed = TKP_OBSERVED_NOTHING;
	struct tkp_account *account;
	struct tkp_mark dropped;

	for (int tries = 0; tries < OBSERVE_TRIES && observed == TKP_OBSERVED_NOTHING; tries++) {
		drain_shadow(flusher, shadow);
		observed = tkp_sample_observe(shadow, &flusher->sample, &dropped);
	}
	if (observed == TKP_OBSERVED_NOTHING)
		return false;
	make_room(flusher);
	account = tkp_ledger_meet(&flusher->ledger, &header->mark);
	if (dropped.tid)
		tkp_ledger_add_lost(&flusher->ledger, &dropped);
	if (observed != TKP_OBSERVED_SAMPLE)
		return false;
	if (!even_idle && account && header->depth == 0 && header->mark.cpu_ns == account->cpu_ns)
		return true;
	tkp_ledger_add(&flusher->ledger, &flusher->sample);
	return false;
}

static bool observe_all(struct tkp_flusher *flusher, bool even_idle)
{
	bool passed_over = false;

	for (uint32_t index = 0; index < tkp_shadow_count(); index++) {
		struct tkp_shadow_stack *shadow = tkp_shadow_at(index);

		if (shadow)
			passed_over |= observe_shadow(flusher, shadow, even_idle);
	}
	return passed_over;
}

static void drain_queue(struct tkp_flusher *flusher)
{
	tkp_native_scan(flusher->native);
	do
		make_room(flusher);
	while (tkp_native_enter_next(flusher->native, &flusher->ledger));
}

static void gather_native(struct tkp_flusher *flusher, enum tkp_flush_reason reason)
{
	struct tkp_accounts *accounts = &flusher->ledger.accounts;

	if (reason != TKP_FLUSH_DUE)
		tkp_sampler_catch_up(&flusher->native->sampler);
	drain_queue(flusher);
	for (uint32_t at = 1; at < accounts->count; at++) {
		tkp_native_extend(flusher->native, &flusher->ledger, &accounts->all[at]);
		make_room(flusher);
	}
	/* A host that is about to give up its privileges asks, so as to have its file open. */
	flusher->writer.insists = reason == TKP_FLUSH_ASKED;
}

static void gather_shadows(struct tkp_flusher *flusher, bool last)
{
	/* Threads asleep outside any frame are no reason to write: their time can wait. */
	if (observe_all(flusher, last) && flusher->ledger.count > 0)
		observe_all(flusher, true);
	drain_all(flusher);
}

int tkp_flusher_flush(struct tkp_flusher *flusher, enum tkp_flush_reason reason)
{
	flusher->error = 0;
	if (flusher->native)
		gather_native(flusher, reason);
	else
		gather_shadows(flusher, reason == TKP_FLUSH_LAST);
	close_window(flusher, reason == TKP_FLUSH_LAST);
	return flusher->error;
}

void tkp_flusher_drain(struct tkp_flusher *flusher)
{
	if (flusher->native)
		drain_queue(flusher);
	else
		drain_all(flusher);
	if (flusher->ledger.count > 0 && tkp_ledger_crowded(&flusher->ledger))
		tkp_flusher_flush(flusher, TKP_FLUSH_DUE);
}
