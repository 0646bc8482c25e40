#include "symbol/sites.h"

#define BUCKETS 16384
/* A runtime patches the targets of calls in code that otherwise stays. */
#define PATCHED_BYTES_MAX 5

bool tkp_site_has_code(const struct tkp_code_site *site, const uint8_t code[static TKP_SITE_BYTES])
{
	unsigned changed = 0;

	for (size_t at = 0; at < TKP_SITE_BYTES; at++)
		changed += site->code[at] != code[at];
	return changed <= PATCHED_BYTES_MAX;
}

uint32_t tkp_sites_number(struct tkp_sites *sites, uint64_t address, uint64_t time_ns,
			  const uint8_t code[static TKP_SITE_BYTES])
{
	struct tkp_code_site *site;
	uint32_t *bucket;
	uint32_t number;

	if (!tkp_reserve(&sites->buckets, BUCKETS * sizeof *bucket))
		return 0;
	bucket = (uint32_t *)sites->buckets.base + tkp_mix(address) % BUCKETS;
	for (number = *bucket; number && tkp_site_at(sites, number)->address != address;)
		number = tkp_site_at(sites, number)->next;
	if (number && !tkp_site_at(sites, number)->is_settled &&
	    tkp_site_has_code(tkp_site_at(sites, number), code))
		return number;
	if (sites->count == TKP_SITES_MAX ||
	    !tkp_reserve(&sites->sites, (sites->count + 1) * sizeof *site))
		return 0;
	site = tkp_site_at(sites, ++sites->count);
	*site = (struct tkp_code_site){ .address = address, .time_ns = time_ns, .next = *bucket };
	memcpy(site->code, code, sizeof site->code);
	*bucket = sites->count;
	return sites->count;
}

void tkp_sites_name(struct tkp_sites *sites, uint32_t number, tickprof_method_id method)
{
	struct tkp_late_name name = { number, method };

	if (!tkp_reserve(&sites->names, (sites->name_count + 1) * sizeof name))
		return;
	((struct tkp_late_name *)sites->names.base)[sites->name_count++] = name;
	tkp_site_at(sites, number)->is_settled = true;
}

void tkp_sites_free(struct tkp_sites *sites)
{
	tkp_release(&sites->sites);
	tkp_release(&sites->buckets);
	tkp_release(&sites->names);
	*sites = (struct tkp_sites){ 0 };
}
