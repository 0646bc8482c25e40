"""The socket sink and the collector."""

import re
import signal
import socket
import subprocess

import pytest
import tprof
from support import HOST, SANITIZER, TICKPROF, wait_until


def start_collector(bench, address, *words):
    collector = bench.start(TICKPROF, "collect", "--listen", address, *words)
    return collector, re.search(r"listening on (\S+)", collector.stderr.readline())[1]


def end_collector(bench, collector):
    collector.terminate()
    return bench.finish(collector).stderr


def start_host(bench, address, *words, **settings):
    settings = {"ON": 1, "HZ": 100, "FLUSH": "100ms", "OUT": address, **bench.mode, **settings}
    return bench.start(HOST, "streams", *words, stdin=subprocess.PIPE, **settings)


def end_host(bench, host):
    done = bench.finish(host)
    told = {key: int(value) for key, value in re.findall(r"(\w+) (\d+)", done.stdout)}
    return {**told, "stderr": done.stderr}


def connect(address):
    return socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), timeout=30)


def count_files(bench):
    return sum(path.stat().st_size > 0 for path in bench.files())


@pytest.mark.parametrize("address", ["unix:socket", "0"])
def test_every_sample_arrives(each_mode, address):
    collector, address = start_collector(each_mode, address)
    assert address == "unix:socket" or address.startswith("tcp:127.0.0.1:")
    host = start_host(each_mode, address.replace("127.0.0.1", "localhost"), ROTATE_AGE="100ms")
    wait_until(lambda: count_files(each_mode) >= 3, "rotation")
    told = end_host(each_mode, host)
    assert "0 connections dropped" in end_collector(each_mode, collector)
    assert (told["stop"], told["dropped"]) == (0, 0)
    assert sum(sample.count for sample in tprof.samples(*each_mode.files())) == told["samples"]
    assert not (each_mode.path / "socket").exists()


def test_a_hundred_processes_outlive_their_collector(bench):
    count = 10 if SANITIZER else 100
    collector, address = start_collector(bench, "0")
    hosts = [start_host(bench, address, LOG="stderr") for _ in range(count)]
    wait_until(lambda: count_files(bench) >= count, "every host")
    collector.send_signal(signal.SIGKILL)
    bench.finish(collector, -signal.SIGKILL)
    for host in hosts:
        assert "keeping a backlog" in host.stderr.readline()
    collector, _ = start_collector(bench, address)
    wait_until(lambda: count_files(bench) >= 2 * count, "every host to come back")
    told = {host.pid: end_host(bench, host) for host in hosts}
    end_collector(bench, collector)
    processes = bench.info()["processes"]
    assert len(processes) == count
    # At most what was in flight is missing: a few flushes of ten samples, on a busy machine.
    for process in processes:
        assert told[process["pid"]]["stop"] == 0
        assert 0 <= told[process["pid"]]["samples"] - process["samples"] <= 100


def test_an_absent_collector_costs_two_messages_and_a_count(each_mode):
    host = start_host(each_mode, "unix:nowhere", HZ=1000)
    assert "No such file or directory; keeping a backlog" in host.stderr.readline()
    told = end_host(each_mode, host)
    assert told["stderr"].count("\n") == 1 and "never reached unix:/" in told["stderr"]
    assert told["samples"] == 0 < told["dropped"] and told["stop"] != 0


def test_a_peer_that_never_reads_and_then_closes_mid_chunk(bench):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(bench.path / "socket"))
        listener.listen()
        listener.settimeout(30)
        host = start_host(bench, "unix:socket", "noisy", HZ=10000, MEMORY="4M")
        with listener.accept()[0] as deaf:
            assert host.stdout.readline() == "overflowed 1\n"
            deaf.recv(100)
        with listener.accept()[0] as second, (bench.path / "saved").open("wb") as saved:
            second.setblocking(True)
            reader = subprocess.Popen(["cat"], stdin=second, stdout=saved)
            wait_until(lambda: (bench.path / "saved").stat().st_size > 0, "a chunk")
            told = end_host(bench, host)
            assert reader.wait(30) == 0
    assert told["dropped"] > 0 and tprof.samples(bench.path / "saved")
    assert bench.info("saved")["warnings"] == 0


def test_bad_and_slow_clients_do_not_disturb_a_good_one(bench):
    collector, address = start_collector(bench, "0")
    writer = tprof.Writer(service="../../escape").add("good", 5).flush()
    first, both = writer.data, writer.add("good", 5).flush().data
    bad = [b"GET / HTTP/1.1\r\n" * 9, both[len(first) :], first[:-1] + b"?", first[:-3]]
    with connect(address) as slow, connect(address) as good:
        slow.sendall(first[:90])
        for data in bad:
            with connect(address) as client:
                client.sendall(data)
        good.sendall(both)
        wait_until(lambda: [path.stat().st_size for path in bench.files()] == [len(both)])
        for _ in bad:
            assert "dropped a connection" in collector.stderr.readline()
        end_collector(bench, collector)
    assert bench.folded() == {"good": 10}
    assert [path.name[:10] for path in bench.path.rglob("*.tprof")] == ["collected."]


def test_clients_past_the_cap_wait_their_turn(bench):
    collector, address = start_collector(bench, "0", "--connections", 1)
    with connect(address) as first, connect(address) as second:
        second.sendall(tprof.Writer(pid=2).add("second").flush().data)
        first.sendall(tprof.Writer(pid=1).add("first").flush().data)
        wait_until(lambda: count_files(bench))
        assert bench.folded() == {"first": 1}
        first.close()
        wait_until(lambda: count_files(bench) == 2)
    end_collector(bench, collector)


def test_the_collector_keeps_to_its_disk_cap(bench):
    collector, address = start_collector(bench, "0", "--disk", "256K")
    host = start_host(bench, address, "noisy", HZ=2000, FLUSH="20ms")
    wait_until(lambda: any(int(p.name.split(".")[3]) > 8 for p in bench.files()), "new files")
    end_host(bench, host)
    end_collector(bench, collector)
    assert 64 * 1024 < sum(path.stat().st_size for path in bench.files()) <= 256 * 1024
    assert bench.info()["warnings"] == 0


def test_bad_addresses_are_explained(bench):
    assert "tcp:HOST:PORT" in bench.host("simple", OUT="tcp:host", quiet=False)["stderr"]
    assert "--listen takes" in bench.tool("collect", "--listen", "99999", status=2).stderr
    collector, address = start_collector(bench, "unix:socket")
    assert "already in use" in bench.tool("collect", "--listen", address, status=1).stderr
    collector.kill()
    collector.wait()
    end_collector(bench, start_collector(bench, address)[0])
