/* The collector, mostly under a metric whose every result is known. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spans/metric_set.h"
#include "unit.h"

static __thread int64_t work;
static int open_instances;

static const char *open_work(const struct tickprof_metric *metric, void **instance)
{
	*instance = &work;
	open_instances += !metric->data;
	return metric->data;
}

static int64_t start_work(void *instance)
{
	TICKPROF_SCOPE("inside a metric");

	return *(int64_t *)instance;
}

static int64_t end_work(void *instance, int64_t started)
{
	return *(int64_t *)instance - started;
}

static void close_work(void *instance)
{
	assert_ptr_equal(instance, &work);
	open_instances--;
}

#define METRIC(...)                                                                                \
	&(const struct tickprof_metric)                                                            \
	{                                                                                          \
		sizeof(struct tickprof_metric), .open = open_work, .start = start_work,            \
						.end = end_work, .close = close_work, __VA_ARGS__  \
	}

static const struct tickprof_metric *const own[] = {
	METRIC(.name = "work"),
	METRIC(.name = "most", .flags = TICKPROF_METRIC_LEVEL),
	METRIC(.name = "broken", .data = "it is broken"),
	NULL,
};

static struct tickprof_collector *attach(uint32_t mode, uint64_t capacity, const char *metrics)
{
	struct tickprof_collector_opts opts = { sizeof opts, mode, capacity, metrics, own };
	struct tickprof_collector *collector;

	assert_int_equal(tickprof_collector_create(&opts, &collector), 0);
	assert_int_equal(tickprof_collector_attach(collector), 0);
	return collector;
}

static void push(const char *name)
{
	tickprof_push(tickprof_method_register(name, "file", 7));
}

static void leaf(const char *name, int64_t amount)
{
	push(name);
	work += amount;
	tickprof_pop();
}

static int describe_entry(void *text, const struct tickprof_span_entry *entry)
{
	TICKPROF_SCOPE("inside a visitor");
	char *end = strchr(text, '\0');

	if (entry->event == TICKPROF_SPAN_ENTER)
		sprintf(end, "%s#%d^%d( ", entry->name, (int)entry->span, (int)entry->parent);
	else
		sprintf(end, ")%d=%d ", (int)entry->span, (int)entry->results[0]);
	return 0;
}

static void assert_drains(struct tickprof_collector *collector, const char *expected)
{
	char text[512] = "";

	assert_int_equal(tickprof_collector_drain(collector, describe_entry, text), 0);
	assert_string_equal(text, expected);
}

static void describe_tree(char *text, const struct tickprof_span_node *node)
{
	for (; node; node = node->next_sibling) {
		sprintf(strchr(text, '\0'), "%d:%s*%d=%d ", (int)node->depth, node->name,
			(int)node->calls, (int)node->results[0]);
		describe_tree(text, node->first_child);
	}
}

static void assert_tree(const struct tickprof_collector *collector, const char *expected)
{
	char text[512] = "";

	describe_tree(text, tickprof_collector_tree(collector));
	assert_string_equal(text, expected);
}

static void finish(struct tickprof_collector *collector)
{
	assert_int_equal(tickprof_collector_destroy(collector), 0);
	assert_int_equal(open_instances, 0);
}

TEST(entries_pair_up_and_drain_while_spans_are_open)
{
	struct tickprof_collector *collector;

	push("before");
	collector = attach(TICKPROF_COLLECT_ENTRIES, 0, "work");
	push("a");
	leaf("b", 2);
	assert_drains(collector, "a#1^0( b#2^1( )2=2 ");
	push("c");
	work += 5;
	tickprof_pop_to(0);
	push("d");
	assert_int_equal(tickprof_collector_detach(collector), 0);
	tickprof_pop();
	leaf("after", 1);
	assert_drains(collector, "c#3^1( )3=5 )1=7 d#4^0( )4=0 ");
	finish(collector);
}

TEST(a_full_collector_drops_whole_spans_and_counts_them)
{
	struct tickprof_collector *collector = attach(TICKPROF_COLLECT_ENTRIES, 5, "work");

	push("a");
	leaf("b", 1);
	push("dropped");
	assert_drains(collector, "a#1^0( b#2^1( )2=1 ");
	leaf("inside it", 1);
	tickprof_pop();
	leaf("c", 1);
	tickprof_pop();
	assert_drains(collector, "c#3^1( )3=1 )1=3 ");
	assert_int_equal(tickprof_collector_summary_get(collector)->dropped_spans, 2);
	finish(collector);
	collector = attach(TICKPROF_COLLECT_TREE, 0, "work");
	for (int depth = 0; depth < 2000; depth++)
		push("deep");
	tickprof_pop_to(0);
	assert_int_equal(tickprof_collector_summary_get(collector)->dropped_spans, 2000 - 256);
	assert_int_equal(tickprof_collector_tree(collector)->descendants, 255);
	finish(collector);
}

TEST(a_tree_sums_by_path_and_survives_a_clear)
{
	struct tickprof_collector *collector =
		attach(TICKPROF_COLLECT_TREE, 4, "work,most, broken");
	const struct tickprof_collector_summary *summary =
		tickprof_collector_summary_get(collector);

	leaf("a", 3);
	leaf("a", 9);
	leaf("a", 1);
	push("b");
	leaf("a", 1);
	leaf("c", 1);
	leaf("no room", 1);
	assert_tree(collector, "0:a*3=13 0:b*0=0 1:a*1=1 1:c*1=1 ");
	assert_int_equal(tickprof_collector_tree(collector)->results[1], 9);
	assert_true(tickprof_collector_tree(collector)->results[2] == TICKPROF_UNAVAILABLE);
	assert_string_equal(summary->metrics[2]->unavailable, "it is broken");
	assert_int_equal(summary->dropped_spans, 1);
	assert_int_equal(tickprof_collector_clear(collector), 0);
	leaf("d", 2);
	tickprof_pop();
	assert_tree(collector, "0:b*1=5 1:d*1=2 ");
	finish(collector);
}

TEST(a_pause_and_a_detach_lead_back_to_the_fast_path)
{
	struct tickprof_collector *collector = attach(TICKPROF_COLLECT_TREE, 0, "work");

	push("a");
	assert_true(tickprof_barred_(tickprof_thread_(), 0));
	assert_int_equal(tickprof_collector_pause(collector), 0);
	leaf("unseen", 4);
	assert_false(tickprof_barred_(tickprof_thread_(), 0));
	tickprof_pop();
	push("in its place");
	assert_int_equal(tickprof_collector_resume(collector), 0);
	leaf("b", 1);
	tickprof_pop();
	assert_tree(collector, "0:a*1=4 0:b*1=1 ");
	finish(collector);
	leaf("c", 1);
	assert_false(tickprof_barred_(tickprof_thread_(), 0));
}

TEST(a_fiber_is_measured_only_while_it_runs)
{
	struct tickprof_collector *collector;
	struct tickprof_fiber *fiber;

	push("before");
	collector = attach(TICKPROF_COLLECT_TREE, 0, "work");
	assert_int_equal(tickprof_fiber_create(&fiber), 0);
	push("home");
	tickprof_fiber_switch(fiber);
	push("task");
	work += 1;
	tickprof_fiber_switch(NULL);
	work += 10;
	tickprof_fiber_switch(fiber);
	work += 2;
	tickprof_pop();
	tickprof_fiber_destroy(fiber);
	tickprof_pop_to(0);
	assert_tree(collector, "0:home*1=10 0:task*1=3 ");
	finish(collector);
}

static void *try_to_use(void *collector)
{
	leaf("elsewhere", 1);
	return tickprof_collector_clear(collector) == -EBUSY &&
			       tickprof_collector_attach(collector) == -EBUSY &&
			       tickprof_collector_destroy(collector) == -EBUSY
		       ? collector
		       : NULL;
}

static void *end_while_attached(void *collector)
{
	if (tickprof_collector_attach(collector) == 0)
		push("left open");
	work += 6;
	return collector;
}

static void run_in_thread(void *(*run)(void *), void *collector)
{
	pthread_t thread;
	void *result;

	assert_int_equal(pthread_create(&thread, NULL, run, collector), 0);
	assert_int_equal(pthread_join(thread, &result), 0);
	assert_ptr_equal(result, collector);
}

TEST(a_collector_belongs_to_its_thread_until_that_ends_or_forks)
{
	struct tickprof_collector *collector = attach(TICKPROF_COLLECT_TREE, 0, "work");
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(tickprof_collector_detach(collector) == -EALREADY ? 0 : 1);
	assert_true(waitpid(child, &status, 0) == child && status == 0);
	run_in_thread(try_to_use, collector);
	assert_int_equal(tickprof_collector_detach(collector), 0);
	run_in_thread(end_while_attached, collector);
	assert_tree(collector, "0:left open*1=6 ");
	finish(collector);
}

TEST(the_kernels_counts_see_faults_and_sleep)
{
	struct tickprof_collector *collector = attach(
		TICKPROF_COLLECT_TREE, 0,
		"wall,cpu,faults,switches,rss,page-faults,context-switches,task-clock,cycles,r3c");
	const struct tickprof_collector_summary *summary =
		tickprof_collector_summary_get(collector);
	size_t size = 1000 * (size_t)getpagesize();
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const int64_t least[] = { 20 * TKP_MS, 1, 1000, 1, (int64_t)size / 2, 1000, 1, 1, 1, 0 };
	const int64_t *results;

	madvise(pages, size, MADV_NOHUGEPAGE);
	push("a");
	memset(pages, 1, size);
	usleep(20000);
	tickprof_pop();
	munmap(pages, size);
	results = tickprof_collector_tree(collector)->results;
	for (size_t at = 0; at < summary->metric_count; at++) {
		if (at >= 5 && summary->metrics[at]->unavailable)
			assert_true(results[at] == TICKPROF_UNAVAILABLE);
		else
			assert_true(results[at] >= least[at]);
	}
	assert_true(results[1] < results[0]);
	finish(collector);
}

TEST(descriptors_that_the_host_has_replaced_are_left_alone)
{
	int first = dup(0);
	struct tickprof_collector *collector;
	char text[8] = "";
	int ends[2];

	close(first);
	collector = attach(TICKPROF_COLLECT_TREE, 0, "page-faults,rss");
	close(first);
	close(first + 1);
	assert_true(pipe(ends) == 0 && write(ends[1], "hosts", 5) == 5);
	leaf("a", 1);
	assert_true(tickprof_collector_tree(collector)->results[0] == TICKPROF_UNAVAILABLE);
	assert_true(tickprof_collector_tree(collector)->results[1] == TICKPROF_UNAVAILABLE);
	finish(collector);
	assert_true(close(ends[1]) == 0 && read(ends[0], text, 7) == 5 && close(ends[0]) == 0);
}

static jmp_buf way_out;
static pid_t forked;

static int jump_out(void *context, const struct tickprof_span_entry *entry)
{
	(void)context;
	(void)entry;
	longjmp(way_out, 1);
}

static int fork_here(void *context, const struct tickprof_span_entry *entry)
{
	(void)context;
	(void)entry;
	forked = fork();
	return 1;
}

TEST(a_jump_or_a_fork_out_of_the_collector_leaves_it_usable)
{
	struct tickprof_collector *collector = attach(TICKPROF_COLLECT_ENTRIES, 0, "work");
	int status;

	leaf("a", 1);
	if (setjmp(way_out) == 0)
		tickprof_collector_drain(collector, jump_out, NULL);
	assert_int_equal(tickprof_collector_drain(collector, fork_here, NULL), 1);
	if (forked == 0)
		_exit(tickprof_collector_detach(collector) == -EALREADY && open_instances == 0 ? 0
											       : 1);
	assert_true(waitpid(forked, &status, 0) == forked && status == 0);
	leaf("b", 2);
	assert_drains(collector, "b#2^0( )2=2 ");
	finish(collector);
}

TEST(without_the_heap_library_glibc_is_asked)
{
	struct tickprof_collector *collector = attach(TICKPROF_COLLECT_TREE, 0, "heap,allocations");
	const struct tickprof_collector_summary *summary =
		tickprof_collector_summary_get(collector);
	void *volatile block;

	push("a");
	block = malloc(50000);
	tickprof_pop();
	free(block);
	assert_non_null(strstr(summary->metrics[1]->unavailable, "tickprof-heap"));
	if (!summary->metrics[0]->unavailable)
		assert_in_range(tickprof_collector_tree(collector)->results[0], 50000, 50032);
	finish(collector);
}

TEST(a_multiplexed_count_is_scaled_and_one_that_never_ran_is_unavailable)
{
	struct tkp_reading start = { { [TKP_GROUP_SIZE] = 1, 1000, 500, 70 } };
	struct tkp_reading end = { { [TKP_GROUP_SIZE] = 1, 1400, 600, 100 } };

	assert_int_equal(tkp_perf_result(&start, &end, TKP_GROUP_FIRST), 120);
	end.fields[TKP_GROUP_RUNNING] = 500;
	assert_true(tkp_perf_result(&start, &end, TKP_GROUP_FIRST) == TICKPROF_UNAVAILABLE);
}
