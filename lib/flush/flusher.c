#include "flush/flusher.h"

#include "timer/probe.h"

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

static void drain_lane(struct tkp_flusher *flusher, struct tkp_lane *lane)
{
	uint64_t head = tkp_ring_head(&lane->ring);

	while (tkp_sample_pop(lane, head, &flusher->sample)) {
		make_room(flusher);
		tkp_ledger_add(&flusher->ledger, &flusher->sample);
	}
}

static void drain_all(struct tkp_flusher *flusher)
{
	for (uint32_t index = 0; index < tkp_lane_count(); index++) {
		struct tkp_lane *lane = tkp_lane_at(index);

		if (lane)
			drain_lane(flusher, lane);
	}
}

/* Takes the sample that a blocked or busy owner has not. Returns true if it passed over one. */
static bool observe_lane(struct tkp_flusher *flusher, struct tkp_lane *lane, bool even_idle)
{
	const struct tkp_raw_header *header = &flusher->sample.header;
	enum tkp_sight sight = TKP_SIGHT_NONE;
	struct tkp_account *account;
	struct tkp_mark dropped;

	for (int tries = 0; tries < OBSERVE_TRIES && sight == TKP_SIGHT_NONE; tries++) {
		drain_lane(flusher, lane);
		sight = tkp_sample_observe(lane, &flusher->sample, &dropped);
	}
	if (sight == TKP_SIGHT_NONE)
		return false;
	make_room(flusher);
	account = tkp_ledger_meet(&flusher->ledger, &header->mark);
	if (dropped.tid)
		tkp_ledger_add_lost(&flusher->ledger, &dropped);
	if (sight != TKP_SIGHT_SAMPLE)
		return false;
	if (!even_idle && account && header->depth == 0 && header->mark.cpu_ns == account->cpu_ns)
		return true;
	tkp_ledger_add(&flusher->ledger, &flusher->sample);
	return false;
}

static bool observe_all(struct tkp_flusher *flusher, bool even_idle)
{
	bool passed_over = false;

	for (uint32_t index = 0; index < tkp_lane_count(); index++) {
		struct tkp_lane *lane = tkp_lane_at(index);

		if (lane)
			passed_over |= observe_lane(flusher, lane, even_idle);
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
		tkp_watcher_catch_up(&flusher->native->watcher);
	drain_queue(flusher);
	for (uint32_t at = 1; at < accounts->count; at++) {
		tkp_native_extend(flusher->native, &flusher->ledger, &accounts->all[at]);
		make_room(flusher);
	}
	/* A host that is about to give up its privileges asks, so as to have its file open. */
	flusher->writer.insists = reason == TKP_FLUSH_ASKED;
}

static void gather_lanes(struct tkp_flusher *flusher, bool last)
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
		gather_lanes(flusher, reason == TKP_FLUSH_LAST);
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
