/* The order in which the flusher takes the queue's items. */
#include "capture/captures.h"
#include "unit.h"

static struct tkp_captures captures;
static uint32_t modules_at_delivery;

static void count_modules(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	(void)pipeline;
	(void)item;
	modules_at_delivery = captures.unwinder.modules.count;
}

TEST(items_wait_for_a_list_of_modules_behind_an_unfinished_one)
{
	struct tkp_item *unfinished;

	assert_true(tkp_captures_open(&captures, &tkp_this_process, 128));
	assert_true(tkp_queue_post(count_modules, 1, 1, 0));
	unfinished = tkp_queue_reserve(NULL, 1, 2, 0);
	tkp_captures_publish(&captures, 3);
	tkp_captures_read_modules(&captures);
	assert_false(tkp_captures_deliver_next(&captures, NULL));

	tkp_queue_commit(unfinished);
	tkp_captures_read_modules(&captures);
	assert_true(tkp_captures_deliver_next(&captures, NULL));
	assert_true(modules_at_delivery > 0);
	tkp_unwinder_free(&captures.unwinder);
	tkp_queue_close();
}
