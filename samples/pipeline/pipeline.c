/* The phases are private, and their frames are the ones that a production profile shows. */
#include "pipeline.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tickprof.h>

#define LINE_MAX_BYTES 64

__thread int64_t pipeline_bytes_read;

static void *must_have(void *memory)
{
	if (!memory) {
		perror("pipeline");
		exit(1);
	}
	return memory;
}

char *make_orders(size_t count)
{
	char *text = must_have(calloc(count + 1, LINE_MAX_BYTES));
	char *end = text;

	for (size_t at = 0; at < count; at++)
		end += sprintf(end, "%zu,%zu\n", at * 7919 % (count / 2 + 1),
			       100 + at * 104729 % 9900);
	return text;
}

static int by_customer(const void *a, const void *b)
{
	long first = ((const struct order *)a)->customer;
	long second = ((const struct order *)b)->customer;

	return (first > second) - (first < second);
}

void sort_with_qsort(struct order *orders, size_t count)
{
	qsort(orders, count, sizeof *orders, by_customer);
}

void sort_by_insertion(struct order *orders, size_t count)
{
	for (size_t next = 1; next < count; next++) {
		struct order order = orders[next];
		size_t at = next;

		for (; at > 0 && orders[at - 1].customer > order.customer; at--)
			orders[at] = orders[at - 1];
		orders[at] = order;
	}
}

static struct order *parse(const char *text, size_t *count)
{
	TICKPROF_FUNCTION();
	size_t length = strlen(text);
	struct order *orders = must_have(malloc((length / strlen("0,0\n") + 1) * sizeof *orders));
	char *end;

	for (*count = 0; *text; text = end + (*end != '\0')) {
		orders[*count].customer = strtol(text, &end, 10);
		orders[(*count)++].cents = strtol(end + (*end != '\0'), &end, 10);
	}
	pipeline_bytes_read += (int64_t)length;
	return orders;
}

static size_t process(struct order *orders, size_t count)
{
	TICKPROF_FUNCTION();
	size_t kept = 0;

	{
		TICKPROF_SCOPE("sort");

		sort_with_qsort(orders, count);
	}
	TICKPROF_SCOPE("sum");
	for (size_t at = 0; at < count; at++) {
		if (kept > 0 && orders[kept - 1].customer == orders[at].customer)
			orders[kept - 1].cents += orders[at].cents;
		else
			orders[kept++] = orders[at];
	}
	return kept;
}

static char *serialize(const struct order *orders, size_t count)
{
	TICKPROF_FUNCTION();
	char *json = must_have(malloc((count + 1) * LINE_MAX_BYTES));
	char *end = stpcpy(json, "{");

	for (size_t at = 0; at < count; at++)
		end += sprintf(end, "%s\"%ld\":%ld", at ? "," : "", orders[at].customer,
			       orders[at].cents);
	stpcpy(end, "}");
	return json;
}

char *run_pipeline(const char *text)
{
	size_t count;
	struct order *orders = parse(text, &count);
	char *json = serialize(orders, process(orders, count));

	free(orders);
	return json;
}
