#include <stdio.h>

#include <tickprof.h>

#include "unit.h"

TEST(labels_are_copied_replaced_and_cleared)
{
	char value[] = "/search";

	assert_int_equal(tickprof_label_set("route", value), 0);
	assert_int_equal(tickprof_label_set("kind", "read"), 0);
	value[1] = 'X';
	assert_string_equal(tickprof_label_get("route"), "/search");
	assert_int_equal(tickprof_label_set("copy", tickprof_label_get("route")), 0);
	assert_int_equal(tickprof_label_set("kind", "a longer value"), 0);
	assert_string_equal(tickprof_label_get("copy"), "/search");
	assert_string_equal(tickprof_label_get("route"), "/search");
	tickprof_label_set("route", NULL);
	tickprof_label_set("copy", NULL);
	assert_null(tickprof_label_get("route"));
	assert_string_equal(tickprof_label_get("kind"), "a longer value");
	tickprof_label_set("kind", NULL);
}

TEST(labels_are_limited_in_number_and_length)
{
	char key[TICKPROF_LABEL_KEY_MAX + 2];
	char value[300];

	snprintf(value, sizeof value, "%0299d", 0);
	for (int at = 0; at <= TICKPROF_LABELS_MAX; at++) {
		snprintf(key, sizeof key, "%0*d", TICKPROF_LABEL_KEY_MAX, at);
		assert_int_equal(tickprof_label_set(key, value),
				 at < TICKPROF_LABELS_MAX ? 0 : -ENOSPC);
	}
	for (int at = 0; at < TICKPROF_LABELS_MAX; at++) {
		snprintf(key, sizeof key, "%0*d", TICKPROF_LABEL_KEY_MAX, at);
		assert_int_equal(strlen(tickprof_label_get(key)), TICKPROF_LABEL_VALUE_MAX);
		tickprof_label_set(key, NULL);
	}
	assert_int_equal(tickprof_label_set(value, "x"), -EINVAL);
	assert_int_equal(tickprof_label_set("", "x"), -EINVAL);
}

TEST(frames_and_labels_move_with_a_fiber)
{
	struct tickprof_fiber *fiber;

	assert_int_equal(tickprof_fiber_create(&fiber), 0);
	tickprof_push(1);
	tickprof_label_set("owner", "thread");
	tickprof_fiber_switch(fiber);
	assert_int_equal(tickprof_depth(), 0);
	assert_null(tickprof_label_get("owner"));
	for (int depth = 0; depth < 5000; depth++)
		tickprof_push(1);
	tickprof_label_set("owner", "fiber");
	tickprof_fiber_switch(NULL);
	assert_int_equal(tickprof_depth(), 1);
	assert_string_equal(tickprof_label_get("owner"), "thread");
	tickprof_fiber_switch(fiber);
	assert_int_equal(tickprof_depth(), 5000);
	assert_string_equal(tickprof_label_get("owner"), "fiber");
	tickprof_fiber_destroy(fiber);
	assert_int_equal(tickprof_depth(), 1);
	tickprof_label_set("owner", NULL);
	tickprof_pop();
}
