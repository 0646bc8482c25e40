"""A profile with requests, whose every figure is known."""

import tprof

MIB = 1 << 20
LOCK = "main;handle;lookup;lock"


def serve(writer, number):
    """Of 200 requests, 170 take 2 ms, 26 take 10 ms, 3 wait for a lock, and 1 computes."""
    request = writer.begin("get", f"trace-{writer.pid}-{number}", {"user": f"u{number}"})
    queued = 0
    writer.add("main;handle;parse", 2, request=request)
    if number % 200 == 199:
        for callee in range(40):
            writer.add(f"main;handle;rebuild;step{callee}", 2, request=request)
        writer.alloc("main;handle;rebuild", 64 * MIB, request=request)
    elif number % 50 == 49:
        queued = 8
        writer.add("main;poll", queued, cpu=0).add(LOCK, 30, cpu=0, request=request)
    elif number % 200 < 26:
        writer.add("main;handle;render", 8, request=request)
        writer.free(writer.alloc("main;handle;render", 16 * MIB, request=request))
    writer.end(request, queued=queued).add("main;poll", 1, cpu=0)


def write_shop(path, pid=100, flushes=3, **options):
    """A flush period lasts 1,006 ms, and has 200 requests named get and one named ping."""
    writer = tprof.HeapWriter(pid=pid, **options)
    for flush in range(flushes):
        writer.alloc("main;poll", 32 * MIB)
        for number in range(200):
            serve(writer, 200 * flush + number)
        ping = writer.begin("ping")
        writer.add("main;ping", 4, request=ping).end(ping).flush()
    return writer.save(path)
