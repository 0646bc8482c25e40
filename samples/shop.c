/* The program of docs/recipes.md: two workers serve made-up orders, with a flaw for each recipe.
 *
 *   shop SECONDS [RELEASE]
 *
 * Release 2 is slower, and release 3 deadlocks. With -DMARKED it marks its requests, and is linked
 * with the library; without, it knows nothing of the profiler. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef MARKED
#include <tickprof.h>
#else
#define TICKPROF_REQUEST(name) (void)0
#endif

#define WORKERS 2
#define PRODUCTS 40000
#define RECEIPT_BYTES 16384
#define NOINLINE __attribute__((noinline))

struct receipt {
	struct receipt *next;
	char text[RECEIPT_BYTES];
};

static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t receipts_lock = PTHREAD_MUTEX_INITIALIZER;
static struct receipt *receipts; /* under receipts_lock */
/* These are fixed before the workers start. */
static volatile unsigned products[PRODUCTS];
static double end_time;
static long release;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* A linear search, where a table would do. */
static NOINLINE unsigned find_product(unsigned code)
{
	unsigned place = 0;

	while (place < PRODUCTS - 1 && products[place] != code)
		place++;
	return place;
}

static NOINLINE unsigned price_order(unsigned order)
{
	unsigned total = 0;

	for (unsigned item = 0; item < 20; item++)
		total += find_product((order * 7919 + item * 2003) % PRODUCTS);
	return total;
}

static NOINLINE unsigned check_address(unsigned order)
{
	volatile unsigned sum = order;

	for (unsigned step = 0; step < (release == 2 ? 600000U : 30000U); step++)
		sum = sum * 31 + step;
	return sum;
}

/* Nothing ever frees them. */
static NOINLINE void keep_receipt(unsigned order, unsigned total)
{
	struct receipt *receipt = malloc(sizeof *receipt);

	if (!receipt)
		return;
	memset(receipt->text, ' ', sizeof receipt->text);
	snprintf(receipt->text, sizeof receipt->text, "order %u costs %u", order, total);
	pthread_mutex_lock(&receipts_lock);
	receipt->next = receipts;
	receipts = receipt;
	pthread_mutex_unlock(&receipts_lock);
}

static NOINLINE void reserve_stock(void)
{
	pthread_mutex_lock(&stock_lock);
	if (release == 3) {
		usleep(1000);
		pthread_mutex_lock(&receipts_lock);
		pthread_mutex_unlock(&receipts_lock);
	}
	pthread_mutex_unlock(&stock_lock);
}

static NOINLINE void checkout(unsigned order)
{
	TICKPROF_REQUEST("checkout");
	unsigned total = price_order(order);

	check_address(order);
	reserve_stock();
	keep_receipt(order, total);
}

static void *serve(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	for (unsigned order = 0; now() < end_time; order++) {
		checkout(order);
		usleep(500);
	}
	return unused;
}

/* It holds the lock while it waits for a supplier. Release 3 takes two locks in the wrong order. */
static NOINLINE void reload_stock(void)
{
	if (release == 3) {
		pthread_mutex_lock(&receipts_lock);
		usleep(20000);
	}
	pthread_mutex_lock(&stock_lock);
	usleep(20000);
	pthread_mutex_unlock(&stock_lock);
	if (release == 3)
		pthread_mutex_unlock(&receipts_lock);
}

int main(int argc, char **argv)
{
	pthread_t workers[WORKERS];

	if (argc < 2) {
		fputs("Usage: shop SECONDS [RELEASE]\n", stderr);
		return 2;
	}
	end_time = now() + strtod(argv[1], NULL);
	release = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	for (unsigned place = 0; place < PRODUCTS; place++)
		products[place] = place;
	for (int at = 0; at < WORKERS; at++) {
		if (pthread_create(&workers[at], NULL, serve, NULL) != 0)
			return 1;
	}
	while (now() < end_time) {
		usleep(80000);
		reload_stock();
	}
	for (int at = 0; at < WORKERS; at++)
		pthread_join(workers[at], NULL);
	return 0;
}
