/* perf_event_open's counters, on the calling thread and in one group. */
#include <stdio.h>

#include "base/log.h"
#include "base/perf.h"
#include "base/procfs.h"
#include "settings/settings.h"
#include "spans/meter.h"

#define SEE_PARANOIA "see kernel.perf_event_paranoid, or run with CAP_PERFMON"

static int open_event(const struct tkp_gauge *gauge, bool user_only, int group_fd)
{
	struct perf_event_attr attributes = {
		.size = sizeof attributes,
		.type = gauge->perf_type,
		.config = gauge->perf_config,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_kernel = user_only,
		.exclude_hv = user_only,
	};

	return (int)TKP_SYS(SYS_perf_event_open, &attributes, 0, -1, group_fd,
			    PERF_FLAG_FD_CLOEXEC);
}

static bool is_software(const struct tkp_gauge *gauge, uint64_t first, uint64_t second)
{
	return gauge->perf_type == PERF_TYPE_SOFTWARE &&
	       (gauge->perf_config == first || gauge->perf_config == second);
}

static const char *explain(struct tkp_gauge *gauge, int error, bool in_group)
{
	if (tkp_perf_lacks_event(error))
		return "this machine has no such counter; virtual machines often have none";
	if (error == -EACCES || error == -EPERM)
		return "perf_event_open is denied: " SEE_PARANOIA;
	if (error == -EINVAL && in_group)
		return "the event is not valid here, or the processor has no counter left for it";
	snprintf(gauge->reason, sizeof gauge->reason, "perf_event_open: %s", tkp_error_text(error));
	return gauge->reason;
}

/* A member that joins a running group counts only from the thread's next turn on a CPU. */
static void restart_group(int leader)
{
	TKP_SYS(SYS_ioctl, leader, PERF_EVENT_IOC_DISABLE, 0);
	TKP_SYS(SYS_ioctl, leader, PERF_EVENT_IOC_ENABLE, 0);
}

const char *tkp_perf_gauge_open(struct tkp_meter *meter, struct tkp_gauge *gauge)
{
	int group_fd = meter->leader ? meter->leader->fd : -1;
	enum tickprof_switch wish = tkp_settings_perf();

	if (wish == TICKPROF_OFF)
		return "TICKPROF_PERF is 0";
	if (wish == TICKPROF_AUTO && tkp_may_be_filtered())
		return "a seccomp filter may kill for perf_event_open; TICKPROF_PERF=1 tries it anyway";
	gauge->fd = open_event(gauge, false, group_fd);
	if (gauge->fd == -EACCES || gauge->fd == -EPERM) {
		/* In user mode alone these would always be 0. */
		if (is_software(gauge, PERF_COUNT_SW_CONTEXT_SWITCHES,
				PERF_COUNT_SW_CPU_MIGRATIONS))
			return "it is counted in the kernel, which is denied: " SEE_PARANOIA;
		gauge->fd = open_event(gauge, true, group_fd);
		if (gauge->fd >= 0 &&
		    !is_software(gauge, PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_CPU_CLOCK))
			gauge->state.caveat = "user mode only";
	}
	if (gauge->fd < 0)
		return explain(gauge, gauge->fd, group_fd >= 0);
	TKP_SYS(SYS_ioctl, gauge->fd, PERF_EVENT_IOC_ID, &gauge->perf_id);
	if (!meter->leader)
		meter->leader = gauge;
	restart_group(meter->leader->fd);
	gauge->field = TKP_GROUP_FIRST + meter->group_size++;
	return NULL;
}

bool tkp_perf_gauge_is_ours(const struct tkp_gauge *gauge)
{
	uint64_t id = 0;

	return gauge->fd >= 0 && TKP_SYS(SYS_ioctl, gauge->fd, PERF_EVENT_IOC_ID, &id) == 0 &&
	       id == gauge->perf_id;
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
	return running_ns ? (int64_t)tkp_share(change(start, end, field), enabled_ns, running_ns)
			  : TICKPROF_UNAVAILABLE;
}
