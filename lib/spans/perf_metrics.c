/* perf_event_open's counters, on the calling thread and in one group. */
#include <stdio.h>

#include "os/perf.h"
#include "os/procfs.h"
#include "runtime/log.h"
#include "settings/settings.h"
#include "spans/metric_set.h"

#define SEE_PARANOIA "see kernel.perf_event_paranoid, or run with CAP_PERFMON"

static int open_event(const struct tkp_span_metric *metric, bool user_only, int group_fd)
{
	struct perf_event_attr attributes = {
		.size = sizeof attributes,
		.type = metric->perf_type,
		.config = metric->perf_config,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_kernel = user_only,
		.exclude_hv = user_only,
	};

	return (int)TKP_SYS(SYS_perf_event_open, &attributes, 0, -1, group_fd,
			    PERF_FLAG_FD_CLOEXEC);
}

static bool is_software(const struct tkp_span_metric *metric, uint64_t first, uint64_t second)
{
	return metric->perf_type == PERF_TYPE_SOFTWARE &&
	       (metric->perf_config == first || metric->perf_config == second);
}

static const char *explain(struct tkp_span_metric *metric, int error, bool in_group)
{
	if (tkp_perf_lacks_event(error))
		return "this machine has no such counter; virtual machines often have none";
	if (error == -EACCES || error == -EPERM)
		return "perf_event_open is denied: " SEE_PARANOIA;
	if (error == -EINVAL && in_group)
		return "the event is not valid here, or the processor has no counter left for it";
	snprintf(metric->reason, sizeof metric->reason, "perf_event_open: %s",
		 tkp_error_text(error));
	return metric->reason;
}

/* A member that joins a running group counts only from the thread's next turn on a CPU. */
static void restart_group(int leader)
{
	TKP_SYS(SYS_ioctl, leader, PERF_EVENT_IOC_DISABLE, 0);
	TKP_SYS(SYS_ioctl, leader, PERF_EVENT_IOC_ENABLE, 0);
}

const char *tkp_perf_metric_open(struct tkp_metric_set *set, struct tkp_span_metric *metric)
{
	int group_fd = set->leader ? set->leader->fd : -1;
	enum tickprof_switch setting = tkp_settings_perf();

	if (setting == TICKPROF_OFF)
		return "TICKPROF_PERF is 0";
	if (setting == TICKPROF_AUTO && tkp_may_be_filtered())
		return "a seccomp filter may kill for perf_event_open; TICKPROF_PERF=1 tries it anyway";
	metric->fd = open_event(metric, false, group_fd);
	if (metric->fd == -EACCES || metric->fd == -EPERM) {
		/* In user mode alone these would always be 0. */
		if (is_software(metric, PERF_COUNT_SW_CONTEXT_SWITCHES,
				PERF_COUNT_SW_CPU_MIGRATIONS))
			return "it is counted in the kernel, which is denied: " SEE_PARANOIA;
		metric->fd = open_event(metric, true, group_fd);
		if (metric->fd >= 0 &&
		    !is_software(metric, PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_CPU_CLOCK))
			metric->state.caveat = "user mode only";
	}
	if (metric->fd < 0)
		return explain(metric, metric->fd, group_fd >= 0);
	TKP_SYS(SYS_ioctl, metric->fd, PERF_EVENT_IOC_ID, &metric->perf_id);
	if (!set->leader)
		set->leader = metric;
	restart_group(set->leader->fd);
	metric->field = TKP_GROUP_FIRST + set->group_size++;
	return NULL;
}

bool tkp_perf_metric_is_ours(const struct tkp_span_metric *metric)
{
	uint64_t id = 0;

	return metric->fd >= 0 && TKP_SYS(SYS_ioctl, metric->fd, PERF_EVENT_IOC_ID, &id) == 0 &&
	       id == metric->perf_id;
}

static uint64_t change(const struct tkp_reading *start, const struct tkp_reading *end,
		       enum tkp_field field)
{
	return (uint64_t)end->fields[field] - (uint64_t)start->fields[field];
}

/* A group that shares the processor's counters with others runs for only part of the time. */
int64_t tkp_perf_result(const struct tkp_reading *start, const struct tkp_reading *end,
			enum tkp_field field)
{
	uint64_t enabled_ns;
	uint64_t running_ns;

	if (!start->fields[TKP_GROUP_SIZE] || !end->fields[TKP_GROUP_SIZE])
		return TICKPROF_UNAVAILABLE;
	enabled_ns = change(start, end, TKP_GROUP_ENABLED);
	running_ns = change(start, end, TKP_GROUP_RUNNING);
	if (running_ns >= enabled_ns)
		return (int64_t)change(start, end, field);
	return running_ns ? (int64_t)tkp_mul_div(change(start, end, field), enabled_ns, running_ns)
			  : TICKPROF_UNAVAILABLE;
}
