/* The records of locks. Positions and their ends are as in heap_record.h. */
#ifndef TKP_TPROF_LOCK_RECORDS_H
#define TKP_TPROF_LOCK_RECORDS_H

#include "aggregate/lock_window.h"
#include "tprof/encoder.h"

uint32_t tkp_lock_records_end(const struct tkp_lock_window *window);
uint32_t tkp_lock_records_add(struct tkp_encoder *encoder, struct tkp_estimator *estimator,
			      const struct tkp_lock_window *window, uint32_t position);

#endif
