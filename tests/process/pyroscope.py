"""A stand-in for Pyroscope's push endpoint. It decodes each request, refuses what the server's
documented limits refuse, and keeps one profile for each set of labels and millisecond."""

import gzip
import json
import re
import ssl
import threading
import time
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tprof import Fields

ENDPOINT = "/push.v1.PusherService/Push"
LABELS_THE_SERVER_ADDS = 8


class Refusal(Exception):
    pass


def require(condition, reason, status=400):
    if not condition:
        raise Refusal(status, reason)


def message(data):
    fields, found = Fields(data), defaultdict(list)
    while fields.more():
        number, wire_type = divmod(fields.number(), 8)
        assert wire_type in (0, 2)
        found[number].append(fields.take(fields.number()) if wire_type else fields.number())
    return found


def numbers(items):
    for item in items:
        if isinstance(item, int):
            yield item
            continue
        packed = Fields(item)
        while packed.more():
            yield packed.number()


def by_id(items):
    table = {entry[1][0]: entry for entry in map(message, items)}
    require(0 not in table and len(table) == len(items), "an ID is 0 or repeated")
    return table


def check_labels(pairs):
    names = [name for name, _ in pairs]
    require(len(set(names)) == len(names), "duplicate label")
    require(len(names) + LABELS_THE_SERVER_ADDS <= 30, "too many labels")
    for name, value in pairs:
        require(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,1023}", name), f"invalid label name {name}")
        require(0 < len(value.encode()) <= 2048, "invalid label value")


def decode(body):
    """Returns the profile's time, and its values by type and labels, and then by stack."""
    (series,) = map(message, message(body)[1])
    shared = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(message, series[1])]
    (raw,) = map(message, series[2])
    plain = gzip.decompress(raw[1][0])
    require(len(plain) <= 2 << 20, "over the burst limit", 429)
    profile = message(plain)
    strings = [text.decode() for text in profile[6]]
    require(strings[0] == "", "string 0 is not empty")
    require(len(profile[2]) <= 16000, "too many samples")
    (time_ns,) = profile[9]
    require(-600 < time.time() - time_ns / 1e9 < 3600, "outside the ingestion window")
    *types, period = (
        ":".join(strings[message(kind)[n][0]] for n in (1, 2))
        for kind in (*profile[1], *profile[11])
    )
    kinds = [f"{dict(shared)['__name__']}:{kind}:{period}" for kind in types]
    locations, functions = by_id(profile[4]), by_id(profile[5])
    names = {
        key: ";".join(strings[functions[message(line)[1][0]][2][0]] for line in location[4][::-1])
        for key, location in locations.items()
    }
    found = defaultdict(Counter)
    for sample in map(message, profile[2]):
        own = [(strings[pair[1][0]], strings[pair[2][0]]) for pair in map(message, sample[3])]
        check_labels(shared + own)
        values = list(numbers(sample[2]))
        require(len(values) == len(kinds), "wrong number of values")
        require(0 < max(values) < 2**63, "a value that would be dropped")
        stack = ";".join(names[key] for key in reversed(list(numbers(sample[1]))))
        for kind, value in zip(kinds, values):
            found[kind, frozenset(shared + own)][stack] += value
    return time_ns, found


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def log_message(self, *_):
        pass

    def reply(self, status, reason="", **headers):
        body = json.dumps({"code": "error", "message": reason}).encode() if reason else b""
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        step = server.script.pop(0) if server.script else server.default
        server.requests.append((time.monotonic(), self.path, self.headers, body))
        if isinstance(step, Refusal):
            return self.reply(*step.args)
        if isinstance(step, tuple):
            return self.reply(step[0], "scripted", Retry_After=step[1])
        if step not in (200, "hang"):
            return self.reply(step, "scripted \x1b[31m")
        try:
            require(self.path.endswith(ENDPOINT), "no such endpoint", 404)
            require(self.headers["Content-Type"] == "application/proto", "content type", 415)
            server.store(body)
        except Refusal as refusal:
            server.refusals.append(refusal)
            return self.reply(*refusal.args)
        if step == 200:
            return self.reply(200)
        server.hanging.set()
        self.close_connection = True
        self.rfile.read()


class Pyroscope(ThreadingHTTPServer):
    """Each request takes the next step of `script`: a status, a status with a Retry-After, a
    Refusal, or "hang", which stores the profile and never answers."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        self.script, self.default = [], 200
        self.requests, self.refusals, self.profiles = [], [], {}
        self.hanging = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def store(self, body):
        time_ns, found = decode(body)
        for (kind, labels), stacks in found.items():
            kept = self.profiles.setdefault((kind, labels, time_ns // 10**6), (body, stacks))
            require(kept[0] == body, "another profile has these labels and this time")

    def total(self, wanted_kind, **wanted):
        """By stack."""
        total = Counter()
        for (kind, labels, _), (_, stacks) in list(self.profiles.items()):
            if kind == wanted_kind and labels >= wanted.items():
                total.update(stacks)
        return total

    def folded(self, clock, **wanted):
        """Nanoseconds by stack."""
        name = {"cpu": "process_cpu", "wall": "wall"}[clock]
        return self.total(name + f":{clock}:nanoseconds" * 2, **wanted)

    def memory(self, sample_type):
        """By stack, for each ten seconds in order."""
        windows = defaultdict(Counter)
        for (kind, _, time_ms), (_, stacks) in list(self.profiles.items()):
            if kind == f"memory:{sample_type}:space:bytes":
                windows[time_ms // 10_000].update(stacks)
        return [windows[start] for start in sorted(windows)]
