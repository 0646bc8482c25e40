/* A note is numbers and texts in the format's encoding, with each byte as two hexadecimal digits.
 */
#include "tprof/brief_note.h"

#define PREFIX_SIZE (sizeof TKP_BRIEF_PREFIX - 1)
#define BYTES_MAX ((TKP_BRIEF_LINE_MAX - PREFIX_SIZE - 1) / 2)

_Static_assert(PREFIX_SIZE + sizeof(struct tkp_brief_note) +
			       (TKP_BRIEF_FIELDS + 7) * TKP_NUMBER_MAX <
		       TKP_BRIEF_LINE_MAX,
	       "the bytes of any note fit in the line");

static const char digits[] = "0123456789abcdef";

uint64_t tkp_brief_digest(const struct tkp_settings *settings)
{
	uint64_t digest = tkp_hash(0, settings->out, strlen(settings->out) + 1);

	for (const char *key = settings->labels; *key;) {
		const char *end = strchr(strchr(key, '\0') + 1, '\0') + 1;

		digest = tkp_hash(digest, key, (size_t)(end - key));
		key = end;
	}
	return digest;
}

size_t tkp_brief_encode(const struct tkp_process *process, const uint64_t fields[TKP_BRIEF_FIELDS],
			char line[static TKP_BRIEF_LINE_MAX])
{
	char *body = stpcpy(line, TKP_BRIEF_PREFIX);
	struct tkp_output out = { .bytes = (uint8_t *)body,
				  .capacity = TKP_BRIEF_LINE_MAX - PREFIX_SIZE };

	tkp_put_number(&out, (uint64_t)process->pid);
	tkp_put_number(&out, (uint64_t)process->parent);
	tkp_put_number(&out, process->start_ns);
	tkp_put_number(&out, process->max_depth);
	tkp_put_text(&out, process->service);
	tkp_put_text(&out, process->host);
	tkp_put_text(&out, process->program);
	for (int field = 0; field < TKP_BRIEF_FIELDS; field++)
		tkp_put_number(&out, fields[field]);
	if (out.size > BYTES_MAX)
		return 0;
	/* From the end, since the digits take the bytes' place. */
	for (size_t at = out.size; at-- > 0;) {
		uint8_t byte = out.bytes[at];

		body[2 * at] = digits[byte >> 4];
		body[2 * at + 1] = digits[byte & 0xf];
	}
	body[2 * out.size] = '\n';
	return PREFIX_SIZE + 2 * out.size + 1;
}

static void get_text(struct tkp_input *in, char *text, size_t size)
{
	struct tkp_input span = tkp_get_span(in);
	size_t length = tkp_min((size_t)(span.end - span.at), size - 1);

	memcpy(text, span.at, length);
	text[length] = '\0';
}

bool tkp_brief_decode(const char *line, struct tkp_brief_note *note)
{
	struct tkp_process *process = &note->process;
	uint8_t bytes[BYTES_MAX];
	struct tkp_input in;
	size_t size;

	if (strncmp(line, TKP_BRIEF_PREFIX, PREFIX_SIZE) != 0)
		return false;
	line += PREFIX_SIZE;
	size = strspn(line, digits) / 2;
	if (size > BYTES_MAX || line[2 * size])
		return false;
	for (size_t at = 0; at < size; at++)
		bytes[at] = (uint8_t)((strchr(digits, line[2 * at]) - digits) << 4 |
				      (strchr(digits, line[2 * at + 1]) - digits));
	in = (struct tkp_input){ bytes, bytes + size, false };
	process->pid = (pid_t)(tkp_get_number(&in) & INT32_MAX);
	process->parent = (pid_t)(tkp_get_number(&in) & INT32_MAX);
	process->start_ns = tkp_get_number(&in);
	process->max_depth = (uint32_t)tkp_get_number(&in);
	get_text(&in, note->service, sizeof note->service);
	get_text(&in, process->host, sizeof process->host);
	get_text(&in, process->program, sizeof process->program);
	process->service = note->service;
	process->labels = "";
	for (int field = 0; field < TKP_BRIEF_FIELDS; field++)
		note->fields[field] = tkp_get_number(&in);
	return !in.bad && !tkp_input_more(&in);
}
