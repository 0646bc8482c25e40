#include "common/progress.h"

#include <stdio.h>

#include "common/units.h"
#include "os/sys.h"

#define QUIET_NS (500 * TKP_MS)
#define REFRESH_NS (100 * TKP_MS)

static bool showing;

void progress_show(struct progress *progress, uint64_t done, uint64_t total)
{
	uint64_t now_ns = tkp_now_ns();

	if (!progress->next_ns)
		progress->next_ns = now_ns + QUIET_NS;
	if (now_ns < progress->next_ns || !isatty(STDERR_FILENO))
		return;
	progress->next_ns = now_ns + REFRESH_NS;
	fprintf(stderr, "\rreading: %3.0f%%", percent(tkp_min(done, total), total));
	showing = true;
}

void progress_clear(void)
{
	if (showing)
		fputs("\r             \r", stderr);
	showing = false;
}
