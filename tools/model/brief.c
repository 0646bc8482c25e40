#include "model/brief.h"

#include "model/margin.h"

/* A process is brief if it took less than this many sampling periods. */
#define BRIEF_PERIODS 4
/* A process with more runs of samples than this is not brief, however little they are worth. */
#define RUNS_MAX 1024

struct donor {
	uint32_t stack;
	struct weight weight;
};

struct donors {
	struct donor *items;
	size_t count;
	size_t capacity;
};

/* A process that may turn out to be brief. */
struct candidate {
	uint64_t cpu_ns;
	uint64_t wall_ns;
	bool is_long;
	struct donors donors;
};

/* Divides one metric of one program's held time. The donors and the held samples are both taken in
 * the order of time, and each donor's part is in proportion to its value. */
struct division {
	struct donors donors;
	enum tkp_metric by; /* the donors' value to go by */
	uint64_t sampled;   /* the sum of those values */
	uint64_t held;
	uint64_t given;
	size_t next;	 /* the current donor */
	uint64_t passed; /* the values of the donors before it */
};

struct program {
	struct division divisions[TKP_METRICS];
};

struct programs {
	ARRAY(struct program) all;
	struct map numbers; /* by path; plus one */
};

void brief_observe(struct brief_processes *brief, const struct profile *profile,
		   const struct sample *sample)
{
	uint32_t number = profile->threads.items[sample->thread].process;
	const struct process *process = &profile->processes.items[number];
	struct candidate *candidate = &ARRAY_AT(&brief->candidates, number);
	struct donor donor;

	if (candidate->is_long)
		return;
	candidate->cpu_ns += sample->weight.values[TKP_METRIC_CPU];
	candidate->wall_ns += sample->weight.values[TKP_METRIC_WALL];
	if (candidate->cpu_ns / BRIEF_PERIODS >= tkp_max(process->period_ns, KERNEL_TICK_NS) ||
	    candidate->donors.count == RUNS_MAX) {
		free(candidate->donors.items);
		*candidate = (struct candidate){ .is_long = true };
		return;
	}
	if (sample->weight.samples == 0 || stack_cause(profile, sample->stack) != STACK_IS_KNOWN)
		return;
	donor = (struct donor){ sample->stack, sample->weight };
	set_squares(&donor.weight, process);
	ARRAY_PUSH(&candidate->donors) = donor;
}

void brief_hold(struct brief_processes *brief, const struct sample *sample)
{
	ARRAY_PUSH(&brief->held) = *sample;
}

static void add_donors(struct division *division, const struct donors *donors, enum tkp_metric by)
{
	division->by = by;
	for (size_t at = 0; at < donors->count; at++) {
		uint64_t value = donors->items[at].weight.values[by];

		if (value == 0 || value > UINT64_MAX - division->sampled)
			continue;
		ARRAY_PUSH(&division->donors) = donors->items[at];
		division->sampled += value;
	}
}

static struct program *program_of(struct programs *programs, const struct process *process)
{
	uint32_t *number = map_at(&programs->numbers, process->program);

	if (!*number)
		*number = (uint32_t)programs->all.count + 1;
	return &ARRAY_AT(&programs->all, *number - 1);
}

static void find_donors(struct programs *programs, const struct brief_processes *brief,
			const struct profile *profile)
{
	for (size_t at = 0; at < brief->candidates.count; at++) {
		const struct candidate *candidate = &brief->candidates.items[at];
		const struct process *process = &profile->processes.items[at];
		struct division *divisions = program_of(programs, process)->divisions;

		/* Processes whose program is not named are not known to be alike. */
		if (!*string_text(process->program))
			continue;
		add_donors(&divisions[TKP_METRIC_CPU], &candidate->donors, TKP_METRIC_CPU);
		/* One that waited for long says nothing of the wall time of those that did not. */
		if (candidate->wall_ns / BRIEF_PERIODS <
		    tkp_max(process->wall_period_ns, KERNEL_TICK_NS))
			add_donors(&divisions[TKP_METRIC_WALL], &candidate->donors,
				   TKP_METRIC_WALL);
	}
	for (size_t at = 0; at < programs->all.count; at++) {
		struct division *divisions = programs->all.items[at].divisions;

		if (divisions[TKP_METRIC_WALL].sampled == 0)
			add_donors(&divisions[TKP_METRIC_WALL], &divisions[TKP_METRIC_CPU].donors,
				   TKP_METRIC_CPU);
	}
}

/* Takes up to `wanted` from the current donor's part, and sets the stack and weight of `part`. */
static void take_part(struct division *division, enum tkp_metric metric, uint64_t wanted,
		      struct sample *part)
{
	double ratio = (double)division->held / (double)division->sampled;
	const struct donor *donor;
	uint64_t value;
	uint64_t left;

	for (;; division->next++, division->passed += value) {
		donor = &division->donors.items[division->next];
		value = donor->weight.values[division->by];
		left = tkp_mul_div(division->held, division->passed + value, division->sampled) -
		       division->given;
		if (left > 0)
			break;
	}
	part->stack = donor->stack;
	part->weight.values[metric] = tkp_min(wanted, left);
	division->given += part->weight.values[metric];
	/* The donor comes to weigh 1 + ratio times as much, so its parts add up to the growth of
	 * its square. They are no new evidence. */
	part->weight.squares[metric] = (double)part->weight.values[metric] * (2 + ratio) *
				       donor->weight.squares[division->by] / (double)value;
}

static void divide_sample(struct program *program, struct sample rest, sample_visitor *visit,
			  void *context)
{
	for (enum tkp_metric metric = 0; metric < TKP_METRICS; metric++) {
		struct division *division = &program->divisions[metric];
		uint64_t *value = &rest.weight.values[metric];

		while (*value > 0 && division->sampled > 0 && division->given < division->held) {
			struct sample part = rest;

			part.weight = (struct weight){ 0 };
			take_part(division, metric, *value, &part);
			*value -= part.weight.values[metric];
			if (metric == TKP_METRIC_WALL)
				part.time_ns = tkp_sat_sub(rest.time_ns, *value);
			visit(context, &part);
		}
	}
	if (weight_has_value(&rest.weight))
		visit(context, &rest);
}

void brief_finish(struct brief_processes *brief, const struct profile *profile,
		  sample_visitor *visit, void *context)
{
	struct programs programs = { 0 };

	for (size_t at = 0; at < brief->held.count; at++) {
		const struct sample *sample = &brief->held.items[at];
		struct program *program = program_of(&programs, sample_process(profile, sample));

		for (int metric = 0; metric < TKP_METRICS; metric++)
			program->divisions[metric].held += sample->weight.values[metric];
	}
	if (brief->held.count > 0)
		find_donors(&programs, brief, profile);
	for (size_t at = 0; at < brief->held.count; at++) {
		const struct sample *sample = &brief->held.items[at];

		divide_sample(program_of(&programs, sample_process(profile, sample)), *sample,
			      visit, context);
	}
	for (size_t at = 0; at < programs.all.count; at++) {
		for (int metric = 0; metric < TKP_METRICS; metric++)
			free(programs.all.items[at].divisions[metric].donors.items);
	}
	free(programs.all.items);
	map_free(&programs.numbers);
	for (size_t at = 0; at < brief->candidates.count; at++)
		free(brief->candidates.items[at].donors.items);
	free(brief->candidates.items);
	free(brief->held.items);
	*brief = (struct brief_processes){ 0 };
}
