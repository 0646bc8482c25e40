#include "session/copies.h"

#include <link.h>
#include <stdatomic.h>

#include "base/util.h"

#define NOTE_NAME "tickprof"
#define NOTE_TYPE 1

/* Nonzero while this copy samples. Other copies, of any version, read it; sequentially consistent,
 * so that of two that claim at once at least one sees the other. */
__attribute__((used)) atomic_int tkp_copy_claimed;

/* The note's payload is the distance from itself to that word. */
__asm__(".pushsection .note.tickprof, \"a\", %note\n"
	".balign 4\n"
	".long 9, 4, 1\n"
	".asciz \"" NOTE_NAME "\"\n"
	".balign 4\n"
	".long tkp_copy_claimed - .\n"
	".popsection");

static bool notes_show_rival(const char *at, const char *end, size_t alignment)
{
	while (at + sizeof(ElfW(Nhdr)) <= end) {
		const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
		const char *payload = at + tkp_round_up(sizeof *note + note->n_namesz, alignment);

		at = payload + tkp_round_up(note->n_descsz, alignment);
		if (at <= end && note->n_type == NOTE_TYPE && note->n_namesz == sizeof NOTE_NAME &&
		    note->n_descsz == sizeof(int32_t) &&
		    memcmp(note + 1, NOTE_NAME, sizeof NOTE_NAME) == 0) {
			atomic_int *word = (atomic_int *)(payload + *(const int32_t *)payload);

			if (word != &tkp_copy_claimed && atomic_load(word))
				return true;
		}
	}
	return false;
}

static int object_has_rival(struct dl_phdr_info *object, size_t size, void *context)
{
	(void)size;
	(void)context;
	for (size_t index = 0; index < object->dlpi_phnum; index++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
		const char *start = (const char *)(object->dlpi_addr + segment->p_vaddr);

		if (segment->p_type == PT_NOTE && notes_show_rival(start, start + segment->p_memsz,
								   segment->p_align == 8 ? 8 : 4))
			return 1;
	}
	return 0;
}

bool tkp_copy_claim(void)
{
	atomic_store(&tkp_copy_claimed, 1);
	if (!dl_iterate_phdr(object_has_rival, NULL))
		return true;
	tkp_copy_release();
	return false;
}

void tkp_copy_release(void)
{
	atomic_store(&tkp_copy_claimed, 0);
}
