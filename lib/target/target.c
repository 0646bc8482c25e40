#include "target/target.h"

bool tkp_target_thread_name(const struct tkp_target *target, pid_t tid,
			    char name[static TKP_THREAD_NAME_SIZE])
{
	char text[TKP_THREAD_NAME_SIZE + 1];

	return tkp_name_of_comm(text, tkp_target_read_text(target, tid, "comm", text, sizeof text),
				name);
}
