/* ELF notes of a loaded object. */
#ifndef TKP_UTIL_ELF_NOTES_H
#define TKP_UTIL_ELF_NOTES_H

#include <link.h>

#include "util/util.h"

/* The payload of the first such note in the PT_NOTE segment that is mapped at `start`, or NULL. */
static inline const char *tkp_note_find(const char *start, const ElfW(Phdr) * segment,
					const char *name, uint32_t type, size_t *size)
{
	size_t alignment = segment->p_align == 8 ? 8 : 4;

	for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
		const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(start + at);
		size_t payload = at + tkp_round_up(sizeof *note + note->n_namesz, alignment);

		at = payload + tkp_round_up(note->n_descsz, alignment);
		if (payload + note->n_descsz <= segment->p_memsz && note->n_type == type &&
		    note->n_namesz == strlen(name) + 1 &&
		    memcmp(note + 1, name, note->n_namesz) == 0) {
			*size = note->n_descsz;
			return start + payload;
		}
	}
	return NULL;
}

#endif
