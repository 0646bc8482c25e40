"""tickprof push, against the stand-in of pyroscope.py."""

import base64
import re
import shutil
import signal
import time
from collections import Counter, defaultdict

import pytest
import tprof
from heap_profiles import MIB, expected, write_churn
from pyroscope import ENDPOINT, Pyroscope, Refusal, decode
from support import (
    AS_NOBODY, MS, SOURCE, TICKPROF, as_root, built_with, needs, no_tsan, unsanitized, wait_until,
)

pytestmark = [built_with("CURL"), no_tsan]

DIRECT = {"no_proxy": "*"}


@pytest.fixture
def server():
    with Pyroscope() as it:
        yield it
        assert not it.refusals


def window_start(age_s=100):
    return int((time.time() - age_s) // 10 * 10**10)


def writer(age_s=100, **options):
    return tprof.Writer(real_ns=window_start(age_s), **options)


def save_one(bench):
    writer().add("main;work", 10, 4).save(bench.out / "a.tprof")


def start_push(bench, url, *words, env=DIRECT):
    return bench.start(TICKPROF, "push", "--url", url, "--state", "state", *words, env=env)


def push(bench, url, *words, status=0, **options):
    return bench.finish(start_push(bench, url, *words, **options), status).stderr


def assert_totals_agree(bench, server):
    info = bench.info()
    for clock in ("cpu", "wall"):
        assert sum(server.folded(clock).values()) == info[f"{clock}_ns"] > 0
        sent = {stack: ns / MS for stack, ns in server.folded(clock).items()}
        # The export has whole microseconds, and no line for a stack that rounds to none.
        exported = {**dict.fromkeys(sent, 0), **bench.folded(clock=clock)}
        assert sent == pytest.approx(exported, abs=0.001)


def test_a_real_profile_arrives_once(each_mode, server):
    each_mode.host("simple", SERVICE="shop", LABELS="region=eu")
    push(each_mode, server.url + "/")
    assert_totals_agree(each_mode, server)
    assert server.folded("cpu", service_name="shop", region="eu") == server.folded("cpu")
    count = len(server.requests)
    assert "sent 0 profiles" in push(each_mode, server.url + ENDPOINT)
    assert len(server.requests) == count


def test_a_stack_of_under_a_microsecond_is_sent_too(bench, server):
    writer().add("main;work", 10, 4).add("main;tiny", 1, 0.0002).save(bench.out / "a.tprof")
    push(bench, server.url)
    assert server.folded("cpu")["main;tiny"] == 200
    assert_totals_agree(bench, server)


def test_it_survives_429_503_timeouts_and_its_own_death(bench, server):
    for pid in (1, 2):
        writer(pid=pid).add("a;b", 900, 300, times=40).add("a;c", 7).save(bench.out / f"{pid}")
    server.script = [429, 503, 200, "hang", (429, 1), 200, 408, 200, "hang"]
    first = start_push(bench, server.url, "--timeout", "500ms")
    wait_until(lambda: not server.script and len(server.requests) >= 9, "the last step")
    first.kill()
    assert "HTTP 503" in bench.finish(first, -signal.SIGKILL).stderr
    writer(pid=3).add("a;late", 5).save(bench.out / "3")
    push(bench, server.url)
    assert_totals_agree(bench, server)
    times, _, _, bodies = zip(*server.requests)
    assert bodies[0] == bodies[1] == bodies[2] != bodies[3] == bodies[4] == bodies[5]
    assert bodies[8] == bodies[9] and times[5] - times[4] >= 1


@as_root
@unsanitized
def test_a_file_that_cannot_be_opened_is_a_failure_and_goes_later(bench, server):
    save_one(bench)
    writer(pid=2).add("main;private", 5).save(bench.out / "b.tprof")
    (bench.out / "b.tprof").chmod(0o600)
    bench.path.chmod(0o777)
    words = [*AS_NOBODY, shutil.copy(TICKPROF, bench.path), "push", "--url", server.url,
             "--state", "state"]
    assert "b.tprof: Permission denied" in bench.run(*words, env=DIRECT, status=1).stderr
    assert server.folded("wall").keys() == {"main;work"}
    (bench.out / "b.tprof").chmod(0o644)
    bench.run(*words, env=DIRECT)
    assert_totals_agree(bench, server)


def test_requests_that_were_never_committed_are_not_sent(bench, server):
    save_one(bench)
    server.default = 503
    push(bench, server.url, "--retries", 0, status=1)
    next(bench.path.glob("state/*/progress")).unlink()
    server.default = 200
    push(bench, server.url)
    assert_totals_agree(bench, server)


def test_follow_sends_what_is_added_in_any_order_and_ends_cleanly(bench, server):
    follower = start_push(bench, server.url, "--follow", "--interval", "20ms")
    assert "waiting for it" in follower.stderr.readline()
    growing = writer().add("first", 3)
    growing.save(bench.out / "a.tprof")
    wait_until(lambda: server.folded("wall"), "the first chunk")
    assert "another tickprof push" in push(bench, server.url, status=1)
    size = len(growing.data)
    with (bench.out / "a.tprof").open("ab") as file:
        file.write(growing.add("second", 4).flush().data[size:])
    wait_until(lambda: len(server.folded("wall")) == 2, "the second chunk")
    writer(age_s=900, pid=7).add("older", 5).save(bench.out / "b.tprof")
    follower.terminate()
    bench.finish(follower)
    assert_totals_agree(bench, server)


def test_large_profiles_are_split(bench, server):
    many, long = writer(), writer(pid=2, service="long")
    for number in range(17000):
        many.add(f"f{number // 100};g{number % 100}", 0 if number else 1, 1)
    for number in range(300):
        long.add(f"{number}" + "x" * 9000)
    many.save(bench.out / "many")
    long.save(bench.out / "long")
    push(bench, server.url)
    assert_totals_agree(bench, server)


def test_labels_are_made_acceptable(bench, server):
    shared = {"host": "mine", "k8s.pod": "p", "route": "none", "9": "é" * 2000, "empty": ""}
    profile = writer(service=b"sh\xffop", labels=shared)
    profile.add("a", labels={"route": "/x", "__name__": "n"}).add(b"b\xff".split(b";"))
    profile.add("c", labels={f"key{n}": "v" for n in range(16)}).save(bench.out / "a")
    assert "more labels than the server takes" in push(bench, server.url)
    assert_totals_agree(bench, server)
    assert server.folded(
        "cpu", route="/x", host="box", user_host="mine", k8s_pod="p", user___name__="n",
        service_name="sh\ufffdop", user_9="é" * 1024,
    ) == {"a": MS}
    assert server.folded("cpu", route="none") == {"b\ufffd": MS}


def test_data_that_is_too_old_is_reported_once(bench, server):
    writer(age_s=7200).add("old", 3000, 2000).save(bench.out / "old")
    said = push(bench, server.url, status=1)
    assert "2.00 s of CPU time and 3.00 s of wall time are too old" in said
    assert "too old" not in push(bench, server.url) and not server.requests


def test_a_request_can_grow_too_old_while_it_waits(bench, server):
    save_one(bench)
    server.default = 500
    assert "2 profiles wait" in push(bench, server.url, "--retries", 1, status=1)
    assert len(server.requests) == 3
    assert "4.00 ms of CPU time" in push(bench, server.url, "--max-age", "1m", status=1)
    assert len(server.requests) == 3 and not list(bench.path.glob("state/*/*.request"))


def test_requests_that_keep_failing_do_not_hold_up_the_rest(bench, server):
    for pid in range(3):
        writer(pid=pid + 1, service=f"s{pid}").add("work").save(bench.out / f"{pid}")
    server.script = [500, 500, 500]
    assert "3 profiles wait" in push(bench, server.url, "--retries", 0, status=1)
    assert len(server.profiles) == 3


def test_the_last_retry_after_holds_for_the_other_requests(bench, server):
    save_one(bench)
    server.script = [(429, 60)]
    push(bench, server.url, "--retries", 0, status=1)
    assert len(server.requests) == 1


def test_each_account_gets_everything(bench, server):
    save_one(bench)
    for user in ("one", "two"):
        assert "sent 2 profiles" in push(bench, server.url.replace("//", f"//{user}:secret@"))


def test_data_from_the_future_waits(bench, server):
    writer(age_s=-3600).add("later").save(bench.out / "a")
    assert "ahead of this machine's clock" in push(bench, server.url, status=1)


@pytest.mark.parametrize("status, is_kept", [(400, False), (401, True), (302, True)])
def test_what_is_not_retried(bench, server, status, is_kept):
    save_one(bench)
    server.script = [status]
    said = push(bench, server.url, status=1)
    assert f"HTTP {status}" in said and "\x1b" not in said and ("dropped" in said) != is_kept
    assert len(server.requests) == (1 if is_kept else 2)
    push(bench, server.url)
    assert bool(server.folded("cpu")) == is_kept and server.folded("wall")


BASIC = "Basic " + base64.b64encode(b"ann:s3cret").decode()


@pytest.mark.parametrize(
    "words, env, header",
    [
        (["--token-file", "secret"], {}, "Bearer s3cret"),
        ([], {"TICKPROF_PUSH_TOKEN": "s3cret"}, "Bearer s3cret"),
        (["--user", "ann", "--password-file", "secret"], {}, BASIC),
        ([], {"TICKPROF_PUSH_USER": "ann", "TICKPROF_PUSH_PASSWORD": "s3cret"}, BASIC),
    ],
)
def test_credentials_and_tenant(bench, server, words, env, header):
    save_one(bench)
    (bench.path / "secret").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    push(bench, server.url, "--tenant", "team", *words, env={**DIRECT, **env})
    headers = server.requests[0][2]
    assert (headers["Authorization"], headers["X-Scope-OrgID"]) == (header, "team")


def test_a_proxy_is_used_and_a_password_never_shown(bench, server):
    save_one(bench)
    env = {"http_proxy": server.url, "no_proxy": "", "NO_PROXY": ""}
    url = server.url.replace("//", "//ann:s3cret@") + "/base"
    assert "s3cret" not in push(bench, url, env=env)
    assert server.requests[0][1] == f"{server.url}/base{ENDPOINT}"
    assert server.requests[0][2]["Authorization"] == BASIC


@needs("openssl")
def test_certificates_are_verified(bench):
    save_one(bench)
    bench.run(
        "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
        "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1",
        "-keyout", "both.pem", "-out", "both.pem",
    )
    with Pyroscope(bench.path / "both.pem") as server:
        assert "certificate" in push(bench, server.url, status=1) and not server.requests
        push(bench, server.url, "--cacert", "both.pem")
        assert_totals_agree(bench, server)


def test_mistakes_are_explained(bench, server):
    save_one(bench)
    (bench.path / "two").write_text("a\nX-Other: b\n")
    assert "--url takes" in push(bench, "file:///dev/null", status=2)
    assert "--tenant takes" in push(bench, server.url, "--tenant", "a\r\nb: c", status=2)
    assert "more than one line" in push(bench, server.url, "--token-file", "two", status=1)
    assert "both a user and a password" in push(bench, server.url, "--user", "ann", status=2)
    assert not server.requests
    push(bench, server.url)
    progress = next(bench.path.glob("state/*/progress"))
    progress.write_bytes(progress.read_bytes()[:-2])
    assert "is damaged" in push(bench, server.url, status=1)


def test_the_deployment_samples_command_lines(bench, server):
    def localise(text):
        text = text.replace("http://pyroscope:4040", server.url)
        return re.sub(r"/(run|var/lib)/tickprof|/profiles", str(bench.path), text)

    def start_sample(name, pattern):
        line = re.search(pattern, localise((SOURCE / "samples/deploy" / name).read_text()))[1]
        words = re.findall(r'[^\s,"]+', line)
        return bench.start(TICKPROF, *words, env={**DIRECT, "STATE_DIRECTORY": "state"})

    def end(process):
        process.terminate()
        bench.finish(process)

    collector = start_sample("tickprof-collect.service", r"ExecStart=\S+(.*)")
    assert "listening" in collector.stderr.readline()
    bench.host("simple", OUT="unix:socket", SERVICE="streamed")
    end(collector)
    pusher = start_sample("tickprof-push.service", r"ExecStart=\S+(.*)")
    wait_until(lambda: server.folded("wall", service_name="streamed"), "the upload")
    end(pusher)
    sidecar = start_sample("sidecar.yaml", r"command: \[tickprof(.*)\]")
    assert "waiting for it" in sidecar.stderr.readline()
    bench.host("simple", OUT="data", SERVICE="beside")
    end(sidecar)
    assert server.folded("wall", service_name="beside")


def test_the_heap_arrives_with_the_types_of_go(bench, server):
    write_churn(bench, seed=4, real_ns=window_start())
    said = push(bench, server.url)
    assert "of allocated memory" in said and "live" not in said
    for metric, kind in (("alloc", "alloc_space:bytes"), ("alloc-count", "alloc_objects:count")):
        assert sum(server.memory(kind), Counter()) == expected(bench, metric)
    for metric, kind in (("live", "inuse_space:bytes"), ("live-count", "inuse_objects:count")):
        assert server.memory(kind) == [
            expected(bench, metric, end_ns=9000 * MS), expected(bench, metric, 10_000 * MS)
        ]


def test_a_window_gets_one_level_of_a_process_however_many_rounds_and_runs_it_has(bench, server):
    start_ns = window_start()
    first = tprof.HeapWriter(real_ns=start_ns)
    for _ in range(2):
        first.alloc("main", 100 * MIB)
        first.wait(2000).save(bench.out / "first")
        push(bench, server.url)
    second = tprof.HeapWriter(run=1, real_ns=start_ns + 5000 * MS)
    for _ in range(2):
        second.alloc("main", 30 * MIB)
        second.wait(3000).save(bench.out / "second")
        push(bench, server.url)
    assert server.memory("inuse_space:bytes") == [{"main": 100 * MIB}, {"main": 60 * MIB}]
    assert server.memory("alloc_space:bytes") == [{"main": 230 * MIB}, {"main": 30 * MIB}]


def test_locks_arrive_with_the_types_of_go(bench, server):
    bench.host("contends", "own", 3, 20_000, LOCKS=1)
    push(bench, server.url)
    locks = bench.info()["locks"]
    for name, key, function in (
        ("block", "lock_wait_ns", "waits_for_lock"), ("mutex", "lock_hold_ns", "holds_lock"),
    ):
        stacks = server.total(f"{name}:delay:nanoseconds:contentions:count")
        assert stacks.total() == locks[key]["total"] and stacks.most_common(1)[0][0] == function
        assert server.total(f"{name}:contentions:count:contentions:count")[function] >= 3


def sent_labels(server):
    """The values of each key."""
    found = defaultdict(set)
    for _, _, _, body in server.requests:
        for _, labels in decode(body)[1]:
            for key, value in labels:
                found[key].add(value)
    return found


@pytest.mark.parametrize("words", [[], ["--keep-label", "trace_id", "--keep-label", "tenant"]])
def test_ids_never_become_series(bench, server, words):
    uuid = "123e4567-e89b-12d3-a456-426614174000"
    profile = writer(labels={"commit": "c" * 40, "span_id": "d" * 16})
    for labels in (
        {"trace_id": "a" * 32, "span_id": "b" * 16}, {"trace_id": "t-17", "span_id": "b" * 15},
        {"X-Request-Id": "7", "tenant": uuid}, *({"user": f"u{n}"} for n in range(250)),
    ):
        profile.add("main;work", labels=labels)
    profile.save(bench.out / "a.tprof")
    said = push(bench, server.url, *words)
    sent = sent_labels(server)
    assert sent["trace_id"] == ({"a" * 32} if words else set())
    assert sent["tenant"] == ({uuid} if words else set())
    assert sent["span_id"] == {"b" * 16} and sent["commit"] == {"c" * 40}
    assert not sent["X_Request_Id"] and len(sent["user"]) == 201 and "[other]" in sent["user"]
    assert said.count("label user has over 200 values") == 1
    assert ("--keep-label trace_id" in said) != bool(words)
    assert_totals_agree(bench, server)


def test_the_whole_reason_for_a_refusal_is_shown(bench, server):
    save_one(bench)
    server.script = [Refusal(400, f"invalid labels {'x' * 20_000} the end")]
    assert f"{'x' * 20_000} the end" in push(bench, server.url, status=1)
