#include "upload/levels.h"

#include "model/heap_runs.h"

/* The key is saved, so it has the host's name and not its number. */
static struct mark *mark_of(struct outbox *outbox, const struct process *process, uint64_t run_id,
			    struct span window)
{
	const char *host = string_text(process->host);
	uint64_t key[] = { process->pid, run_id, window.start_ns };
	struct mark *mark = mark_at(&outbox->windows,
				    tkp_hash(tkp_hash(0, host, strlen(host)), key, sizeof key));

	mark->time_ns = window.end_ns;
	return mark;
}

bool claim_level(struct outbox *outbox, const struct process *process, const struct heap_run *run,
		 struct span window)
{
	struct mark *of_pid;

	if (!run->has_begun || run->next_run ||
	    mark_of(outbox, process, process->start_monotonic_ns, window)->count++)
		return false;
	/* Its count is the time of the last level that was sent under this PID, by any run. */
	of_pid = mark_of(outbox, process, UINT64_MAX, window);
	if (of_pid->count && run_follows(run, of_pid->count))
		return false;
	of_pid->count = tkp_max(of_pid->count, run->last_flush_ns);
	return true;
}
