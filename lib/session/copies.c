#include "session/copies.h"

#include <stdatomic.h>

#include "util/elf_notes.h"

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

/* Another copy's word, if the object holds one. */
static atomic_int *find_other_copy(const struct dl_phdr_info *object)
{
	for (size_t index = 0; index < object->dlpi_phnum; index++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
		const char *start = (const char *)(object->dlpi_addr + segment->p_vaddr);
		size_t size = 0;
		const char *payload =
			segment->p_type == PT_NOTE
				? tkp_note_find(start, segment, NOTE_NAME, NOTE_TYPE, &size)
				: NULL;
		atomic_int *word = size == sizeof(int32_t)
					   ? (atomic_int *)(payload + *(const int32_t *)payload)
					   : NULL;

		if (word && word != &tkp_copy_claimed)
			return word;
	}
	return NULL;
}

static int object_has_active_copy(struct dl_phdr_info *object, size_t size, void *context)
{
	atomic_int *word = find_other_copy(object);

	(void)size;
	(void)context;
	return word && atomic_load(word);
}

static int check_first_object(struct dl_phdr_info *object, size_t size, void *found)
{
	atomic_int *word = find_other_copy(object);

	(void)size;
	*(bool *)found = word && !atomic_load(word);
	return 1;
}

bool tkp_program_has_idle_copy(void)
{
	bool found = false;

	dl_iterate_phdr(check_first_object, &found);
	return found;
}

bool tkp_copy_claim(void)
{
	atomic_store(&tkp_copy_claimed, 1);
	if (!dl_iterate_phdr(object_has_active_copy, NULL))
		return true;
	tkp_copy_release();
	return false;
}

void tkp_copy_release(void)
{
	atomic_store(&tkp_copy_claimed, 0);
}
