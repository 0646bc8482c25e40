#include "lua_frames.h"

#include <stdint.h>
#include <stdio.h>

#include <tickprof.h>

#define CACHE_SIZE 251
#define CALLS_MAX 256

/* Finding a function's name is slow, so IDs are remembered by where it was defined. */
struct known_function {
	const void *origin;
	int line;
	tickprof_method_id id;
};

static __thread struct known_function cache[CACHE_SIZE];

/* An error unwinds Lua calls without their return hooks, so each call's depth is kept under Lua's
 * own record of the call. */
static __thread struct {
	const void *call;
	unsigned depth;
} calls[CALLS_MAX];
static __thread unsigned call_count;

/* Among native frames, Lua's stand below the function that entered the interpreter. */
static __thread const void *entry;

static tickprof_method_id identify(lua_State *lua, lua_Debug *call)
{
	struct known_function *known;
	const void *origin;
	char name[LUA_IDSIZE + 32];

	lua_getinfo(lua, "Sf", call);
	origin = lua_iscfunction(lua, -1) ? lua_topointer(lua, -1) : call->source;
	lua_pop(lua, 1);
	known = &cache[((uintptr_t)origin + (unsigned)call->linedefined) % CACHE_SIZE];
	if (known->origin == origin && known->line == call->linedefined)
		return known->id;
	lua_getinfo(lua, "n", call);
	if (call->name)
		snprintf(name, sizeof name, "lua:%s", call->name);
	else
		snprintf(name, sizeof name, "lua:%s:%d", call->short_src, call->linedefined);
	*known = (struct known_function){
		origin, call->linedefined,
		tickprof_method_register(name, call->short_src,
					 call->linedefined > 0 ? (unsigned)call->linedefined : 0)
	};
	return known->id;
}

static void close_call(const lua_Debug *call)
{
	for (unsigned at = call_count; at-- > 0;) {
		if (calls[at].call == call->i_ci) {
			call_count = at;
			tickprof_pop_to(calls[at].depth);
			return;
		}
	}
}

static void on_call_or_return(lua_State *lua, lua_Debug *call)
{
	/* A tail call takes the place of its caller. */
	if (call->event != LUA_HOOKCALL)
		close_call(call);
	if (call->event == LUA_HOOKRET || call_count == CALLS_MAX)
		return;
	calls[call_count].call = call->i_ci;
	calls[call_count++].depth = tickprof_depth();
	tickprof_push_at(identify(lua, call), entry);
}

int lua_frames_pcall(lua_State *lua, int arguments, int results)
{
	unsigned depth = tickprof_depth();
	unsigned outer_calls = call_count;
	const void *outer_entry = entry;
	int status;

	entry = &status;
	lua_sethook(lua, on_call_or_return, LUA_MASKCALL | LUA_MASKRET, 0);
	status = lua_pcall(lua, arguments, results, 0);
	entry = outer_entry;
	call_count = outer_calls;
	tickprof_pop_to(depth);
	return status;
}
