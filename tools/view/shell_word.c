#include "view/shell_word.h"

#include "common/containers.h"
#include "common/text.h"

void print_shell_word(FILE *out, const char *word)
{
	if (!word[strspn(word,
			 "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./-")]) {
		fprintf(out, "%s%s", *word == '-' ? "./" : "", word);
		return;
	}
	fputs(*word == '-' ? "./'" : "'", out);
	for (size_t length; *word; word += length + (word[length] != '\0')) {
		char *piece;

		length = strcspn(word, "'");
		piece = format_text("%.*s%s", (int)length, word, word[length] ? "'\\''" : "");
		print_text(out, piece);
		free(piece);
	}
	fputc('\'', out);
}
