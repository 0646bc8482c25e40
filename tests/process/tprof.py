"""A second reader and writer of .tprof files, from docs/format.md alone."""

import bisect
import contextlib
import math
import struct
import zlib
from collections import Counter, defaultdict, namedtuple

MARKER = b"\x89TPROF\r\n"
HEADER = struct.Struct("<8sIIQQQQQIIIII")
PROCESS, TIMING, THREAD, FUNCTION, STACK, LABELS, SAMPLES, COUNTERS = 1, 2, 3, 4, 5, 6, 32, 33
EVENT_KIND, KERNEL_EVENTS, NOTICE, LATE_NAME, HEAP = 9, 34, 35, 10, 36
SAMPLE_REQUESTS, LATENCIES, REQUEST, LOCK = 37, 38, 39, 40
BEGIN, LIVE, ALLOC, FREE, RESIDENT = range(5)
GENERATED_KIND = 4
EPOCH_NS = 1_700_000_000 * 10**9  # 2023-11-14 22:13:20 UTC
MARKERS = (
    "[unsampled]", "[lost]", "[kernel]", "[blocked, stack not readable]", "[too brief]",
    "[starting or ending]", "[truncated]",
)

Chunk = namedtuple("Chunk", "offset size sequence first_ns last_ns definitions events")
Event = namedtuple("Event", "time_ns name tid fields")
Timing = namedtuple(
    "Timing", "period_ns median_ns method wall_period_ns budget_ppm cpu_stride wall_stride"
)
Sample = namedtuple(
    "Sample", "time_ns pid tid thread stack labels count wall_ns cpu_ns request", defaults=[0]
)
Bucket = namedtuple("Bucket", "low_ns high_ns count queued_ns")
Latencies = namedtuple("Latencies", "time_ns pid name period_ns max_ns open buckets")
Request = namedtuple(
    "Request", "time_ns pid number is_open name id labels tid begin_ns duration_ns queued_ns"
)
HeapEntry = namedtuple(
    "HeapEntry",
    "kind time_ns bytes pid tid thread stack labels samples count bytes_deviation count_deviation"
    " request",
    defaults=[None] * 9,
)
LockEntry = namedtuple(
    "LockEntry",
    "kind time_ns tid thread stack labels request lock module address ns deviation count",
)
Block = namedtuple("Block", "ids bytes samples count bytes_deviation count_deviation")


class Generated(str):
    """The name of a function of generated code."""


class Fields:
    def __init__(self, data):
        self.data, self.at = data, 0

    def more(self):
        return self.at < len(self.data)

    def take(self, size):
        self.at += size
        assert self.at <= len(self.data)
        return self.data[self.at - size : self.at]

    def number(self):
        value = shift = 0
        while (byte := self.take(1)[0]) & 0x80:
            value |= (byte & 0x7F) << shift
            shift += 7
        return value | byte << shift

    def text(self):
        return self.take(self.number()).decode(errors="replace")

    def pairs(self):
        return dict((self.text(), self.text()) for _ in range(self.number()))


def records(section):
    fields = Fields(zlib.decompress(section) if section else b"")
    found = []
    while fields.more():
        found.append((fields.number(), fields.take(fields.number())))
    return found


def chunks(data):
    offset = 0
    while offset < len(data):
        marker, version, sequence, _, first, last, _, _, defs, events, _, _, crc = (
            HEADER.unpack_from(data, offset)
        )
        body = data[offset + 80 : offset + 80 + defs + events]
        assert (marker, version, crc) == (MARKER, 1, zlib.crc32(body))
        assert data[offset + 76 : offset + 80] == checksum(data[offset : offset + 76])
        yield Chunk(
            offset, 80 + len(body), sequence, first, last, *map(records, (body[:defs], body[defs:]))
        )
        offset += 80 + len(body)


def define(tables, kind, fields):
    if kind == TIMING or kind not in tables:
        return
    key = fields.number()
    if kind == PROCESS:
        tables[PROCESS] = key
    elif kind == THREAD:
        tables[THREAD][key] = (fields.number(), fields.text())
    elif kind == FUNCTION:
        as_name = Generated if fields.number() == GENERATED_KIND else str
        tables[FUNCTION][key] = as_name(fields.text())
    elif kind == LABELS:
        tables[LABELS][key] = fields.pairs()
    elif kind == STACK:
        distance = fields.number()
        stack = tables[STACK][key - distance] if distance else ()
        for step in range(fields.number()):
            function, has_offset = divmod(fields.number(), 2)
            name, offset = tables[FUNCTION][function], has_offset and fields.number()
            if isinstance(name, Generated):
                name = tables["sites"].get(offset, name)
            stack = tables[STACK][key + step] = (*stack, name)


def decode_samples(tables, time_ns, fields):
    contexts, thread = {}, 0
    while fields.more():
        flags = fields.take(1)[0]
        time_ns += 1000 * fields.number()
        thread = fields.number() if flags & 1 else thread
        stack, labels, wall_each, cpu_each = contexts.get(thread, (0, 0, 0, 0))
        stack = fields.number() if flags & 2 else stack
        labels = fields.number() if flags & 4 else labels
        count = fields.number() if flags & 8 else 1
        wall = fields.number() if flags & 16 else count * wall_each
        cpu = fields.number() if flags & 32 else 0 if flags & 64 else count * cpu_each
        if count == 1:
            wall_each, cpu_each = wall, cpu or cpu_each
        contexts[thread] = (stack, labels, wall_each, cpu_each)
        yield Sample(
            time_ns, tables[PROCESS], *tables[THREAD][thread], tables[STACK][stack],
            tables[LABELS][labels], count, wall, cpu,
        )


def decode_heap(tables, fields):
    time_ns = fields.number()
    while fields.more():
        kind = fields.number()
        time_ns += 1000 * fields.number()
        entry = [kind, time_ns, fields.number(), tables[PROCESS]]
        if kind in (LIVE, ALLOC, FREE):
            entry += tables[THREAD][fields.number()]
            entry += [tables[table][fields.number()] for table in (STACK, LABELS)]
            entry += [fields.number() for _ in range(5 if kind == ALLOC else 4)]
        yield HeapEntry(*entry)


def run_of(first_chunk):
    fields = Fields(dict(first_chunk.definitions)[PROCESS])
    pid, _, start_ns, _ = (fields.number() for _ in range(4))
    _, host = fields.text(), fields.text()
    return pid, start_ns, host


def late_names(*paths):
    """By run, and then by site."""
    found = {}
    for chunk in (chunk for path in paths for chunk in chunks(path.read_bytes())):
        if chunk.sequence == 0:
            sites = found.setdefault(run_of(chunk), {})
        for fields in (Fields(payload) for kind, payload in chunk.definitions if kind == LATE_NAME):
            site = fields.number()
            sites[site] = Generated(fields.text())
    return found


def defined_chunks(paths):
    """Each chunk, with the definitions so far."""
    sites = late_names(*paths)
    for path in paths:
        for chunk in chunks(path.read_bytes()):
            if chunk.sequence == 0:
                tables = {PROCESS: 0, THREAD: {}, FUNCTION: {}, STACK: {}, LABELS: {0: {}}}
                tables["sites"] = sites[run_of(chunk)]
            for kind, payload in chunk.definitions:
                define(tables, kind, Fields(payload))
            yield tables, chunk


def defined_events(paths, wanted):
    """Each record of that type, with its chunk and the definitions so far."""
    for tables, chunk in defined_chunks(paths):
        for kind, payload in chunk.events:
            if kind == wanted:
                yield tables, chunk, Fields(payload)


def samples(*paths):
    found = []
    for tables, chunk in defined_chunks(paths):
        for kind, fields in ((kind, Fields(payload)) for kind, payload in chunk.events):
            if kind == SAMPLES:
                at = len(found) - 1
                found += decode_samples(tables, chunk.first_ns, fields)
            while kind == SAMPLE_REQUESTS and fields.more():
                at += fields.number()
                found[at] = found[at]._replace(request=fields.number())
    return found


def bucket_start(bucket):
    return bucket if bucket < 32 else (32 + bucket % 32) << (bucket // 32 - 1)


def bucket_of(ns):
    return bisect.bisect_right(range(1536), ns, key=bucket_start) - 1


def decode_buckets(fields):
    bucket = -1
    for _ in range(fields.number()):
        bucket += 1 + fields.number()
        yield Bucket(
            bucket_start(bucket), bucket_start(bucket + 1), fields.number(), fields.number()
        )


def latencies(*paths):
    return [
        Latencies(
            chunk.last_ns, tables[PROCESS], fields.text(), *(fields.number() for _ in range(3)),
            list(decode_buckets(fields)),
        )
        for tables, chunk, fields in defined_events(paths, LATENCIES)
    ]


def requests(*paths):
    """Every record, so an open request may come several times."""
    return [
        Request(
            chunk.last_ns, tables[PROCESS], fields.number(), bool(fields.number()), fields.text(),
            fields.text(), tables[LABELS][fields.number()], *(fields.number() for _ in range(4)),
        )
        for tables, chunk, fields in defined_events(paths, REQUEST)
    ]


def lock_entries(*paths):
    return [
        LockEntry(
            fields.number(), chunk.last_ns - 1000 * fields.number(),
            *tables[THREAD][fields.number()], tables[STACK][fields.number()],
            tables[LABELS][fields.number()], *(fields.number() for _ in range(7)),
        )
        for tables, chunk, fields in defined_events(paths, LOCK)
    ]


def heap_entries(*paths):
    return [
        entry for tables, _, fields in defined_events(paths, HEAP)
        for entry in decode_heap(tables, fields)
    ]


def timings(data):
    """Of a file that may be being written, and so may end within a chunk."""
    found = []
    with contextlib.suppress(AssertionError, struct.error):
        for chunk in chunks(data):
            for fields in (Fields(body) for kind, body in chunk.definitions if kind == TIMING):
                found.append(Timing(*(fields.number() for _ in Timing._fields)))
    return found


def notices(*paths):
    """Their texts, with every repeat."""
    return [
        Fields(payload).text()
        for path in paths for chunk in chunks(path.read_bytes())
        for kind, payload in chunk.events if kind == NOTICE
    ]


def field_value(fields, kind):
    if kind == 3:
        return fields.text()
    number = fields.number()
    return (number >> 1) ^ -(number & 1) if kind == 1 else number


def decode_events(kinds, threads, time_ns, fields):
    while fields.more():
        name, layout = kinds[fields.number()]
        time_ns += fields.number()
        tid, _ = threads[fields.number()], fields.number()
        yield Event(time_ns, name, tid, {key: field_value(fields, kind) for key, kind in layout})


def events(*paths):
    found, kinds, threads = [], {}, {}
    for chunk in (chunk for path in paths for chunk in chunks(path.read_bytes())):
        for kind, fields in ((kind, Fields(payload)) for kind, payload in chunk.definitions):
            key = fields.number()
            if kind == THREAD:
                threads[key] = fields.number()
            elif kind == EVENT_KIND:
                _, name = fields.text(), fields.text()
                layout = [(fields.text(), fields.number()) for _ in range(fields.number())]
                kinds[key] = name, layout
        for kind, payload in chunk.events:
            if kind == KERNEL_EVENTS:
                found += decode_events(kinds, threads, chunk.first_ns, Fields(payload))
    return found


def checksum(data):
    return struct.pack("<I", zlib.crc32(data))


def pack(*values):
    """Numbers, texts and dictionaries of pairs."""
    out = bytearray()
    for value in values:
        if isinstance(value, dict):
            out += pack(len(value), *(text for pair in value.items() for text in pair))
        elif isinstance(value, int):
            while value >= 0x80:
                out.append(value & 0x7F | 0x80)
                value >>= 7
            out.append(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            out += pack(len(data)) + data
    return bytes(out)


def record(kind, *values):
    return pack(kind, pack(*values))


def chunk(definitions, events, sequence=0, tables_id=1, span=(0, 0), version=1, real_ns=EPOCH_NS,
          compress=zlib.compress):
    stored = [compress(section) if section else b"" for section in (definitions, events)]
    body = b"".join(stored)
    header = HEADER.pack(
        MARKER, version, sequence, tables_id, *span, 0, real_ns,
        *map(len, stored), len(definitions), len(events), zlib.crc32(body),
    )
    return header + checksum(header) + body


def scheduler_events(*rows):
    """Each is milliseconds, a name, the current thread, and then the state and the next thread,
    or the thread that is woken."""
    kinds = {"sched_switch": ["prev_state", "next_pid"], "sched_waking": ["pid"]}
    definitions = record(PROCESS, 99, 1, 0, 0, "kernel-events", "box", "", "0.1.0", {})
    for number, (name, keys) in enumerate(kinds.items(), 1):
        fields = [part for key in keys for part in (key, 1)]
        definitions += record(EVENT_KIND, number, "sched", name, len(keys), *fields)
    for tid in {row[2] for row in rows}:
        definitions += record(THREAD, tid + 1, tid, "odd\x1b")
    entries, last_ns = b"", 0
    for ms, name, tid, *values in rows:
        step_ns = int(ms * 10**6) - last_ns
        entries += pack(list(kinds).index(name) + 1, step_ns, tid + 1, 0, *(2 * v for v in values))
        last_ns += step_ns
    return chunk(definitions, pack(KERNEL_EVENTS, entries), tables_id=99, span=(0, last_ns))


class Writer:
    """Makes a profile whose every figure is known. Times are in milliseconds."""

    def __init__(self, pid=100, service="shop", labels=None, real_ns=EPOCH_NS,
                 program="/bin/shop", timing=(10**6, 10**6, 1), start_ns=0, host="box"):
        self.pid, self.real_ns, self.sequence, self.data = pid, real_ns, 0, b""
        self.ids = {THREAD: {}, FUNCTION: {}, STACK: {}, LABELS: {}}
        self.definitions = bytearray(
            record(PROCESS, pid, 1, start_ns, 128, service, host, program, "0.1.0",
                   labels or {})
            + record(TIMING, *timing)
        )
        self.events, self.first_ms, self.now_ms = bytearray(), 0, 0
        self.notices = bytearray()
        self.tables_id = pid + (start_ns + (host != "box") * zlib.crc32(host.encode()) << 32)
        self.tables_id %= 2**64
        self.counters, self.heap = (0, 0, 0, 0), b""
        self.entry_count, self.sample_requests = 0, []
        self.last_request, self.open, self.ended = 0, {}, []

    def identify(self, kind, key, fields):
        ids = self.ids[kind]
        if key not in ids:
            ids[key] = len(ids) + 1
            self.definitions += record(kind, ids[key], *fields(ids[key]))
        return ids[key]

    def place(self, thread, stack, labels):
        """The IDs of the three."""
        names = tuple(stack.split(";") if isinstance(stack, str) else stack)
        node = 0
        for depth, name in enumerate(names):
            kind = int(name in MARKERS)
            function = self.identify(FUNCTION, name, lambda key: (kind, name, "shop.c", key))
            node = self.identify(
                STACK, names[: depth + 1], lambda key: (node and key - node, 1, 2 * function)
            )
        return self.identify(THREAD, thread, lambda _: thread), node, self.label_set(labels)

    def label_set(self, labels):
        return self.identify(LABELS, str(labels), lambda _: (labels,)) if labels else 0

    def add(self, stack, wall=1, cpu=None, thread=(1, "main"), labels=None, times=1, count=None,
            request=0):
        if request:
            self.sample_requests += [(self.entry_count + 1 + at, request) for at in range(times)]
        self.entry_count += times
        self.events += times * pack(
            63, 1000 * wall, *self.place(thread, stack, labels), wall if count is None else count,
            wall * 10**6, round((wall if cpu is None else cpu) * 10**6),
        )
        self.now_ms += times * wall
        return self

    def notice(self, *texts):
        for text in texts:
            self.notices += record(NOTICE, text)
        return self

    def begin(self, name, id="", labels=None):
        """Returns the request's number."""
        self.last_request += 1
        self.open[self.last_request] = (name, id, self.label_set(labels), 1, self.now_ms * 10**6)
        return self.last_request

    def end(self, number, ms=None, queued=0, has_record=True):
        """It took `ms`, or else until now."""
        begun = self.open.pop(number)
        ns = self.now_ms * 10**6 - begun[-1] if ms is None else round(ms * 10**6)
        self.ended.append((number, begun, ns, round(queued * 10**6), has_record))
        return self

    def sample_requests_record(self):
        steps, last = [], 0
        for at, number in self.sample_requests:
            steps += [at - last, number]
            last = at
        return record(SAMPLE_REQUESTS, *steps) if steps else b""

    def latencies_record(self, name):
        ended = [(ns, queued) for _, begun, ns, queued, _ in self.ended if begun[0] == name]
        buckets, fields, last = defaultdict(list), [], -1
        for ns, queued in ended:
            buckets[bucket_of(ns)].append(queued)
        for bucket, queued in sorted(buckets.items()):
            fields += [bucket - last - 1, len(queued), sum(queued)]
            last = bucket
        return record(
            LATENCIES, name, (self.now_ms - self.first_ms) * 10**6, max(ended, default=[0])[0],
            sum(begun[0] == name for begun in self.open.values()), len(buckets), *fields,
        )

    def request_records(self):
        names = {begun[0] for begun in [*self.open.values(), *(ended[1] for ended in self.ended)]}
        return b"".join([
            *map(self.latencies_record, sorted(names)),
            *(record(REQUEST, number, 1, *begun, self.now_ms * 10**6 - begun[-1], 0)
              for number, begun in self.open.items()),
            *(record(REQUEST, number, 0, *begun, ns, queued)
              for number, begun, ns, queued, has_record in self.ended if has_record),
        ])

    def flush(self, extra_definitions=b"", extra_events=b""):
        self.data += chunk(
            extra_definitions + self.definitions,
            extra_events + pack(SAMPLES, bytes(self.events)) + self.sample_requests_record()
            + self.heap + self.request_records() + self.notices + record(COUNTERS, *self.counters),
            self.sequence, self.tables_id, (self.first_ms * 10**6, self.now_ms * 10**6), 1,
            self.real_ns,
        )
        self.definitions, self.events, self.first_ms = bytearray(), bytearray(), self.now_ms
        self.notices = bytearray()
        self.entry_count, self.sample_requests, self.ended = 0, [], []
        self.sequence += 1
        return self

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((self.flush() if self.events or self.notices or self.ended else self).data)
        return path


class HeapWriter(Writer):
    """Also has a heap. Its events happen at `now_ms`, and each flush restates what was live."""

    def __init__(self, interval=512 * 1024, run=0, **options):
        """Runs with one PID differ in `run`, and each starts at its `real_ns`."""
        super().__init__(start_ns=run, **options)
        self.interval, self.live, self.entries = interval, Counter(), []
        self.restated = {}

    def wait(self, ms):
        self.now_ms += ms
        return self

    def enter(self, kind, size, *rest):
        self.entries.append((kind, self.now_ms, size, *rest))
        return self

    def alloc(self, stack, size, thread=(1, "main"), labels=None, kind=ALLOC, request=0):
        """One sampled block of that size, scaled as the library does."""
        chance = -math.expm1(-size / self.interval)
        count, spread = 1 / chance, math.sqrt(1 - chance) / chance
        block = Block(
            self.place(thread, stack, labels), round(size * count), 1, round(count),
            round(size * spread), round(spread),
        )
        self.live[block] += 1
        self.enter(kind, block.bytes, *block.ids, *block[2:], *[request] * (kind == ALLOC))
        return block

    def free(self, *blocks):
        for block in blocks:
            self.live -= Counter([block])
            self.enter(FREE, block.bytes, *block.ids, *block[2:])
        return self

    def resident(self, size):
        return self.enter(RESIDENT, size)

    def heap_record(self, entries):
        last_ms = entries[0][1]
        payload = bytearray(pack(last_ms * 10**6))
        for kind, ms, *rest in entries:
            payload += pack(kind, 1000 * (ms - last_ms), *rest)
            last_ms = ms
        return pack(HEAP, bytes(payload))

    def flush(self, split=None):
        """With `split`, the entries after that many go in a second chunk."""
        entries = [(BEGIN, self.first_ms, self.interval)]
        for block, times in self.restated.items():
            entries.append((
                LIVE, self.first_ms, times * block.bytes, *block.ids, times, times * block.count,
                *(round(math.sqrt(times) * deviation) for deviation in block[4:]),
            ))
        entries += self.entries
        self.entries, self.restated = [], dict(self.live)
        for part in (entries[:split], entries[split:]) if split else (entries,):
            self.heap = self.heap_record(part)
            super().flush()
        return self

    def save(self, path):
        if self.entries or self.now_ms > self.first_ms:
            self.flush()
        return super().save(path)
