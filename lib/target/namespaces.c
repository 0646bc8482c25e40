/* dl_iterate_phdr() lists only its caller's namespace. Those of dlmopen() and LD_AUDIT are in the
 * lists that glibc keeps for debuggers, since version 2.35. Objects enter and leave those under the
 * lock that dl_iterate_phdr() holds, which sanitizers cannot see. */
#include "target/namespaces.h"

#include <elf.h>

#include "os/safe_read.h"
#include "util/racy_copy.h"

#define SEGMENTS_MAX 64
#define NAMESPACES_MAX 256

/* struct r_debug_extended, which older headers lack. `next` is there from version 2 on. */
struct link_namespace {
	struct r_debug base;
	const struct link_namespace *next;
};

struct listing {
	tkp_object_fn *visit;
	void *context;
	uint64_t loads;
	uint64_t unloads;
	int result;
};

/* The linker changes these fields without its lock, a word at a time. */
TKP_UNCHECKED const struct link_namespace *
next_namespace(const volatile struct link_namespace *space)
{
	return space->base.r_version >= 2 ? space->next : NULL;
}

TKP_UNCHECKED const struct link_map *first_object(const volatile struct link_namespace *space)
{
	return space->base.r_map;
}

static struct link_map copy_of(const struct link_map *object)
{
	struct link_map copy;

	tkp_racy_copy(&copy, object, sizeof copy);
	return copy;
}

static const ElfW(Dyn) * dynamic_section(const struct dl_phdr_info *object)
{
	for (size_t at = 0; at < object->dlpi_phnum; at++) {
		if (object->dlpi_phdr[at].p_type == PT_DYNAMIC)
			return (const ElfW(Dyn) *)(object->dlpi_addr +
						   object->dlpi_phdr[at].p_vaddr);
	}
	return NULL;
}

/* NULL unless the object is the program. The symbol _r_debug may be a stale copy. */
static const struct link_namespace *first_namespace(const struct dl_phdr_info *object)
{
	for (const ElfW(Dyn) *entry = dynamic_section(object); entry && entry->d_tag; entry++) {
		if (entry->d_tag == DT_DEBUG)
			return (const struct link_namespace *)entry->d_un.d_ptr;
	}
	return NULL;
}

static uint64_t count_objects(const struct link_namespace *space)
{
	uint64_t count = 0;

	for (size_t at = 0; space && at < NAMESPACES_MAX; at++) {
		for (const struct link_map *map = first_object(space); map;
		     map = copy_of(map).l_next)
			count++;
		space = next_namespace(space);
	}
	return count;
}

static int visit_object(struct listing *listing, const struct dl_phdr_info *info,
			bool in_other_namespace)
{
	struct tkp_object object = { info, listing->loads, listing->unloads, in_other_namespace };

	listing->result = listing->visit(&object, listing->context);
	return listing->result;
}

static int visit_own(struct dl_phdr_info *info, size_t size, void *listing)
{
	(void)size;
	return visit_object(listing, info, false);
}

/* A library's first segment nearly always has the address 0, and holds its headers. One that is
 * laid out otherwise is left out. */
static void visit_other(struct listing *listing, const struct link_map *map)
{
	ElfW(Phdr) segments[SEGMENTS_MAX] = { 0 };
	struct dl_phdr_info info = { .dlpi_addr = map->l_addr,
				     .dlpi_name = map->l_name,
				     .dlpi_phdr = segments };
	ElfW(Ehdr) header = { 0 };

	if (tkp_safe_read(&header, map->l_addr, sizeof header) != sizeof header ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > SEGMENTS_MAX)
		return;
	info.dlpi_phnum = (ElfW(Half))(tkp_safe_read(segments, map->l_addr + header.e_phoff,
						     header.e_phnum * sizeof *segments) /
				       sizeof *segments);
	if (map->l_ld && dynamic_section(&info) == map->l_ld)
		visit_object(listing, &info, true);
}

static void visit_others(struct listing *listing, const struct link_namespace *first)
{
	const struct link_namespace *space = next_namespace(first);

	for (size_t at = 0; space && at < NAMESPACES_MAX; at++) {
		struct link_map map = { .l_next = (struct link_map *)first_object(space) };

		while (map.l_next && listing->result == 0) {
			map = copy_of(map.l_next);
			/* Every namespace lists the one dynamic linker. */
			if (map.l_addr != first->base.r_ldbase)
				visit_other(listing, &map);
		}
		space = next_namespace(space);
	}
}

/* Called for the first object, so that the whole listing is under the lock, which is recursive. */
static int list_under_lock(struct dl_phdr_info *info, size_t size, void *context)
{
	const struct link_namespace *first = first_namespace(info);
	bool has_others = first && next_namespace(first);
	struct listing *listing = context;

	(void)size;
	listing->loads = info->dlpi_adds;
	/* dlpi_subs is wrong if there are others: glibc counts the square of their objects. */
	listing->unloads = has_others ? info->dlpi_adds - count_objects(first) : info->dlpi_subs;
	dl_iterate_phdr(visit_own, listing);
	if (has_others)
		visit_others(listing, first);
	return 1;
}

int tkp_namespaces_list(tkp_object_fn *visit, void *context)
{
	struct listing listing = { .visit = visit, .context = context };

	dl_iterate_phdr(list_under_lock, &listing);
	return listing.result;
}
