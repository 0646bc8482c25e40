/* Runs the unit tests, or those that match a pattern. */
#include "unit.h"

static struct CMUnitTest tests[256];
static size_t test_count;

void enlist_test(const char *name, CMUnitTestFunction function)
{
	tests[test_count++] = (struct CMUnitTest){ .name = name, .test_func = function };
}

int main(int argc, char **argv)
{
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return _cmocka_run_group_tests("unit", tests, test_count, NULL, NULL) != 0;
}
