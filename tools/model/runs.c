#include "model/runs.h"

#include <inttypes.h>
#include <stdio.h>

uint64_t run_key(const char *host, uint32_t pid, uint64_t start_monotonic_ns)
{
	return tkp_mix(tkp_hash(tkp_mix(tkp_mix(pid) ^ start_monotonic_ns), host, strlen(host)));
}

struct phrase run_handle(uint64_t key)
{
	struct phrase phrase;

	snprintf(phrase.text, sizeof phrase.text, "%0*" PRIx64, RUN_HANDLE_DIGITS,
		 key >> (64 - 4 * RUN_HANDLE_DIGITS));
	return phrase;
}

/* Returns the number, plus one, of the first to have come with the same three. */
static uint32_t first_alike(struct map *seen, uint32_t number, string_id host, string_id name,
			    uint32_t id)
{
	uint32_t *first = map_at(seen, tkp_mix(pair_key(host, name)) + id);

	*first = *first ? *first : number + 1;
	return *first;
}

void find_namesakes(struct profile *profile)
{
	struct process *processes = profile->processes.items;
	struct thread *threads = profile->threads.items;
	struct map seen = { 0 };

	for (uint32_t at = 0; at < profile->processes.count; at++) {
		uint32_t first = first_alike(&seen, at, processes[at].host, processes[at].service,
					     processes[at].pid) -
				 1;

		processes[at].has_namesake = processes[first].has_namesake = first != at;
		profile->has_many_hosts |= processes[at].host != processes[0].host;
	}
	map_free(&seen);
	for (uint32_t at = 0; at < profile->threads.count; at++) {
		uint32_t first = first_alike(&seen, at, processes[threads[at].process].host,
					     threads[at].name, threads[at].tid) -
				 1;

		threads[at].has_namesake = threads[first].has_namesake = first != at;
	}
	map_free(&seen);
}

static string_id title(const struct profile *profile, const struct process *process,
		       const char *name, uint32_t id, bool has_namesake)
{
	return string_from_format(
		"%s (%u)%s%s%s%s", name, id, profile->has_many_hosts ? " on " : "",
		profile->has_many_hosts ? string_text(process->host) : "",
		has_namesake ? ", run " : "", has_namesake ? run_handle(process->run).text : "");
}

string_id process_title(const struct profile *profile, uint32_t number)
{
	const struct process *process = &profile->processes.items[number];

	return title(profile, process, string_text(process->service), process->pid,
		     process->has_namesake);
}

string_id thread_title(const struct profile *profile, uint32_t number)
{
	const struct thread *thread = &profile->threads.items[number];

	if (!thread->tid)
		return thread->name;
	return title(profile, &profile->processes.items[thread->process],
		     thread->name ? string_text(thread->name) : "thread", thread->tid,
		     thread->has_namesake);
}

string_id track_title(const struct profile *profile, uint32_t number)
{
	const struct thread *thread = first_entry(profile, number);
	const struct process *process = &profile->processes.items[thread->process];

	return thread->is_renamed
		       ? title(profile, process, "thread", thread->tid, process->has_namesake)
		       : thread_title(profile, number);
}

void names_on_track(const struct profile *profile, uint32_t thread, uint32_t stack,
		    struct path *names)
{
	tree_path(&profile->stacks, stack, names);
	for (size_t depth = 0; depth < names->count; depth++)
		names->items[depth] = stack_frame(profile, names->items[depth])->name;
	if (!first_entry(profile, thread)->is_renamed)
		return;
	ARRAY_PUSH(names) = 0;
	memmove(names->items + 1, names->items, (names->count - 1) * sizeof *names->items);
	names->items[0] =
		string_from_format("[thread %s]", string_text(profile->threads.items[thread].name));
}

string_id plain_thread_title(const char *name, uint32_t tid)
{
	return string_from_format("%s (%u)", *name ? name : "thread", tid);
}
