#include "attach/state.h"

struct recorder recorder;

struct attached_process *find_process(pid_t pid)
{
	struct attached_process *found = recorder.last_found;

	for (size_t at = recorder.processes.count;
	     at > 0 && !(found && found->pid == pid && !found->ended_ns);)
		found = recorder.processes.items[--at];
	if (!found || found->pid != pid || found->ended_ns)
		return NULL;
	recorder.last_found = found;
	process_make_current(found);
	return found;
}

struct attached_process *add_process(pid_t pid, uint64_t time_ns,
				     const struct attached_process *earlier)
{
	struct attached_process *process = process_open(&recorder.recording, pid, time_ns, earlier);

	ARRAY_PUSH(&recorder.processes) = process;
	return process;
}
