/* A site is an address in generated code that had no name when it was sampled. Stacks hold its
 * number, so that a map which appears later can still name it. The flusher's alone. */
#ifndef TKP_SYMBOL_SITES_H
#define TKP_SYMBOL_SITES_H

#include "os/buffer.h"
#include "symbol/methods.h"

#define TKP_SITES_MAX 65536
#define TKP_SITE_BYTES 16

struct tkp_code_site {
	uint64_t address;
	uint64_t time_ns;	      /* of its first sample */
	uint8_t code[TKP_SITE_BYTES]; /* from the address on, at about that time */
	uint32_t next;		      /* in its bucket */
	bool is_settled;	      /* it has its name, or can get none */
};

struct tkp_late_name {
	uint32_t site;
	tickprof_method_id method;
};

/* Zeroed memory is an empty table. Sites are numbered from 1. */
struct tkp_sites {
	struct tkp_buffer_map sites;
	struct tkp_buffer_map buckets;
	uint32_t count;
	struct tkp_buffer_map names; /* it only grows */
	uint32_t name_count;
};

/* Other code at the same address is another site. Returns 0 if there is no room. */
uint32_t tkp_sites_number(struct tkp_sites *sites, uint64_t address, uint64_t time_ns,
			  const uint8_t code[static TKP_SITE_BYTES]);
bool tkp_site_has_code(const struct tkp_code_site *site, const uint8_t code[static TKP_SITE_BYTES]);
void tkp_sites_name(struct tkp_sites *sites, uint32_t number, tickprof_method_id method);
void tkp_sites_free(struct tkp_sites *sites);

static inline struct tkp_code_site *tkp_site_at(const struct tkp_sites *sites, uint32_t number)
{
	return (struct tkp_code_site *)sites->sites.base + (number - 1);
}

static inline const struct tkp_late_name *tkp_late_name_at(const struct tkp_sites *sites,
							   uint32_t index)
{
	return (const struct tkp_late_name *)sites->names.base + index;
}

#endif
