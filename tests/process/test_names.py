"""Functions get their own names, from wherever the debug information is."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import tprof
from support import (
    AS_NOBODY, EMULATOR, HOSTS, TICKPROF, as_root, built_with, needs, unsanitized, wait_until,
)
from test_views import on_terminal

WHOLE = "main;caller;callee;inlined"
SYMBOLS_ONLY = "main;caller;callee"


class NativeWriter(tprof.Writer):
    """Frames are symbols in one module; "@40" is a function without one at that address. Those in
    brackets are markers, and those that start with "=" are explicit."""

    def __init__(self, path="/opt/app", build_id="aa11", method=4, addresses=None):
        super().__init__(timing=(10**6, 10**6, method))
        self.module, self.addresses = Path(path).name, addresses or {}
        self.definitions += tprof.record(7, 1, str(path), build_id)

    def identify(self, kind, key, fields):
        if kind != tprof.FUNCTION:
            return super().identify(kind, key, fields)
        return super().identify(kind, key, lambda number: self.describe(key, number))

    def describe(self, name, number):
        if name[0] in "[=":
            return int(name[0] == "["), name.lstrip("="), "", 0
        if name[0] == "@":
            return 3, f"{self.module}+0x{name[1:]}", "", 0, 1, int(name[1:], 16)
        symbol = re.sub(r"@\d+$", "", name)
        return 2, symbol, "", 0, 1, self.addresses.get(name, 0x10000 + number)

    def write(self, path, stacks):
        for stack, ms in stacks.items():
            self.add(stack, times=ms)
        return self.save(path)


def build(bench, name="app", *flags):
    return bench.compile(name, "names.c", "-Wl,--build-id", *flags)


def build_id(bench, name):
    return re.search(r"Build ID: (\w+)", bench.run("readelf", "-n", name).stdout)[1]


def record(bench, program="./app", out="tickprof-data", **options):
    bench.tool("record", "-o", out, program, **{"CACHE": 0, **options})


def hottest(bench, *words, **options):
    text = bench.tool("export", "-f", "folded", *words, **{"CACHE": 0, **options}).stdout
    stack = max(text.splitlines(), key=lambda line: int(line.split()[-1])).rpartition(" ")[0]
    return stack[stack.find(";main;") + 1 :]


def separate(bench, debug_file, name="app"):
    (bench.path / debug_file).parent.mkdir(parents=True, exist_ok=True)
    bench.run("objcopy", "--only-keep-debug", name, debug_file)
    bench.run("strip", name)


def copies(bench):
    return {path.name for path in bench.cache.glob("tickprof/build-id/*")}


@unsanitized
@built_with("DW")
@pytest.mark.parametrize("compiler", [pytest.param(c, marks=needs(c)) for c in ("g++", "clang++")])
def test_inlined_lambdas_and_local_methods_have_rows_of_their_own(bench, compiler):
    bench.compile("app", "names.cc", compiler=compiler)
    record(bench)
    names = bench.frames(clock="cpu")
    assert {"(anonymous namespace)::Reader::run", "(anonymous namespace)::Writer::run"} <= names
    assert len({name for name in names if "::apply<" in name}) == 2
    lambdas = {name for name in names if name.startswith("shop::serve(int)::")}
    assert len(lambdas) == 2
    if compiler == "g++":
        assert lambdas == {f"shop::serve(int)::{{lambda(long)#{n}}}::operator()" for n in (1, 2)}


@unsanitized
@built_with("IBERTY")
@needs("rustc")
def test_a_rust_program_has_readable_names(bench):
    bench.run("rustc", "-O", "-g", "-Csymbol-mangling-version=v0", HOSTS / "names.rs", "-o", "app")
    record(bench)
    names = bench.frames(clock="cpu")
    assert "<names::part::Queue<u8> as names::part::Drain>::drain" in names
    assert not [name for name in names if name.startswith(("_R", "_Z"))]


def template(*arguments):
    return "_Z4workI" + "".join(f"{len(word)}{word}" for word in arguments) + "Evv"


@built_with("IBERTY")
def test_symbols_are_demangled_and_stay_apart(bench):
    long = "x" * 1500
    names = {
        "_ZN34_$LT$app..part..Queue$LT$T$GT$$GT$5drain17h0123456789abcdefE":
            "<app::part::Queue<T>>::drain",
        "_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.42":
            "app::main::{{closure}}#01234567",
        "_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17hfedcba9876543210E":
            "app::main::{{closure}}#fedcba98",
        "_RNvCs1234_3app5serve": "app::serve",
        "_ZN4shop3addEi.isra.0.cold": "shop::add",
        "_ZN4shop4takeEi@plt": "shop::take@plt",
        "main.partition": "main.partition",
        "store.cold.Get": "store.cold.Get",
        template(long, "A"): f"work<{long}, A>",
        template(long, "B"): f"work<{long}, B>",
    }
    NativeWriter().write(bench.out / "a.tprof", dict.fromkeys(names, 1))
    assert bench.frames() == set(names.values())


@built_with("IBERTY")
def test_a_symbol_that_would_never_finish_stays_mangled(bench):
    steps = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    doubling = "_Z1f1aIiiE" + "".join(f"S_IS{step}_S{step}_E" for step in steps)
    nested = "_Z1f" + "P" * 16000 + "i"
    NativeWriter().write(bench.out / "a.tprof", {doubling: 1, nested: 1})
    assert {name[:1000] for name in bench.frames()} == {doubling, nested[:1000]}


def test_symbols_that_were_cut_alike_stay_apart(bench):
    cut = template("x" * 1500)[:1023]
    writer = NativeWriter(addresses={f"{cut}@1": 0x100, f"{cut}@2": 0x200})
    writer.write(bench.out / "a.tprof", {f"{cut}@1": 1, f"{cut}@2": 2})
    assert bench.folded() == {f"{cut} [app+0x100]": 1, f"{cut} [app+0x200]": 2}


@pytest.mark.parametrize("view", [["report"], ["report", "--tree"], ["diff", "a.tprof"]])
def test_rows_that_a_terminal_would_cut_alike_show_where_they_differ(bench, view):
    writer = tprof.Writer()
    for word in ("Apple", "Melon"):
        writer.add([f"sort<{'vector<' * 40}{word}{'>' * 41}"])
    writer.save(bench.path / "a.tprof")
    text = on_terminal(bench, 100, {"NO_COLOR": "1"}, *view, "a.tprof")
    assert re.search("sort<.*Apple", text) and re.search("sort<.*Melon", text)
    assert max(map(len, text.splitlines())) <= 100


@unsanitized
@built_with("DW")
class TestDebugFiles:
    def test_a_debug_link_is_followed_only_to_the_right_build(self, bench):
        build(bench)
        separate(bench, "symbols")
        bench.run("objcopy", "--add-gnu-debuglink=symbols", "app")
        record(bench)
        assert hottest(bench) == WHOLE
        (bench.path / ".debug").mkdir()
        (bench.path / "symbols").rename(bench.path / ".debug/symbols")
        build(bench, "symbols", "-DRELEASE=2")
        assert hottest(bench) == WHOLE
        (bench.path / ".debug/symbols").unlink()
        assert "callee" not in hottest(bench)

    @pytest.mark.parametrize("flag", ["-gdwarf-4", "-gdwarf-5"])
    def test_split_dwarf(self, bench, flag):
        build(bench, "app", "-gsplit-dwarf", flag)
        record(bench)
        assert hottest(bench) == WHOLE
        build(bench, "other", "-gsplit-dwarf", flag, "-DRELEASE=2")
        next(bench.path.glob("other*.dwo")).rename(next(bench.path.glob("app*.dwo")))
        assert hottest(bench) == SYMBOLS_ONLY

    def test_compressed_sections(self, bench):
        build(bench, "plain")
        shutil.copy(bench.path / "plain", bench.path / "app")
        record(bench)
        for kind in ("zlib-gabi", "zlib-gnu"):
            bench.run("objcopy", f"--compress-debug-sections={kind}", "plain", "app")
            assert hottest(bench) == WHOLE

    @needs("dwz")
    def test_a_shared_file_of_dwz_is_checked_and_cached(self, bench):
        for name, release in (("app", 1), ("twin", 2), ("other", 3), ("other-twin", 4)):
            build(bench, name, f"-DRELEASE={release}", *["-Dinlined=wrongly"] * (release > 2))
        bench.run("dwz", "-m", "shared", "-r", "app", "twin")
        bench.run("dwz", "-m", "other-shared", "-r", "other", "other-twin")
        record(bench)
        assert hottest(bench, CACHE="1G") == WHOLE
        (bench.path / "other-shared").rename(bench.path / "shared")
        assert hottest(bench) == SYMBOLS_ONLY
        assert hottest(bench, CACHE="1G") == WHOLE

    @needs("debuginfod")
    @needs("ip")
    def test_debuginfod_is_asked_only_when_it_is_named(self, bench):
        """The server listens on every interface, so it gets a network with only loopback."""
        if subprocess.run(["unshare", "-rn", "true"], capture_output=True).returncode:
            pytest.skip("cannot make a network namespace")
        build(bench)
        separate(bench, "served/app.debug")
        server = bench.start(
            "unshare", "-rn", "sh", "-c",
            "ip link set lo up && echo up && exec debuginfod -d :memory: -p 8002 -c 1 -F served",
        )
        assert server.stdout.readline() == "up\n"
        inside = [
            "nsenter", "-t", server.pid, "-U", "-n", "--preserve-credentials", *EMULATOR, TICKPROF
        ]
        named = {"DEBUGINFOD_URLS": "http://127.0.0.1:8002", "no_proxy": "127.0.0.1"}

        def is_named(env):
            shutil.rmtree(bench.cache / "debuginfod_client", ignore_errors=True)
            return WHOLE in bench.run(*inside, "export", "-f", "folded", env=env).stdout

        record(bench)
        wait_until(lambda: is_named(named), "debuginfod's scan")
        assert not is_named({})
        bench.run(*inside, "record", "./app", env=named)
        assert not (bench.cache / "debuginfod_client").exists()

    def test_what_is_missing_is_said(self, bench):
        build(bench)
        separate(bench, "right/deep/any-name")
        (bench.path / "wrong").mkdir()
        build(bench, "wrong/app", "-DRELEASE=2")
        os.mkfifo(bench.path / "wrong/app.debug")
        record(bench)
        done = bench.tool("report", "--debug-path=wrong", "--debug-path=absent", CACHE=0)
        assert re.search(r"Names +no debug information for app \(\d+% .*no symbols", done.stdout)
        assert re.findall(r"--debug-path (\w+) matched nothing", done.stderr) == ["wrong", "absent"]
        done = bench.tool("report", "--debug-path=right", CACHE=0)
        assert "for app" not in done.stdout and "inlined" in done.stdout and not done.stderr


@unsanitized
@built_with("DW")
class TestCache:
    @pytest.mark.parametrize("filler", ["record", "info"])
    def test_names_outlive_the_binary(self, bench, filler):
        build(bench)
        record(bench, CACHE="1G" if filler == "record" else 0)
        if filler == "info":
            assert not list(bench.cache.iterdir())
            for reader in [bench.start(TICKPROF, "info") for _ in range(4)]:
                bench.finish(reader)
        assert all(re.fullmatch("[0-9a-f]+", name) for name in copies(bench))
        assert not [path for path in bench.cache.rglob("*") if path.stat().st_mode & 0o77]
        build(bench, "app", "-DRELEASE=2")
        assert hottest(bench, CACHE="1G") == WHOLE
        assert hottest(bench) == SYMBOLS_ONLY
        (bench.cache / "tickprof/build-id").chmod(0o777)
        assert hottest(bench, CACHE="1G") == SYMBOLS_ONLY

    def profile_of(self, bench, release):
        program = build(bench, f"app{release}", f"-DRELEASE={release}")
        identity = build_id(bench, program)
        NativeWriter(program, identity).write(bench.path / f"{release}.tprof", {"main": 1})
        return identity

    def test_the_least_recently_used_copy_goes_first(self, bench):
        ids = [self.profile_of(bench, release) for release in range(5)]
        cap = int(4.5 * (bench.path / "app4").stat().st_size)
        for release in (0, 1, 2, 3, 0, 4):
            bench.tool("info", f"{release}.tprof", CACHE=cap)
            for path in bench.cache.glob("tickprof/build-id/*"):
                os.utime(path, (0, path.stat().st_mtime - 10))
        assert copies(bench) == set(ids) - {ids[1]}

    def test_a_damaged_copy_is_replaced(self, bench):
        copy = bench.cache / "tickprof/build-id" / self.profile_of(bench, 1)
        bench.tool("info", "1.tprof")
        os.truncate(copy, 2000)
        bench.tool("info", "1.tprof")
        assert copy.read_bytes() == (bench.path / "app1").read_bytes()

    def test_a_command_goes_on_without_it(self, bench):
        self.profile_of(bench, 1)
        for prefix in (
            ["env", "-u", "HOME", "-u", "XDG_CACHE_HOME"],
            ["env", "-u", "XDG_CACHE_HOME", f"HOME={bench.cache}/absent"],
            ["env", f"XDG_CACHE_HOME={bench.path}/1.tprof"],
            ["prlimit", "--fsize=4096"],
        ):
            assert not bench.run(*prefix, TICKPROF, "info", "1.tprof").stderr
            assert not [path for path in bench.cache.rglob("*") if path.is_file()]
        assert "TICKPROF_CACHE takes" in bench.tool("info", CACHE="lots", status=2).stderr

    @pytest.mark.parametrize("options", ["size=4k", "ro"])
    def test_a_full_or_read_only_disk_is_left_alone(self, bench, options):
        if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
            pytest.skip("cannot make a mount namespace")
        self.profile_of(bench, 1)
        script = 'mount -t tmpfs -o "$1" none "$2" && "$3" info 1.tprof >out && find "$2" -type f'
        done = bench.run("unshare", "-rm", "sh", "-c", script, "sh", options, bench.cache, TICKPROF)
        assert not done.stdout and not done.stderr

    @as_root
    def test_root_leaves_nothing_in_the_home_of_another(self, bench):
        identity = self.profile_of(bench, 1)
        os.chown(bench.cache, 65534, 65534)
        bench.tool("info", "1.tprof")
        assert not list(bench.cache.iterdir())
        bench.run(*AS_NOBODY, shutil.copy(TICKPROF, bench.path), "info", "1.tprof")
        assert copies(bench) == {identity}


@unsanitized
@built_with("DW")
def test_a_redeploy_is_no_regression(bench):
    for release in (1, 2):
        build(bench, "app", f"-DRELEASE={release}")
        record(bench, out=f"v{release}", CACHE="1G")
    words = ("diff", "--threshold=30", "v1", "v2")
    cached = bench.tool(*words).stdout
    assert " inlined\n" in cached and "count as their callers" not in cached
    for more in ([], ["--focus=inlined|caller"], ["--ignore=inlined"]):
        text = bench.tool(*words, *more, CACHE=0).stdout
        assert "count as their callers in app" in text
        assert " inlined\n" not in text and " callee\n" in text


NAMED = {"main;parse": 700, "main;render": 300}
STRIPPED = {"@10;@20": 700, "@10;@30": 300}
MOVED = {"@50;@60": 700, "@50;@70": 300}
SAME_WORK = {
    "both stripped": (STRIPPED, {}, MOVED, "as [MODULE], in app"),
    "one stripped": (STRIPPED, {}, NAMED, "as [MODULE], in app"),
    "renamed file": (STRIPPED, {"path": "/opt/app-2"}, NAMED, "as [MODULE]"),
    "exports only": ({"main;parse": 700, "main;@30": 300}, {}, NAMED, "as [MODULE], in app"),
    "cut short": ({"[cut short];parse": 700, "main;render": 300}, {}, NAMED, "missing frames"),
    "no perf map": ({"main;[unknown]": 700, "main;render": 300}, {}, NAMED, "missing frames"),
    "no kernel": ({"[kernel]": 700, "main;render": 300}, {"method": 3}, NAMED, "methods differ"),
    "explicit frames": (
        {"=request;=parse": 700, "=request": 200, "[no frame]": 100}, {"method": 1},
        {"main;=request;parse;scan": 700, "main;=request;render": 200, "main": 100},
        "Only explicit frames",
    ),
}


@pytest.mark.parametrize("case", SAME_WORK)
def test_diff_compares_what_both_sides_know(bench, case):
    less, options, more, remark = SAME_WORK[case]
    NativeWriter(**options).write(bench.path / "less", less)
    NativeWriter(build_id="bb22").write(bench.path / "more", more)
    for paths in (("less", "more"), ("more", "less")):
        text = bench.tool("diff", "--threshold=1", *paths).stdout
        assert remark in text and "\n0 of " in text


@pytest.mark.parametrize(
    "before, options, after, grown",
    [
        (STRIPPED, {}, {"@10;@20": 300, "@10;@30": 700}, "app+0x30"),
        (
            STRIPPED, {"addresses": {"main": 0x10, "parse": 0x20, "render": 0x30}},
            {"main;parse": 300, "main;render": 700}, "render",
        ),
        ({**NAMED, "main;@8": 10}, {"build_id": "bb22"}, {**NAMED, "main;added": 500}, "added"),
        (
            {"@10;parse": 700, "@10;@30": 300}, {"build_id": "bb22"},
            {"@50;parse": 950, "@50;@70": 50}, "parse",
        ),
    ],
)
def test_diff_finds_a_regression_where_names_are_missing(bench, before, options, after, grown):
    NativeWriter().write(bench.path / "a", before)
    NativeWriter(**options).write(bench.path / "b", after)
    done = bench.tool("diff", "--threshold=5", "a", "b", status=3)
    assert re.findall(r"regression: (\S+) grew", done.stderr) == [grown]
