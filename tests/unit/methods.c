#include <pthread.h>
#include <stdio.h>

#include "runtime/counters.h"
#include "symbol/methods.h"
#include "unit.h"

#define RACED_NAMES 2000

static const char *name_of(tickprof_method_id id)
{
	return tkp_method_get(id)->key.name;
}

TEST(equal_arguments_give_the_same_id)
{
	char name[] = "copied";
	tickprof_method_id id = tickprof_method_register(name, "a.c", 3);

	name[0] = 'X';
	assert_string_equal(name_of(id), "copied");
	assert_int_equal(tickprof_method_register("copied", "a.c", 3), id);
	assert_int_not_equal(tickprof_method_register("copied", "a.c", 4), id);
	assert_int_not_equal(tickprof_method_register("copied", NULL, 3), id);
	assert_string_equal(name_of(tickprof_method_register(NULL, NULL, 0)), "[unnamed]");
}

TEST(an_id_that_was_never_given_is_unknown)
{
	tickprof_method_id id = tickprof_method_register("real", NULL, 0);

	assert_string_equal(name_of(id + 1), "[unknown]");
	assert_string_equal(name_of(40), "[unknown]");
	assert_string_equal(name_of(UINT32_MAX), "[unknown]");
}

TEST(a_long_name_is_cut_between_characters)
{
	char name[2001] = "";

	for (size_t at = 0; at < 2000; at += 2)
		memcpy(name + at, "é", sizeof "é");
	assert_int_equal(strlen(name_of(tickprof_method_register(name, NULL, 0))), 1022);
}

TEST(registering_past_the_cap_gives_overflow)
{
	tickprof_method_id early = tickprof_method_register("early", NULL, 0);
	uint64_t losses = tkp_counter(TICKPROF_LOSS_NAME);

	tkp_methods_limit(0);
	assert_string_equal(name_of(tickprof_method_register("late", NULL, 0)), "[overflow]");
	assert_int_equal(tickprof_method_register("early", NULL, 0), early);
	assert_int_equal(tkp_counter(TICKPROF_LOSS_NAME), losses + 1);
	tkp_methods_limit(4 * TKP_MIB);
}

static void *register_all(void *ids)
{
	for (unsigned at = 0; at < RACED_NAMES; at++)
		((tickprof_method_id *)ids)[at] = tickprof_method_register("raced", NULL, at);
	return NULL;
}

TEST(threads_that_race_agree_on_ids)
{
	tickprof_method_id theirs[RACED_NAMES];
	tickprof_method_id ours[RACED_NAMES];
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, register_all, theirs), 0);
	register_all(ours);
	pthread_join(thread, NULL);
	assert_memory_equal(ours, theirs, sizeof ours);
}

TEST(a_cxx_function_is_named_with_its_scope)
{
	static const char *const cases[][3] = {
		{ "run", "void run(int)", "run" },
		{ "run", "static const char* net::Runner::run(int) const", "net::Runner::run" },
		{ "get", "T *Cache<K, std::pair<A, B> >::get(K) [with K = int]",
		  "Cache<K, std::pair<A, B> >::get" },
		{ "f", "int (anonymous namespace)::f()", "(anonymous namespace)::f" },
		{ "operator()", "main()::<lambda()>", "operator()" },
	};

	for (size_t at = 0; at < TKP_COUNT(cases); at++) {
		struct tickprof_abi_site site = { cases[at][0], cases[at][1], "x.cc", 1, 0 };

		assert_string_equal(name_of(tkp_site_register(&site)), cases[at][2]);
	}
}
