/* Making the records that describe a process: its threads with their names, and its mappings with
 * their build IDs. */
#include <stdio.h>

#include "common/fail.h"
#include "internals/native.h"
#include "tprof/encoder.h"

#define THREADS 10
#define MEMORY (16 * TKP_MIB)

static struct {
	struct tkp_arena arena;
	struct tkp_encoder encoder;
	struct tkp_ledger ledger;
} state;

static void begin(struct timing *timing)
{
	native_begin(timing);
	memset(&state, 0, sizeof state);
	state.arena = (struct tkp_arena){ .base = tkp_map(MEMORY), .size = MEMORY };
	if (!state.arena.base || !tkp_ledger_init(&state.ledger, MEMORY))
		fail("out of memory");
	tkp_encoder_layout(&state.encoder, &state.arena);
}

static void end(struct timing *timing)
{
	tkp_ledger_free(&state.ledger);
	tkp_unmap(state.arena.base, MEMORY);
	native_end(timing);
}

static void add_thread(void *records, pid_t tid)
{
	struct tkp_account *account = tkp_ledger_open_account(&state.ledger, tid);
	char name[TKP_THREAD_NAME_SIZE];

	if (!account || !tkp_ledger_reserve(&state.ledger) || !tkp_task_name(tid, name))
		return;
	tkp_account_rename(account, name);
	account->dead = true;
	tkp_encoder_add(&state.encoder, &state.ledger,
			tkp_ledger_add_unseen(&state.ledger, account, TKP_MARKER_NO_FRAME, 0, 0));
	++*(size_t *)records;
}

/* The library has no use for these. perf can record them, so this is what the same would cost. */
static size_t add_data_mappings(void)
{
	struct tkp_output *out = &state.encoder.sections[TKP_DEFINITIONS];
	FILE *maps = fopen("/proc/self/maps", "re");
	size_t records = 0;
	char line[4096];

	while (maps && fgets(line, sizeof line, maps) && tkp_output_room(out) > 2 * sizeof line) {
		char *at;
		uint64_t start = strtoull(line, &at, 16);
		uint64_t stop = strtoull(at + 1, &at, 16);

		if (at[strlen(" rw")] == 'x')
			continue;
		tkp_put_number(out, start);
		tkp_put_number(out, stop - start);
		tkp_put_number(out, strtoull(at + strlen(" rwxp"), &at, 16));
		tkp_put_text(out, at + strcspn(at, "/["));
		records++;
	}
	if (maps)
		fclose(maps);
	return records;
}

static double synthesize(struct timing *timing)
{
	static const struct tkp_process process = { .service = "", .labels = "" };
	struct tkp_modules *modules = &native->unwinder.modules;
	uint64_t start_ns = tkp_now_ns();
	double ns;

	tkp_encoder_begin(&state.encoder, &process, &(struct tkp_timing){ 0 });
	native_find_modules();
	tkp_encoder_add_mappings(&state.encoder, modules);
	timing->units = modules->count + (timing->size ? add_data_mappings() : 0);
	tkp_task_list(add_thread, &timing->units);
	ns = ns_since(start_ns);
	tkp_modules_forget(modules, UINT64_MAX);
	tkp_ledger_turn_page(&state.ledger);
	return ns;
}

void time_synthesis(void)
{
	struct timing timing = { synthesize, false, true, begin, end, .unit = "records" };

	if (!native_is_possible("synthesis"))
		return;
	park_threads(THREADS);
	time_part(timing, "synthesis of threads and mappings");
	timing.size = true;
	time_part(timing, "the same with data mappings");
	park_threads(0);
}
