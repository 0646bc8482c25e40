#include "aggregate/accounts.h"

static uint32_t *slot_for(const struct tkp_accounts *accounts, pid_t tid)
{
	uint32_t *slots = accounts->slots.base;
	size_t count = accounts->slots.size / sizeof *slots;
	size_t at = tkp_mix((uint64_t)tid) % count;

	while (slots[at] && accounts->all[slots[at]].tid != tid)
		at = (at + 1) % count;
	return &slots[at];
}

static void rehash(struct tkp_accounts *accounts)
{
	memset(accounts->slots.base, 0, accounts->slots.size);
	for (uint32_t at = 1; at < accounts->count; at++)
		*slot_for(accounts, accounts->all[at].tid) = at;
}

static bool reserve_one_more(struct tkp_accounts *accounts)
{
	size_t count = (size_t)accounts->count + 1;
	size_t slot_bytes = accounts->slots.size;

	if (count > accounts->capacity ||
	    !tkp_reserve(&accounts->memory, count * sizeof *accounts->all))
		return false;
	accounts->all = accounts->memory.base;
	if (!tkp_reserve(&accounts->slots, 2 * count * sizeof(uint32_t)))
		return false;
	if (accounts->slots.size != slot_bytes)
		rehash(accounts);
	return true;
}

bool tkp_accounts_init(struct tkp_accounts *accounts, size_t memory)
{
	accounts->capacity = (uint32_t)(memory / 1024);
	accounts->count = 1;
	return reserve_one_more(accounts);
}

void tkp_accounts_free(struct tkp_accounts *accounts)
{
	tkp_release(&accounts->memory);
	tkp_release(&accounts->slots);
}

struct tkp_account *tkp_account_find(const struct tkp_accounts *accounts, pid_t tid)
{
	uint32_t index = *slot_for(accounts, tid);

	return index ? &accounts->all[index] : NULL;
}

struct tkp_account *tkp_account_open(struct tkp_accounts *accounts, pid_t tid)
{
	if (!reserve_one_more(accounts))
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
	rehash(accounts);
}
