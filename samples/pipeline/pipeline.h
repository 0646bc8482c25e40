/* Sums up orders: parses lines of "customer,cents", adds them by customer, and writes JSON. */
#ifndef PIPELINE_H
#define PIPELINE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct order {
	long customer;
	long cents;
};

/* What this thread's pipelines have read so far. */
extern __thread int64_t pipeline_bytes_read;

/* Both return text for the caller to free. */
char *make_orders(size_t count);
char *run_pipeline(const char *text);

void sort_with_qsort(struct order *orders, size_t count);
void sort_by_insertion(struct order *orders, size_t count);

#ifdef __cplusplus
}
#endif

#endif
