/* A depth-first search of the branches. Each path tracks the stack pointer and the frame pointer as
 * offsets from the stack pointer at the start, and steps over calls. */
#include "unwind/code_scan.h"

#include "unwind/x86_decode.h"

#define INSTRUCTIONS_MAX 8192
#define PATHS_MAX 32
#define TARGET_SLOTS 256
#define WINDOW_SIZE 512
#define FRAME_SIZE_MAX (1 << 20)
#define WORD 8

/* Values that are no offsets. */
#define UNKNOWN INT32_MIN
#define UNCHANGED (INT32_MIN + 1) /* the frame pointer as it was at the start */

struct path {
	uint64_t pc;
	int32_t sp;
	int32_t fp;
	int32_t fp_stored_at; /* where this path put the unchanged frame pointer */
	int32_t fp_loaded_from;
	int32_t sp_at_call; /* the highest */
};

enum outcome {
	GOES_ON,
	DEAD_END,
	FOUND
};

struct scan {
	const struct tkp_image *code;
	bool is_one_function;
	struct tkp_frame_layout layout;
	unsigned pending_count;
	struct path pending[PATHS_MAX];
	uint32_t targets[TARGET_SLOTS]; /* the low halves of those that were taken */
	uint64_t window_start;
	size_t window_size;
	uint8_t window[WINDOW_SIZE + TKP_X86_BYTES];
};

static bool is_offset(int32_t value)
{
	return value > UNCHANGED;
}

static int32_t plus(int32_t offset, int64_t amount)
{
	int64_t sum = offset + amount;

	return is_offset(offset) && sum > -FRAME_SIZE_MAX && sum < FRAME_SIZE_MAX ? (int32_t)sum
										  : UNKNOWN;
}

static bool fetch(struct scan *scan, uint64_t pc, struct tkp_x86_instruction *instruction)
{
	uint64_t at = pc - scan->window_start;

	if (at >= scan->window_size || at + TKP_X86_BYTES > WINDOW_SIZE) {
		scan->window_start = pc;
		scan->window_size = tkp_image_read(scan->code, scan->window, pc, WINDOW_SIZE);
		at = 0;
	}
	/* Zeros decode as an addition, but are padding. */
	return tkp_x86_decode(scan->window + at, instruction) &&
	       at + instruction->length <= scan->window_size &&
	       (scan->window[at] || scan->window[at + 1]);
}

static bool is_new_target(struct scan *scan, uint64_t target)
{
	uint32_t *slot = &scan->targets[tkp_mix(target) % TARGET_SLOTS];
	bool is_new = *slot != (uint32_t)target;

	*slot = (uint32_t)target;
	return is_new;
}

/* When there is no room, the latest path makes way. */
static void add_path(struct scan *scan, const struct path *from, uint64_t target)
{
	if (!is_new_target(scan, target))
		return;
	scan->pending_count += scan->pending_count < PATHS_MAX;
	scan->pending[scan->pending_count - 1] = *from;
	scan->pending[scan->pending_count - 1].pc = target;
}

/* Takes the return address to be at the path's stack pointer. A function that calls has a frame, so
 * a path without one has run past a call that never returns, into the next function. */
static bool propose(struct scan *scan, const struct path *path, enum tkp_layout_kind kind)
{
	bool has_saved_fp = is_offset(path->fp_loaded_from);

	if (path->sp < 0 || path->sp <= path->sp_at_call ||
	    (!has_saved_fp && path->fp != UNCHANGED) ||
	    (kind == TKP_LAYOUT_LIKELY && scan->layout.kind != TKP_LAYOUT_UNKNOWN))
		return false;
	scan->layout =
		(struct tkp_frame_layout){ (uint8_t)kind, has_saved_fp,
					   has_saved_fp ? path->fp_loaded_from : 0, path->sp };
	return true;
}

static void store_fp(struct path *path, int32_t slot)
{
	if (path->fp == UNCHANGED && path->fp_stored_at == UNKNOWN)
		path->fp_stored_at = slot;
}

static void load_fp(struct path *path, int32_t slot)
{
	bool is_own = is_offset(slot) && slot == path->fp_stored_at;

	path->fp = is_own ? UNCHANGED : UNKNOWN;
	path->fp_loaded_from = is_own ? UNKNOWN : slot;
}

static void pop(struct path *path, unsigned reg)
{
	if (reg == TKP_X86_RBP)
		load_fp(path, path->sp);
	path->sp = reg == TKP_X86_RSP ? UNKNOWN : plus(path->sp, WORD);
}

static void call(struct path *path)
{
	if (path->sp > path->sp_at_call)
		path->sp_at_call = path->sp;
}

/* For a prologue, in case the function's return is out of reach. */
static void set_up_frame(struct scan *scan, struct path *path, int32_t fp)
{
	struct path leaving = *path;

	leaving.sp = fp;
	pop(&leaving, TKP_X86_RBP);
	if (path->sp_at_call == UNKNOWN)
		propose(scan, &leaving, TKP_LAYOUT_LIKELY);
	path->fp = fp;
	path->fp_loaded_from = UNKNOWN;
}

static enum outcome found_frame_pointer(struct scan *scan)
{
	scan->layout = (struct tkp_frame_layout){ .kind = TKP_LAYOUT_FRAME_POINTER };
	return FOUND;
}

/* Sets a register to another plus an amount. */
static enum outcome assign(struct scan *scan, struct path *path, unsigned to, unsigned from,
			   int64_t amount)
{
	int32_t value = from == TKP_X86_RSP ? path->sp : from == TKP_X86_RBP ? path->fp : UNKNOWN;

	if (to == TKP_X86_RSP && value == UNCHANGED)
		return found_frame_pointer(scan);
	if (to == TKP_X86_RSP)
		path->sp = plus(value, amount);
	else if (to == TKP_X86_RBP && from == TKP_X86_RSP)
		set_up_frame(scan, path, plus(value, amount));
	else if (to == TKP_X86_RBP)
		path->fp = plus(value, amount);
	return GOES_ON;
}

static enum outcome load(struct scan *scan, struct path *path, const struct tkp_x86_instruction *in)
{
	/* Interpreters keep their stack pointer in the frame. */
	if (in->reg == TKP_X86_RSP && in->base == TKP_X86_RBP && path->fp == UNCHANGED)
		return found_frame_pointer(scan);
	if (in->reg == TKP_X86_RBP && in->base == TKP_X86_RSP) {
		load_fp(path, plus(path->sp, in->displacement));
		return GOES_ON;
	}
	return assign(scan, path, in->reg, in->rm, 0);
}

static enum outcome compute(struct scan *scan, struct path *path,
			    const struct tkp_x86_instruction *in)
{
	enum {
		ADD = 0,
		SUBTRACT = 5,
		COMPARE = 7
	};
	bool has_immediate = in->opcode >= 0x80;
	unsigned operation = (has_immediate ? in->reg : in->opcode >> 3) & 7;
	unsigned to = !has_immediate && in->opcode & 2 ? in->reg : in->rm;

	if (operation == COMPARE)
		return GOES_ON;
	if (!has_immediate || (operation != ADD && operation != SUBTRACT))
		return assign(scan, path, to, TKP_X86_NONE, 0);
	return assign(scan, path, to, to, operation == ADD ? in->immediate : -in->immediate);
}

/* The jump is a tail call, an interpreter's dispatch, or a switch, whose cases tend to follow it.
 */
static enum outcome jump_indirectly(struct scan *scan, const struct path *path)
{
	propose(scan, path, TKP_LAYOUT_LIKELY);
	return scan->is_one_function && path->sp == 0 ? GOES_ON : DEAD_END;
}

static enum outcome execute(struct scan *scan, struct path *path,
			    const struct tkp_x86_instruction *in)
{
	uint64_t target = path->pc + (uint64_t)in->immediate;

	switch (in->opcode) {
	case 0x00 ... 0x3f: /* arithmetic, of which these forms write a whole register */
		return (in->opcode & 5) == 1 ? compute(scan, path, in) : GOES_ON;
	case 0x81:
	case 0x83:
		return compute(scan, path, in);
	case 0x50 ... 0x57: /* push */
		path->sp = plus(path->sp, -WORD);
		if (in->reg == TKP_X86_RBP)
			store_fp(path, path->sp);
		return GOES_ON;
	case 0x68:
	case 0x6a:
	case 0x9c:
		path->sp = plus(path->sp, -WORD);
		return GOES_ON;
	case 0x58 ... 0x5f:
		pop(path, in->reg);
		return GOES_ON;
	case 0x8f:
	case 0x9d:
		pop(path, in->rm);
		return GOES_ON;
	case 0x89: /* mov */
		if (in->reg == TKP_X86_RBP && in->base == TKP_X86_RSP)
			store_fp(path, plus(path->sp, in->displacement));
		return assign(scan, path, in->rm, in->reg, 0);
	case 0x8b:
		return load(scan, path, in);
	case 0x8d: /* lea */
		return assign(scan, path, in->reg, in->base, in->displacement);
	case 0xc9: /* leave */
		if (assign(scan, path, TKP_X86_RSP, TKP_X86_RBP, 0) == FOUND)
			return FOUND;
		pop(path, TKP_X86_RBP);
		return GOES_ON;
	case 0xc2: /* ret */
	case 0xc3:
		return propose(scan, path, TKP_LAYOUT_FIXED) ? FOUND : DEAD_END;
	case 0x70 ... 0x7f: /* conditional jumps */
	case 0xe0 ... 0xe3:
	case TKP_X86_0F + 0x80 ... TKP_X86_0F + 0x8f:
		add_path(scan, path, target);
		return GOES_ON;
	case 0xe9: /* jmp */
	case 0xeb:
		add_path(scan, path, target);
		return DEAD_END;
	case 0xe8: /* call */
		call(path);
		return GOES_ON;
	case 0xff: /* call, jmp or push, with ModRM */
		if ((in->reg & 7) == 2)
			call(path);
		else if ((in->reg & 7) == 6)
			path->sp = plus(path->sp, -WORD);
		return (in->reg & 7) == 4 ? jump_indirectly(scan, path) : GOES_ON;
	default:
		return GOES_ON;
	}
}

struct tkp_frame_layout tkp_code_scan(const struct tkp_image *code, uint64_t pc, bool in_call,
				      bool is_one_function, uint64_t *work)
{
	struct scan scan = { .code = code, .is_one_function = is_one_function };
	struct path path = { pc, 0, UNCHANGED, UNKNOWN, UNKNOWN, in_call ? 0 : UNKNOWN };

	for (unsigned count = 0; count < INSTRUCTIONS_MAX; count++) {
		struct tkp_x86_instruction instruction;
		enum outcome outcome = DEAD_END;

		++*work;
		if (fetch(&scan, path.pc, &instruction)) {
			path.pc += instruction.length;
			outcome = execute(&scan, &path, &instruction);
		}
		if (outcome == FOUND || (outcome == DEAD_END && scan.pending_count == 0))
			break;
		if (outcome == DEAD_END)
			path = scan.pending[--scan.pending_count];
	}
	return scan.layout;
}
