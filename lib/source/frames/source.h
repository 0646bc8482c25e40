/* Wall time and CPU time by explicit frames. The host's threads take the samples themselves, in
 * lib/thread; this source ticks those that are not self-timed, and drains their rings. */
#ifndef TKP_SOURCE_FRAMES_SOURCE_H
#define TKP_SOURCE_FRAMES_SOURCE_H

#include "source/source.h"

extern const struct tkp_source_type tkp_frames_source;

#endif
