/* Shows Lua functions as frames. Copy it into any program that embeds Lua 5.4. */
#ifndef SAMPLE_LUA_FRAMES_H
#define SAMPLE_LUA_FRAMES_H

#include <lua.h>

/* Like lua_pcall, with a frame for each function that runs. Coroutines are not followed. */
int lua_frames_pcall(lua_State *lua, int arguments, int results);

#endif
