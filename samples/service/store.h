/* SQLite, as a Lua function: sql(statement, parameters...) returns a list of rows. */
#ifndef SAMPLE_STORE_H
#define SAMPLE_STORE_H

#include <lua.h>
#include <sqlite3.h>

/* Says why, and returns NULL, on failure. */
sqlite3 *store_open(const char *path);
void store_expose(lua_State *lua, sqlite3 *database);

#endif
