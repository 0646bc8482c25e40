/* From a function's address to its method. The first call for each reads the module's file. */
#ifndef TKP_INSTRUMENT_NAMES_H
#define TKP_INSTRUMENT_NAMES_H

#include <tickprof.h>

tickprof_method_id tkp_function_id(const void *function);

#endif
