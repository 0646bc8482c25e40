#include "model/brief.h"

#include <math.h>

#include "model/margin.h"

/* A process is brief if it took less than this many sampling periods, as in
 * lib/aggregate/brief_process.h. */
#define BRIEF_PERIODS 4
/* A process with more runs of samples than this is not brief, however little they are worth. */
#define RUNS_MAX 1024

/* A sample of a brief process on a CPU. */
struct donor {
	uint32_t stack;
	uint32_t process;
	struct weight weight;
	double worth_ns; /* the CPU time that it stands for */
};

struct donors {
	struct donor *items;
	size_t count;
	size_t capacity;
};

/* A process that may turn out to be brief. */
struct candidate {
	uint64_t cpu_ns;
	bool is_long;
	struct donors donors;
};

/* Divides one metric of one program's held time. The donors and the held samples are both taken in
 * the order of time. */
struct division {
	uint64_t *
		ends; /* by donor: the sum of the parts up to its own; NULL if nothing is divided */
	uint64_t held;
	uint64_t given;
	size_t next; /* the current donor */
};

struct program {
	struct donors donors;
	struct division divisions[TKP_TIME_METRICS];
};

struct programs {
	ARRAY(struct program) all;
	struct map numbers; /* by path; plus one */
};

bool may_be_brief(const struct process *process, uint64_t cpu_ns)
{
	return cpu_ns / BRIEF_PERIODS < tkp_max(process->period_ns, KERNEL_TICK_NS);
}

void brief_observe(struct brief_processes *brief, const struct profile *profile,
		   const struct sample *sample)
{
	uint32_t number = profile->threads.items[sample->thread].process;
	const struct process *process = &profile->processes.items[number];
	struct candidate *candidate = &ARRAY_AT(&brief->candidates, number);

	if (candidate->is_long)
		return;
	candidate->cpu_ns += sample->weight.values[TKP_METRIC_CPU];
	if (!may_be_brief(process, candidate->cpu_ns) || candidate->donors.count == RUNS_MAX) {
		free(candidate->donors.items);
		*candidate = (struct candidate){ .is_long = true };
		return;
	}
	/* Held time was spent on a CPU or waiting for one, so blocked samples take none of it. */
	if (sample->weight.samples > 0 && sample->weight.values[TKP_METRIC_CPU] > 0 &&
	    stack_cause(profile, sample->stack) == STACK_IS_KNOWN)
		ARRAY_PUSH(&candidate->donors) =
			(struct donor){ sample->stack, number, sample->weight, 0 };
}

void brief_hold(struct brief_processes *brief, const struct sample *sample)
{
	ARRAY_PUSH(&brief->held) = *sample;
}

/* A process's samples stand for a period each on average. One that came late stands for more than
 * the others, which their values show. */
static void add_donors(struct program *program, const struct donors *donors,
		       const struct process *process)
{
	double samples = 0;
	double cpu_ns = 0;

	for (size_t at = 0; at < donors->count; at++) {
		samples += (double)donors->items[at].weight.samples;
		cpu_ns += (double)donors->items[at].weight.values[TKP_METRIC_CPU];
	}
	for (size_t at = 0; at < donors->count; at++) {
		struct donor donor = donors->items[at];

		donor.worth_ns = samples * (double)tkp_max(cpu_resolution_ns(process), 1) *
				 (double)donor.weight.values[TKP_METRIC_CPU] / cpu_ns;
		ARRAY_PUSH(&program->donors) = donor;
	}
}

/* What a donor lacks of its share of all the time, at `rate` for each unit of worth. */
static double shortfall(const struct donor *donor, enum tkp_metric metric, double rate)
{
	return fmax(donor->worth_ns * rate - (double)donor->weight.values[metric], 0);
}

static void plan_division(struct program *program, enum tkp_metric metric)
{
	struct division *division = &program->divisions[metric];
	const struct donor *donors = program->donors.items;
	size_t count = program->donors.count;
	double total = (double)division->held;
	double worth_ns = 0;
	double lacking = 0;
	double passed = 0;

	if (division->held == 0 || count == 0)
		return;
	for (size_t at = 0; at < count; at++) {
		total += (double)donors[at].weight.values[metric];
		worth_ns += donors[at].worth_ns;
	}
	for (size_t at = 0; at < count; at++)
		lacking += shortfall(&donors[at], metric, total / worth_ns);
	division->ends = allocate(count, sizeof *division->ends);
	for (size_t at = 0; at + 1 < count && lacking > 0; at++) {
		double end;

		passed += shortfall(&donors[at], metric, total / worth_ns);
		end = round((double)division->held * passed / lacking);
		division->ends[at] = end < (double)division->held ? (uint64_t)end : division->held;
	}
	division->ends[count - 1] = division->held;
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
		const struct process *process = &profile->processes.items[at];

		/* Processes whose program is not named are not known to be alike. */
		if (*string_text(process->program))
			add_donors(program_of(programs, process),
				   &brief->candidates.items[at].donors, process);
	}
	for (size_t at = 0; at < programs->all.count; at++) {
		for (enum tkp_metric metric = 0; metric < TKP_TIME_METRICS; metric++)
			plan_division(&programs->all.items[at], metric);
	}
}

static double growth_of_square(const struct profile *profile, const struct donor *donor,
			       enum tkp_metric metric, uint64_t added)
{
	const struct process *process = &profile->processes.items[donor->process];
	struct weight before = donor->weight;
	struct weight after = donor->weight;

	after.values[metric] += added;
	set_squares(&before, process);
	set_squares(&after, process);
	return after.squares[metric] - before.squares[metric];
}

/* Takes up to `wanted` from the current donor's part, and sets the stack and weight of `part`. */
static void take_part(struct program *program, const struct profile *profile,
		      enum tkp_metric metric, uint64_t wanted, struct sample *part)
{
	struct division *division = &program->divisions[metric];
	const struct donor *donor;
	uint64_t whole;

	while (division->ends[division->next] == division->given)
		division->next++;
	donor = &program->donors.items[division->next];
	whole = division->ends[division->next] -
		(division->next ? division->ends[division->next - 1] : 0);
	part->stack = donor->stack;
	part->weight.values[metric] =
		tkp_min(wanted, division->ends[division->next] - division->given);
	division->given += part->weight.values[metric];
	/* The parts are no new evidence: they only make the donor weigh more. */
	part->weight.squares[metric] = growth_of_square(profile, donor, metric, whole) *
				       (double)part->weight.values[metric] / (double)whole;
}

static void divide_sample(struct program *program, const struct profile *profile,
			  struct sample rest, sample_visitor *visit, void *context)
{
	for (enum tkp_metric metric = 0; metric < TKP_TIME_METRICS; metric++) {
		struct division *division = &program->divisions[metric];
		uint64_t *value = &rest.weight.values[metric];

		while (*value > 0 && division->ends && division->given < division->held) {
			struct sample part = rest;

			part.weight = (struct weight){ 0 };
			take_part(program, profile, metric, *value, &part);
			*value -= part.weight.values[metric];
			if (metric == TKP_METRIC_WALL)
				part.time_ns = tkp_sat_sub(rest.time_ns, *value);
			visit(context, &part);
		}
	}
	if (weight_has_value(&rest.weight))
		visit(context, &rest);
}

bool brief_finish(struct brief_processes *brief, const struct profile *profile,
		  sample_visitor *visit, void *context)
{
	struct programs programs = { 0 };
	bool has_divided = false;

	for (size_t at = 0; at < brief->held.count; at++) {
		const struct sample *sample = &brief->held.items[at];
		struct program *program = program_of(&programs, sample_process(profile, sample));

		for (int metric = 0; metric < TKP_TIME_METRICS; metric++)
			program->divisions[metric].held += sample->weight.values[metric];
	}
	if (brief->held.count > 0)
		find_donors(&programs, brief, profile);
	for (size_t at = 0; at < brief->held.count; at++) {
		const struct sample *sample = &brief->held.items[at];

		divide_sample(program_of(&programs, sample_process(profile, sample)), profile,
			      *sample, visit, context);
	}
	for (size_t at = 0; at < programs.all.count; at++) {
		for (int metric = 0; metric < TKP_TIME_METRICS; metric++) {
			has_divided |= programs.all.items[at].divisions[metric].given > 0;
			free(programs.all.items[at].divisions[metric].ends);
		}
		free(programs.all.items[at].donors.items);
	}
	free(programs.all.items);
	map_free(&programs.numbers);
	for (size_t at = 0; at < brief->candidates.count; at++)
		free(brief->candidates.items[at].donors.items);
	free(brief->candidates.items);
	free(brief->held.items);
	*brief = (struct brief_processes){ 0 };
	return has_divided;
}
