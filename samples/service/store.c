#include "store.h"

#include <stdio.h>

#include <lauxlib.h>
#include <tickprof.h>

sqlite3 *store_open(const char *path)
{
	sqlite3 *database = NULL;

	if (sqlite3_open(path, &database) == SQLITE_OK &&
	    sqlite3_busy_timeout(database, 5000) == SQLITE_OK &&
	    sqlite3_exec(database, "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF", NULL, NULL,
			 NULL) == SQLITE_OK)
		return database;
	fprintf(stderr, "%s: %s\n", path, sqlite3_errmsg(database));
	sqlite3_close(database);
	return NULL;
}

static sqlite3_stmt *sql_prepare(lua_State *lua, sqlite3 *database)
{
	TICKPROF_FUNCTION();
	sqlite3_stmt *statement = NULL;

	sqlite3_prepare_v2(database, luaL_checkstring(lua, 1), -1, &statement, NULL);
	for (int at = 2; statement && at <= lua_gettop(lua); at++)
		sqlite3_bind_text(statement, at - 1, lua_tostring(lua, at), -1, SQLITE_STATIC);
	return statement;
}

static int sql_step(sqlite3_stmt *statement)
{
	TICKPROF_FUNCTION();

	return sqlite3_step(statement);
}

static void push_row(lua_State *lua, sqlite3_stmt *statement)
{
	lua_newtable(lua);
	for (int column = 0; column < sqlite3_column_count(statement); column++) {
		lua_pushstring(lua, (const char *)sqlite3_column_text(statement, column));
		lua_setfield(lua, -2, sqlite3_column_name(statement, column));
	}
}

static int sql(lua_State *lua)
{
	sqlite3 *database = lua_touserdata(lua, lua_upvalueindex(1));
	sqlite3_stmt *statement = sql_prepare(lua, database);
	int status = SQLITE_ERROR;

	lua_newtable(lua);
	for (int row = 1; statement && (status = sql_step(statement)) == SQLITE_ROW; row++) {
		push_row(lua, statement);
		lua_rawseti(lua, -2, row);
	}
	sqlite3_finalize(statement);
	return status == SQLITE_DONE ? 1 : luaL_error(lua, "sql: %s", sqlite3_errmsg(database));
}

void store_expose(lua_State *lua, sqlite3 *database)
{
	lua_pushlightuserdata(lua, database);
	lua_pushcclosure(lua, sql, 1);
	lua_setglobal(lua, "sql");
}
