#include "model/annotation.h"

#define CANDIDATES_SHOWN 5

/* How well a name fits what the user typed. */
enum fit {
	FIT_NONE,
	FIT_IN_ARGUMENTS,
	FIT_PART,
	FIT_UNQUALIFIED,
	FIT_WHOLE,
};

/* Without template arguments, and without a compiler's suffix such as ".part.0". */
static string_id stem_of(const char *name)
{
	char *stem = format_text("%s", name);
	char *end = stem;
	int depth = 0;
	string_id id;

	for (const char *at = name; *at && !(*at == '.' && !depth && !strstr(at, "+0x")); at++) {
		depth += *at == '<' && end > stem && strchr(at, '>');
		if (depth == 0)
			*end++ = *at;
		depth -= depth > 0 && *at == '>';
	}
	*end = '\0';
	id = string_from(stem);
	free(stem);
	return id;
}

static enum fit fit_of(const char *name, const char *word)
{
	const char *stem;
	size_t before;

	if (!strstr(name, word))
		return FIT_NONE;
	if (strcmp(name, word) == 0)
		return FIT_WHOLE;
	stem = string_text(stem_of(name));
	before = tkp_sat_sub(strlen(stem), strlen(word));
	if (strcmp(stem + before, word) == 0 && (before == 0 || stem[before - 1] == ':'))
		return FIT_UNQUALIFIED;
	return strstr(stem, word) ? FIT_PART : FIT_IN_ARGUMENTS;
}

static bool refuse_ambiguous(const struct annotation *annotation, const char *word,
			     struct error *error)
{
	char *list = NULL;

	for (size_t at = 0; at < tkp_min(annotation->names.count, CANDIDATES_SHOWN); at++)
		extend_text(&list, ", ", string_text(annotation->names.items[at]));
	set_error(error, "\"%s\" could be %s%s; give the whole name", word, list,
		  annotation->names.count > CANDIDATES_SHOWN ? " or more" : "");
	free(list);
	return false;
}

/* Frames are numbered as they are read, so some belong only to samples that were filtered out. */
static bool find_names(struct annotation *annotation, const struct profile *profile,
		       const char *word, struct error *error)
{
	enum fit best = FIT_IN_ARGUMENTS;
	struct map seen = { 0 };

	for (uint32_t at = 1; at < profile->stacks.nodes.count; at++) {
		string_id name = stack_frame(profile, at)->name;
		enum fit fit = weight_has_value(tree_total(&profile->stacks, at)) &&
					       !(*map_at(&seen, name))++
				       ? fit_of(string_text(name), word)
				       : FIT_NONE;

		if (fit > best)
			annotation->names.count = 0;
		if (fit >= best) {
			best = fit;
			ARRAY_PUSH(&annotation->names) = name;
		}
	}
	map_free(&seen);
	if (annotation->names.count == 0) {
		set_error(error, "no function in the profile has \"%s\" in its name", word);
		return false;
	}
	for (size_t at = 1; at < annotation->names.count; at++) {
		if (stem_of(string_text(annotation->names.items[at])) !=
		    stem_of(string_text(annotation->names.items[0])))
			return refuse_ambiguous(annotation, word, error);
	}
	return true;
}

struct tally {
	const struct profile *profile;
	struct annotation *annotation;
	struct map is_wanted; /* by name */
	int open_calls;
	struct by_site {
		struct sites *sites;
		struct interner keys;
		struct map open_calls;
	} lines, addresses;
};

static uint32_t site_number(struct by_site *by, const struct frame *frame, uint64_t high,
			    uint64_t low)
{
	uint32_t number = intern(&by->keys, (uint64_t[]){ high, low }, 2 * sizeof high);

	if (number == by->sites->count)
		ARRAY_PUSH(by->sites) = (struct site){ .frame = *frame };
	return number;
}

static void cross_site(struct by_site *by, uint32_t number, const struct tree *stacks,
		       uint32_t stack, bool enters)
{
	uint32_t *open_calls = map_at(&by->open_calls, number);

	if (!enters) {
		--*open_calls;
		return;
	}
	weight_add(&by->sites->items[number].self, tree_self(stacks, stack));
	if ((*open_calls)++ == 0)
		weight_add(&by->sites->items[number].total, tree_total(stacks, stack));
}

static void cross(struct tally *tally, uint32_t stack, bool enters)
{
	const struct tree *stacks = &tally->profile->stacks;
	const struct frame *frame = stack_frame(tally->profile, stack);

	if (!*map_at(&tally->is_wanted, frame->name))
		return;
	if (enters)
		weight_add(&tally->annotation->self, tree_self(stacks, stack));
	if (enters && tally->open_calls == 0)
		weight_add(&tally->annotation->total, tree_total(stacks, stack));
	tally->open_calls += enters ? 1 : -1;
	if (!frame->module)
		return;
	cross_site(&tally->addresses,
		   site_number(&tally->addresses, frame, frame->module, frame->address), stacks,
		   stack, enters);
	if (frame->line)
		cross_site(&tally->lines,
			   site_number(&tally->lines, frame, frame->file, frame->line), stacks,
			   stack, enters);
}

static bool enter(void *tally, uint32_t stack, size_t depth)
{
	(void)depth;
	cross(tally, stack, true);
	return true;
}

static void leave(void *tally, uint32_t stack)
{
	cross(tally, stack, false);
}

static int in_source_order(const void *left, const void *right)
{
	const struct frame *a = &((const struct site *)left)->frame;
	const struct frame *b = &((const struct site *)right)->frame;

	return a->file != b->file ? strcmp(string_text(a->file), string_text(b->file))
				  : compare_descending(b->line, a->line);
}

static void by_site_free(struct by_site *by)
{
	interner_free(&by->keys);
	map_free(&by->open_calls);
}

bool annotate(struct annotation *annotation, const struct profile *profile, const char *word,
	      struct error *error)
{
	struct tally tally = { profile, annotation, .lines.sites = &annotation->lines,
			       .addresses.sites = &annotation->addresses };

	if (!find_names(annotation, profile, word, error))
		return false;
	for (size_t at = 0; at < annotation->names.count; at++)
		*map_at(&tally.is_wanted, annotation->names.items[at]) = 1;
	tree_walk(&profile->stacks, &(struct tree_visitor){ enter, leave, &tally });
	ARRAY_SORT(&annotation->lines, in_source_order);
	map_free(&tally.is_wanted);
	by_site_free(&tally.lines);
	by_site_free(&tally.addresses);
	if (annotation->addresses.count == 0)
		set_error(
			error,
			"%s is no native function, so no sample says where in it the time went; record with TICKPROF_NATIVE=1",
			string_text(annotation->names.items[0]));
	return annotation->addresses.count > 0;
}

void annotation_free(struct annotation *annotation)
{
	free(annotation->names.items);
	free(annotation->lines.items);
	free(annotation->addresses.items);
}
