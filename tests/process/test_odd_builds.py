"""Whole stacks and right names, however a module was linked or loaded."""

import os
import platform
import re

import pytest
from support import AS_NOBODY, LIBRARIES, SOURCE, as_root, needs, unsanitized

pytestmark = unsanitized
x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="only for x86-64")
NO_EH_FRAME = "-fno-asynchronous-unwind-tables -fno-unwind-tables -fomit-frame-pointer"
ARCHIVE = [LIBRARIES / "libtickprof.a", "-lz", "-ldl"]
AS_USER = AS_NOBODY if os.geteuid() == 0 else []


def build(flags, *tools, marks=()):
    return pytest.param(flags.split(), id=flags, marks=[*map(needs, tools), *marks])


def stacks_of(bench):
    """With only the names that the library found."""
    stacks = bench.folded("--no-debug-info", clock="cpu")
    return {stack.removesuffix(";[kernel]") for stack in stacks}


def record(bench, program, *words):
    bench.tool("record", "--hz", 1000, "--", program, *words)
    return stacks_of(bench)


def callees_of(stacks, chain):
    """Checks that the chain's last function has its whole stack, and returns what it calls."""
    last = chain.split(";")[-1]
    through = [stack for stack in stacks if last in stack.split(";")]
    matches = {stack: re.fullmatch(rf"_start;.*;{chain}(?:;(.*))?", stack) for stack in through}
    assert through and all(matches.values()), stacks
    return {match[1] for match in matches.values()}


def chain_of(stacks):
    return callees_of({re.sub(r"\.\w+\.\d", "", stack) for stack in stacks}, "main;outer;inner")


LINKERS = [
    build("-fuse-ld=bfd"),
    build("-fuse-ld=bfd -Wl,-z,ibtplt", marks=[x86_64]),
    build("-fuse-ld=lld", "ld.lld"),
    build("-fuse-ld=lld -Wl,-z,force-ibt", "ld.lld", marks=[x86_64]),
    build("-fuse-ld=mold", "mold"),
]


def stubs_of(stacks):
    """The functions in which the program's handler found it."""
    assert [stack for stack in stacks if "linger" in stack and "inner" not in stack] == []
    return {callee.split(";")[0] for callee in chain_of(stacks) if callee and "linger" in callee}


@x86_64
@pytest.mark.parametrize("flags", LINKERS)
def test_a_plt_stub_has_its_name_and_its_callers(bench, flags):
    program = bench.compile("chain", "call_chain.c", "-fno-builtin", *flags)
    assert stubs_of(record(bench, program, "labs")) == {"labs@plt"}


def stub_instructions(listing):
    """From objdump's: each address, the bytes pushed by then, and the function that is called."""
    for section in listing.split("Disassembly of section ")[1:]:
        # x86-64's header is entered with the stub's index on the stack. mold's pushes it itself.
        pushed = 8 if re.match(r"\.plt:\s+.*\n.*\tpush +0x", section) else 0
        name = "-"
        for line in section.splitlines():
            if label := re.fullmatch(r"\w+ <(.*)>:", line):
                name = stub[1] if (stub := re.fullmatch(r"(\w+)[@$]plt(got)?", label[1])) else "-"
            elif code := re.match(r" +(\w+):\t(?:bnd )?(?!nop|int3|xchg)(\w+)", line):
                yield code[1], f"{pushed} {name}"
                pushed += {"push": 8, "stp": 16}.get(code[2], 0)
                pushed *= code[2] not in ("jmp", "br")


def check_stubs(bench, flags, prefix="", emulator=()):
    sources = [SOURCE / f"lib/symbol/{name}.c" for name in ("plt", "dynamic")]
    program = bench.compile(
        "stubs", "plt_stubs.c", "-O0", "-D_GNU_SOURCE", f"-I{SOURCE}/lib", *sources, *flags,
        compiler=f"{prefix}gcc",
    )
    objdump = [f"{prefix}objdump", "-d", "--no-show-raw-insn", program]
    listing = bench.run(*objdump, "-j.plt", "-j.plt.sec", "-j.plt.got").stdout
    expected = dict(stub_instructions(listing))
    assert "0 strtoull" in expected.values() or "0 __isoc23_strtoull" in expected.values()
    text = re.findall(r"^ +(\w+):\t", bench.run(*objdump, "-j.text").stdout, re.M)
    expected.update(dict.fromkeys(text, "none"))
    ours = bench.run(*emulator, program, *expected).stdout.splitlines()
    assert dict(zip(expected, ours)) == expected


@needs("objdump")
@pytest.mark.parametrize("flags", LINKERS)
def test_every_instruction_of_a_plt_agrees_with_objdump(bench, flags):
    check_stubs(bench, flags)


@needs("aarch64-linux-gnu-gcc")
@needs("qemu-aarch64")
@pytest.mark.parametrize("flags", [build("-pie"), build("-no-pie -Wl,-z,force-bti,-z,pac-plt")])
def test_every_instruction_of_an_aarch64_plt_agrees_with_objdump(bench, flags):
    # This processor ignores the checks, which the C library's start files would fail.
    emulator = ["qemu-aarch64", "-cpu", "cortex-a57", "-L", "/usr/aarch64-linux-gnu"]
    check_stubs(bench, flags, "aarch64-linux-gnu-", emulator)


@pytest.mark.parametrize("flags", [
    build(NO_EH_FRAME),
    build(f"{NO_EH_FRAME} -gz=zlib -no-pie"),
    build(f"{NO_EH_FRAME} -gdwarf64 -fno-dwarf2-cfi-asm"),
    build("-Wl,--no-eh-frame-hdr -fomit-frame-pointer"),
])
def test_tables_without_a_search_table_are_indexed(bench, flags):
    program = bench.compile("chain", "call_chain.c", *flags)
    assert None in chain_of(record(bench, program))


def test_a_debug_frame_beyond_the_budget_is_reported(bench):
    program = bench.compile("chain", "call_chain.c", *NO_EH_FRAME.split())
    (bench.path / "zeros").write_bytes(bytes(33 << 20))
    bench.run("objcopy", "--update-section", ".debug_frame=zeros", program)
    done = bench.tool("record", "--hz", 1000, "--", program)
    assert f"{program}, since its .debug_frame does not fit" in done.stderr


@x86_64
@pytest.mark.parametrize("flags", [build("-static"), build("-static-pie -fPIE")])
def test_a_static_program_has_whole_stacks(bench, flags):
    program = bench.compile("chain", "call_chain.c", "-DLINKED", "-fno-builtin", *flags, *ARCHIVE)
    bench.path.chmod(0o777)
    bench.run(*AS_USER, program, "strlen", NATIVE=1, HZ=1000)
    (stub,) = stubs_of(stacks_of(bench))
    assert re.fullmatch(r"\w*strlen\w*@plt", stub)


def run_plugins(bench, steps, *flags, user=AS_USER):
    """a.so and b.so differ only in the name of a static function: inside_a or inside_b."""
    host = bench.compile("host", "plugin_steps.c", "-D_GNU_SOURCE", *ARCHIVE)
    for name in "ab":
        bench.compile(
            f"{name}.so", "plugin.c", "-shared", "-fPIC", "-DTICKPROF_DISABLE",
            f"-DINSIDE=inside_{name}", "-Wl,--no-as-needed", *flags,
        )
    bench.path.chmod(0o777)
    bench.run(*user, host, *steps.replace("./", f"{bench.path}/").split(), NATIVE=1, HZ=1000)
    return stacks_of(bench)


def insides(stacks):
    """The functions between the plugins' entry and the host's work."""
    callees = callees_of(stacks, "main;take_step;plugin_run")
    return {re.sub(r"0x\w+", "START", callee.split(";")[0]) for callee in callees if callee}


@pytest.mark.skipif(
    tuple(map(int, platform.libc_ver()[1].split("."))) < (2, 35), reason="needs glibc 2.35"
)
@pytest.mark.parametrize("steps", [
    "isolate ./a.so start run load ./b.so run",
    "start isolate ./a.so run unload isolate ./b.so run",
    "start load ./a.so isolate ./b.so run unload run",
    "start load ./a.so churn ./b.so run isolate ./b.so run",
])
def test_libraries_in_other_namespaces_are_found(bench, steps):
    assert insides(run_plugins(bench, steps)) == {"inside_a", "inside_b"}


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("steps, name", [
    ("load ./a.so start delete ./a.so run", "inside_a"),
    ("load ./a.so start move ./b.so ./a.so run", "inside_a"),
    ("load ./a.so delete ./a.so start run", "a.so+START"),
    ("load ./a.so move ./b.so ./a.so start run", "a.so+START"),
    ("load ./a.so move ./a.so ./old.so move ./b.so ./a.so start run", "inside_a"),
])
def test_a_library_that_leaves_its_path_gets_no_wrong_name(bench, steps, name, build_id):
    assert insides(run_plugins(bench, steps, f"-Wl,--build-id={build_id}")) == {name}


@as_root
def test_a_deleted_library_is_read_through_its_mapping(bench):
    try:
        open(next(os.scandir("/proc/self/map_files")).path, "rb").close()
    except PermissionError:
        pytest.skip("needs CAP_SYS_ADMIN")
    stacks = run_plugins(bench, "load ./a.so delete ./a.so start run", user=[])
    assert insides(stacks) == {"inside_a"}


@x86_64
def test_a_frame_whose_address_is_in_the_red_zone_is_found_on_the_task_clock(bench):
    bench.tool("record", "--hz", 1000, "--", bench.compile("zone", "red_zone.c"), PERF=1)
    if bench.info()["cpu_method"] == "cpu_timers":
        pytest.skip("needs perf_event_open")
    stacks = stacks_of(bench)
    assert callees_of(stacks, "main;calls_once") >= {"variant"}
    # A stale return address makes the caller doubtful, and no caller is better than a wrong one.
    assert "[cut short];shadowed" in stacks


def test_long_names_stay_whole_or_at_least_apart(bench):
    names = [letter * size + end for letter, size in (("f", 3000), ("g", 20000)) for end in "12"]
    loop = "for (clock_t end = clock() + 50000; clock() < end;) for (sum = 0; sum < 99999;) sum++;"
    (bench.path / "long.c").write_text(
        "#include <time.h>\nvolatile int sum;\n"
        + "".join(f"void {name}(void) {{ {loop} }}\n" for name in names)
        + f"int main(void) {{ {'(); '.join(names)}(); }}\n"
    )
    stacks = record(bench, bench.compile("long", bench.path / "long.c", "-O0"))
    found = sorted({name for stack in stacks for name in stack.split(";") if len(name) > 1000})
    assert found[:2] == names[:2]
    assert [bool(re.fullmatch(r"g{16000,}#[0-9a-f]{16}", name)) for name in found[2:]] == [True] * 2
