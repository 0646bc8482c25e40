#include "flush/accounts.h"

static size_t slot_count(const struct tkp_accounts *accounts)
{
	return 2 * (size_t)accounts->capacity;
}

void tkp_accounts_layout(struct tkp_accounts *accounts, struct tkp_arena *arena, size_t memory)
{
	accounts->capacity = (uint32_t)(memory / 1024);
	accounts->count = 1;
	accounts->all = tkp_arena_take(arena, accounts->capacity, sizeof *accounts->all);
	accounts->slots = tkp_arena_take(arena, slot_count(accounts), sizeof *accounts->slots);
}

static uint32_t *slot_for(const struct tkp_accounts *accounts, pid_t tid)
{
	size_t at = tkp_mix((uint64_t)tid) % slot_count(accounts);

	while (accounts->slots[at] && accounts->all[accounts->slots[at]].tid != tid)
		at = (at + 1) % slot_count(accounts);
	return &accounts->slots[at];
}

struct tkp_account *tkp_account_find(const struct tkp_accounts *accounts, pid_t tid)
{
	uint32_t index = *slot_for(accounts, tid);

	return index ? &accounts->all[index] : NULL;
}

struct tkp_account *tkp_account_open(struct tkp_accounts *accounts, pid_t tid)
{
	if (accounts->count == accounts->capacity)
		return NULL;
	accounts->all[accounts->count] = (struct tkp_account){ .tid = tid };
	*slot_for(accounts, tid) = accounts->count;
	return &accounts->all[accounts->count++];
}

void tkp_account_rename(struct tkp_account *account, const char name[TKP_THREAD_NAME_SIZE])
{
	account->named = true;
	if (strncmp(account->name, name, sizeof account->name) == 0)
		return;
	tkp_text_copy(account->name, sizeof account->name, name);
	account->written.epoch = 0;
}

void tkp_accounts_sweep(struct tkp_accounts *accounts)
{
	uint32_t kept = 1;

	for (uint32_t at = 1; at < accounts->count; at++) {
		if (!accounts->all[at].dead)
			accounts->all[kept++] = accounts->all[at];
	}
	if (kept == accounts->count)
		return;
	accounts->count = kept;
	memset(accounts->slots, 0, slot_count(accounts) * sizeof *accounts->slots);
	for (uint32_t at = 1; at < kept; at++)
		*slot_for(accounts, accounts->all[at].tid) = at;
}
