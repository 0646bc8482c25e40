#include "runtime/counters.h"

_Atomic uint64_t tkp_counters[TKP_COUNTERS];
