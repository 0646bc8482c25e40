"""report --leaks, on heaps whose growth is known."""

import heapq
import itertools
import math
import random
import re

import pytest
from heap_profiles import KIB, MIB
from tprof import HeapWriter

FOREVER = math.inf


class Program:
    """Draws samples of its allocations as the library would. Times are in milliseconds."""

    def __init__(self, length, seed=1):
        self.length, self.chance, self.allocations = length, random.Random(seed), []

    def allocate(self, stack, mib_a_second, start=0, end=None, freed=lambda now: FOREVER):
        now, end = start, end or self.length
        while (now := now + self.chance.expovariate(2 * mib_a_second / 1000)) < end:
            self.allocations.append((int(now), stack, 2 * KIB, freed(int(now))))
        return self

    def save(self, bench):
        writer, order = HeapWriter(), itertools.count()
        events = [(now, next(order), rest) for now, *rest in self.allocations]
        events += [(now, next(order), None) for now in range(250, self.length, 250)]
        heapq.heapify(events)
        while events and events[0][0] < self.length:
            writer.now_ms, _, what = heapq.heappop(events)
            if what is None:
                writer.flush()
            elif isinstance(what, list):
                stack, size, freed = what
                block = writer.alloc(stack, size, thread=(self.chance.randrange(1, 5), "worker"))
                heapq.heappush(events, (freed, next(order), block))
            else:
                writer.free(what)
        writer.now_ms = self.length
        writer.save(bench.out / "a.tprof")
        return bench


def leaks(bench, *words):
    """The line on each stack's growth, by its innermost function, in the order shown."""
    text = bench.tool("report", "--leaks", "--limit=0", *words).stdout
    return {name: line for line, name in re.findall(r"(.*: grew by .*)\n +\S+  (\S+)\n", text)}


def add_innocents(program, name=""):
    length, chance = program.length, program.chance
    program.allocate(f"main;cache{name}", 100, end=length // 10)
    program.allocate(f"main;late_cache{name}", 200, length // 2, length // 2 + 20)
    program.allocate(f"main;temporary{name}", 100, freed=lambda now: now + 1)
    program.allocate(f"main;batch{name}", 20, freed=lambda now: now - now % 700 + 700)
    program.allocate(
        f"main;evicting{name}", 40, freed=lambda now: now + int(chance.expovariate(15 / length))
    )


def test_a_leak_is_listed_with_its_rate_and_stack_and_nothing_else_is(bench):
    program = Program(10_000).allocate("main;handle;remember", 10)
    add_innocents(program)
    found = leaks(program.save(bench))
    assert list(found) == ["remember"]
    rate, margin = re.match(r"([\d.]+) MiB ± ([\d.]+) MiB a second", found["remember"]).groups()
    assert abs(float(rate) - 10) < float(margin) < 2
    text = bench.tool("report", "--leaks").stdout
    assert re.search(r"remember\n +shop.c:\d+  handle\n +shop.c:\d+  main\n", text)
    assert "Not listed" in text


def test_most_leaks_of_eight_samples_are_found_and_few_innocents(bench):
    program = Program(3000)
    for number in range(200):
        program.allocate(f"main;leak_{number}", 1.4)
    for number in range(20):
        add_innocents(program, f"_{number}")
    found = leaks(program.save(bench))
    true = sum(name.startswith("leak") for name in found)
    assert true >= 190 and len(found) - true <= 2


def test_a_runaway_in_the_last_half_second_heads_the_list(bench):
    program = Program(60_000).allocate("main;slow", 1).allocate("main;runaway", 2000, start=59_500)
    program.allocate("main;runaway", 1000, end=200)
    found = leaks(program.save(bench))
    assert list(found) == ["runaway", "slow"]
    assert re.match(r"(1.[89]|2.[01])\d* GiB .* in the last (49\d|500) ms", found["runaway"])


def test_one_stack_may_fill_a_cache_and_also_leak(bench):
    program = Program(20_000).allocate("main;insert", 500, end=1000).allocate("main;insert", 2)
    assert re.match(r"[12].\d+ MiB ± ", leaks(program.save(bench))["insert"])


@pytest.mark.parametrize("overlap", [-1, 5])
def test_a_buffer_that_doubles_is_growth(bench, overlap):
    """A vector frees its old block after it has the new one, and realloc before."""
    program = Program(1000)
    program.allocations = [
        (2 << power, "main;append", 8 * MIB << power, (4 << power) + overlap) for power in range(9)
    ]
    assert list(leaks(program.save(bench))) == ["append"]


def test_growth_that_is_freed_at_exit_is_listed_as_such(bench):
    program = Program(5000).allocate("main;list", 10, end=4900, freed=lambda now: 4950 + now % 40)
    assert "freed at the end" in leaks(program.save(bench))["list"]


def test_filters_and_ranges_apply(bench):
    program = Program(10_000).allocate("main;early", 20, end=4000).allocate("main;always", 10)
    assert list(leaks(program.save(bench))) == ["always"]
    assert list(leaks(bench, "--until=+4s")) == ["early", "always"]
    assert list(leaks(bench, "--until=+4s", "--ignore=early")) == ["always"]
    assert re.search(r"grew by [12]\d.?\d* MiB over 2.00 s", leaks(bench, "--since=+8s")["always"])


def test_it_says_when_nothing_grew(bench):
    program = Program(5000)
    add_innocents(program)
    assert "No stack's live bytes grew" in program.save(bench).tool("report", "--leaks").stdout
