#include "symbol/generated_code.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "os/procfs.h"

/* Reading the mappings takes at most one part in so many of the time. */
#define MAPPINGS_TIME_SHARE 200
/* Files' times and a process's start are rounded down to a tick. */
#define CLOCK_SLACK_NS (20 * TKP_MS)

/* The process that last started a run, and the nearest of its ancestors that had a perf map. A
 * forked child inherits both. Only the thread that starts a run uses them. */
static struct map_owner {
	pid_t pid;
	uint64_t since_real_ns;
	uint64_t map_size;
} this_process, ancestor;

static void set_perf_map(struct tkp_map_file *file, const char *root, pid_t pid,
			 uint64_t since_real_ns)
{
	snprintf(file->path, sizeof file->path, "%s/tmp/perf-%d.map", root, pid);
	file->oldest_real_ns = tkp_sat_sub(since_real_ns, CLOCK_SLACK_NS);
}

static uint64_t size_of(const char *path)
{
	int fd = tkp_open_at(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
	struct stat status = { 0 };

	if (fd >= 0)
		TKP_SYS(SYS_fstat, fd, &status);
	tkp_close(fd);
	return (uint64_t)status.st_size;
}

void tkp_generated_code_init(struct tkp_generated_code *generated)
{
	struct tkp_map_file *inherited = &generated->files[TKP_INHERITED_PERF_MAP];
	pid_t pid = tkp_getpid();

	if (this_process.pid && this_process.pid != pid) {
		set_perf_map(inherited, "", this_process.pid, 0);
		this_process.map_size = size_of(inherited->path);
		*inherited->path = '\0';
		if (this_process.map_size)
			ancestor = this_process;
	}
	if (this_process.pid != pid)
		this_process = (struct map_owner){ .pid = pid, .since_real_ns = tkp_real_ns() };
	if (ancestor.pid) {
		set_perf_map(inherited, "", ancestor.pid, ancestor.since_real_ns);
		inherited->size_limit = ancestor.map_size;
	}
}

static uint64_t process_start_ns(void)
{
	char stat[1024];

	return tkp_task_read(tkp_getpid(), "stat", stat, sizeof stat) > 0 ? tkp_stat_start_ns(stat)
									  : 0;
}

static bool update_files(struct tkp_generated_code *generated)
{
	bool changed = false;

	for (int source = 0; source < TKP_MAP_SOURCES; source++)
		changed |= tkp_map_file_update(&generated->files[source]);
	return changed;
}

static void begin_looking(struct tkp_generated_code *generated)
{
	struct tkp_map_file *files = generated->files;
	const struct tkp_other_process *other = &generated->other;

	if (other->pid)
		set_perf_map(&files[TKP_PERF_MAP], other->root, other->own_pid,
			     other->start_real_ns);
	else
		set_perf_map(&files[TKP_PERF_MAP], "", tkp_getpid(), process_start_ns());
	files[TKP_PERF_MAP].other_user = files[TKP_JITDUMP].other_user = other->user;
	files[TKP_JITDUMP].is_jitdump = true;
	files[TKP_JITDUMP].oldest_real_ns = files[TKP_PERF_MAP].oldest_real_ns;
	generated->has_looked = true;
	generated->mappings_generation = generated->generation - 1;
	update_files(generated);
}

static void read_mappings(struct tkp_generated_code *generated)
{
	struct tkp_map_file *jitdump = &generated->files[TKP_JITDUMP];
	uint64_t now_ns = tkp_now_ns();
	uint64_t began_ns = 0;
	uint64_t ended_ns = 0;

	if (generated->mappings_generation == generated->generation ||
	    now_ns < generated->mappings_due_ns)
		return;
	tkp_thread_cpu_ns(0, &began_ns);
	tkp_code_mappings_read(&generated->mappings, &generated->other, jitdump->path,
			       sizeof jitdump->path);
	tkp_thread_cpu_ns(0, &ended_ns);
	generated->mappings_generation = generated->generation;
	generated->mappings_due_ns = now_ns + MAPPINGS_TIME_SHARE * tkp_sat_sub(ended_ns, began_ns);
	if (!jitdump->is_open)
		tkp_map_file_update(jitdump);
}

static size_t read_dumped_code(const struct tkp_image *image, uint64_t address, void *to,
			       size_t size)
{
	const struct tkp_dumped_code *code = (const struct tkp_dumped_code *)image;
	uint64_t at = address - code->start;
	long got = at < code->size ? TKP_SYS(SYS_pread64, image->fd, to,
					     tkp_min(size, code->size - at), code->offset + at)
				   : 0;

	return got > 0 ? (size_t)got : 0;
}

static bool look_up(struct tkp_generated_code *generated, uint64_t address, uint64_t time_ns,
		    struct tkp_generated_function *function)
{
	*function = (struct tkp_generated_function){ .holds = { 0, UINT64_MAX } };
	for (int source = 0; source < TKP_MAP_SOURCES; source++) {
		struct tkp_map_file *file = &generated->files[source];
		struct tkp_code_entry *entry =
			tkp_code_map_find(&file->map, address, time_ns, &function->holds);

		if (!entry)
			continue;
		function->method = tkp_map_file_method(file, entry);
		if (entry->code_offset)
			function->code =
				(struct tkp_dumped_code){ { read_dumped_code, file->image.fd },
							  entry->start,
							  entry->size,
							  entry->code_offset };
		return true;
	}
	return false;
}

/* An entry without a time names a site only if the code that was sampled is still there. */
static void name_sites(struct tkp_generated_code *generated, const struct tkp_image *memory)
{
	struct tkp_sites *sites = &generated->sites;

	for (uint32_t number = 1; number <= sites->count; number++) {
		struct tkp_code_site *site = tkp_site_at(sites, number);
		struct tkp_generated_function function;
		uint8_t code[TKP_SITE_BYTES] = { 0 };

		if (site->is_settled ||
		    !look_up(generated, site->address, site->time_ns, &function) ||
		    !function.method)
			continue;
		tkp_image_read(memory, code, site->address, sizeof code);
		if (function.holds.from_ns || tkp_site_has_code(site, code))
			tkp_sites_name(sites, number, function.method);
		site->is_settled = true;
	}
}

void tkp_generated_code_update(struct tkp_generated_code *generated, const struct tkp_image *memory)
{
	generated->generation++;
	if (generated->has_looked && update_files(generated))
		name_sites(generated, memory);
}

bool tkp_generated_code_find(struct tkp_generated_code *generated, uint64_t address,
			     uint64_t time_ns, struct tkp_generated_function *function)
{
	bool found;

	if (!generated->has_looked)
		begin_looking(generated);
	/* A jitdump file is sought at the start, and whenever code turns up in a new place. */
	if (!generated->has_found)
		read_mappings(generated);
	found = look_up(generated, address, time_ns, function) ||
		tkp_code_mappings_hold(&generated->mappings, address);
	if (!found) {
		read_mappings(generated);
		found = look_up(generated, address, time_ns, function) ||
			tkp_code_mappings_hold(&generated->mappings, address);
	}
	generated->has_found |= found;
	return found;
}

tickprof_method_id tkp_unnamed_code_method(void)
{
	return tkp_method_intern(&(struct tkp_method_key){
		.name = "[generated code]", .file = "", .kind = TICKPROF_FUNCTION_GENERATED });
}

void tkp_generated_code_free(struct tkp_generated_code *generated)
{
	if (!generated->has_looked)
		return;
	for (int source = 0; source < TKP_MAP_SOURCES; source++)
		tkp_map_file_close(&generated->files[source]);
	tkp_release(&generated->mappings.ranges);
	tkp_sites_free(&generated->sites);
	memset(generated, 0, sizeof *generated);
}
