/* The records of requests. Positions and their ends are as in heap_record.h. */
#ifndef TKP_TPROF_REQUEST_RECORDS_H
#define TKP_TPROF_REQUEST_RECORDS_H

#include "aggregate/request_window.h"
#include "tprof/encoder.h"

uint32_t tkp_request_records_end(const struct tkp_request_window *window);
uint32_t tkp_request_records_add(struct tkp_encoder *encoder, struct tkp_estimator *estimator,
				 const struct tkp_request_window *window, uint32_t position);

#endif
