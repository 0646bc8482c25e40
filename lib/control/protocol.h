/* What `tickprof ctl` and a process say to each other: one packet each way, on a SOCK_SEQPACKET
 * socket in the abstract namespace. Both structs may grow at the end. */
#ifndef TKP_CONTROL_PROTOCOL_H
#define TKP_CONTROL_PROTOCOL_H

#include <limits.h>

#include <tickprof.h>

/* The start of the socket's name, with the PID as the process itself sees it. Random digits follow,
 * so that nobody can take the name first. */
#define TKP_CONTROL_PREFIX "tickprof/%d/"

enum tkp_verb {
	TKP_VERB_STATUS,
	TKP_VERB_START,
	TKP_VERB_STOP,
	TKP_VERB_FLUSH,
};

struct tkp_order {
	uint32_t verb;
	/* For TKP_VERB_START, as in struct tickprof_opts. 0 keeps a setting. */
	uint32_t hz;
	uint64_t native; /* an older command's order ends before this */
	uint64_t heap;
	uint64_t locks;
};

struct tkp_answer {
	/* 0; -EPERM to an unauthorized peer, which gets no other field; -EAGAIN while the host
	 * itself starts or stops; else as from the function of the verb's name. */
	int32_t result;
	uint32_t hz;
	uint32_t native;
	uint32_t has_callback;
	char service[128];
	char out[PATH_MAX];
	struct tickprof_stats stats;
	uint64_t heap; /* as in struct tickprof_opts; 0 from an older library */
	uint64_t locks;
};

#endif
