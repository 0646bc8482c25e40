"""Debian's servers, and load for them on loopback."""

import contextlib
import functools
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from truth import AS_NOBODY

USER = AS_NOBODY if os.geteuid() == 0 else []
# Without a password, any local user could run commands through the server.
POSTGRES_PASSWORD = secrets.token_hex(16)

NGINX_CONFIGURATION = """
daemon off; worker_processes 2; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off; gzip on; gzip_types *;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {{ listen 127.0.0.1:{port}{tls}; root .; }}
}}
"""


def free_ports(count: int) -> list[int]:
    """They are all held at once, so no two are the same."""
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        ports = [int(probe.getsockname()[1]) for probe in probes]
    return ports


def free_port() -> int:
    return free_ports(1)[0]


def await_port(port: int) -> None:
    deadline = time.monotonic() + 30
    while True:
        try:
            socket.create_connection(("127.0.0.1", port)).close()
            return
        except ConnectionRefusedError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def redis_options(port: int) -> list[str]:
    return [
        "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--pidfile", "redis.pid",
        "--enable-debug-command", "local",
    ]


def nginx_command(port: int, directory: Path, tls: str = "") -> list[str]:
    (directory / "page.txt").write_text("".join(f"line {n * n}\n" for n in range(1000)))
    (directory / "nginx.conf").write_text(NGINX_CONFIGURATION.format(port=port, tls=tls))
    return ["/usr/sbin/nginx", "-e", "stderr", "-p", str(directory), "-c", "nginx.conf"]


def nginx_tls_command(port: int, directory: Path) -> list[str]:
    (directory / "large.bin").write_bytes(bytes(256 * 1024))
    subprocess.run(
        [*USER, *"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost".split(),
         "-keyout", "key.pem", "-out", "cert.pem"],
        cwd=directory, check=True, capture_output=True,
    )
    tls = " ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem"
    return nginx_command(port, directory, f"{tls}; ssl_session_tickets off; keepalive_requests 8")


def copy_of(name: str, directory: Path) -> str:
    """The ordinary user may have no access to the source tree."""
    return str(shutil.copy(Path(__file__).with_name(name), directory))


def node_command(port: int, directory: Path) -> list[str]:
    return ["node", "--perf-basic-prof", copy_of("word_server.js", directory), str(port)]


def java_command(port: int, directory: Path) -> list[str]:
    return [
        "java", "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions",
        "-XX:+DumpPerfMapAtExit", copy_of("WordServer.java", directory), str(port),
    ]


@functools.cache
def python_with_trampolines() -> str | None:
    """The first on the path that the ordinary user can run with -X perf."""
    check = ["-X", "perf", "-c", (
        "import os, sys; assert sys.is_stack_trampoline_active();"
        "os.unlink(f'/tmp/perf-{os.getpid()}.map')"
    )]
    for directory in os.get_exec_path():
        for path in sorted(Path(directory).glob("python3.[1-9][0-9]")):
            if not subprocess.run([*USER, path, *check], capture_output=True).returncode:
                return str(path)
    return None


def http_server_command(python: list[str], port: int) -> list[str]:
    return [*python, "-m", "http.server", "-b", "127.0.0.1", "-p", "HTTP/1.1", str(port)]


def word_server_command(port: int, directory: Path) -> list[str]:
    program = directory / "word_server"
    if not program.exists():
        source = Path(__file__).with_name("word_server.cc")
        subprocess.run(["c++", "-O2", "-pthread", source, "-o", program], check=True)
    return [str(program), str(port)]


def postgres_tool(name: str) -> str:
    """Debian keeps each version's programs off the path."""
    found = Path("/usr/lib/postgresql").glob(f"*/bin/{name}")
    return str(max(found, key=lambda path: float(path.parts[-3]), default=name))


def pgbench(port: int, *options: str) -> None:
    """Waits for the server first: it listens before it takes clients."""
    target = ["-h", "127.0.0.1", "-p", str(port), "-U", "postgres"]
    env = {"PATH": os.defpath, "PGPASSWORD": POSTGRES_PASSWORD, "PGDATABASE": "postgres"}
    deadline = time.monotonic() + 30
    while subprocess.run([postgres_tool("pg_isready"), "-q", *target], env=env).returncode:
        if time.monotonic() > deadline:
            raise SystemExit("PostgreSQL did not start")
        time.sleep(0.05)
    ran = subprocess.run(
        [postgres_tool("pgbench"), *target, *options], env=env, text=True, capture_output=True
    )
    if ran.returncode:
        raise SystemExit(ran.stderr)


def postgres_command(port: int, directory: Path) -> list[str]:
    """The first call makes a cluster and pgbench's tables, so that no profile includes that."""
    data = directory / "cluster"
    command = [
        postgres_tool("postgres"), "-D", str(data), "-h", "127.0.0.1", "-p", str(port),
        "-c", "unix_socket_directories=", "-c", "fsync=off",
    ]
    if not data.exists():
        # A shell's pipe belongs to the ordinary user, who could not open one of ours by name.
        initdb = 'printenv PGPASSWORD | "$@" --pwfile=/dev/stdin'
        subprocess.run(
            [*USER, "sh", "-c", initdb, "sh", postgres_tool("initdb"), "--no-sync", "--no-locale",
             "--username=postgres", "--auth=scram-sha-256", str(data)],
            env={**os.environ, "PGPASSWORD": POSTGRES_PASSWORD},
            cwd=directory, check=True, stdout=subprocess.DEVNULL,
        )
        server = subprocess.Popen([*USER, *command], cwd=directory, stderr=subprocess.DEVNULL)
        with server:
            try:
                pgbench(port, "--initialize", "--scale=4")
            finally:
                server.terminate()
    return command


def run_transactions(port: int, seconds: float) -> None:
    pgbench(port, "--no-vacuum", "--client=4", f"--time={max(round(seconds), 1)}")


def postgres_jit_command(port: int, directory: Path) -> list[str]:
    return [
        "env", f"JITDUMPDIR={directory}", *postgres_command(port, directory),
        "-c", "jit_above_cost=0", "-c", "jit_profiling_support=on",
        "-c", "max_parallel_workers_per_gather=0",
    ]


def has_postgres_jit() -> bool:
    return any(Path(postgres_tool("postgres")).parent.parent.glob("lib/llvmjit.so"))


def run_queries(port: int, seconds: float) -> None:
    with tempfile.NamedTemporaryFile("w") as script:
        script.write(
            "SELECT bid, sum(aid % 7 * abalance + aid / 3), avg(aid % 11), max(length(filler))"
            " FROM pgbench_accounts WHERE aid % 5 <> 1 GROUP BY bid;"
        )
        script.flush()
        pgbench(port, "--no-vacuum", f"--file={script.name}", f"--time={max(round(seconds), 1)}")


def converse(request: bytes, ending: bytes, repeats: int) -> Callable[[int, float], None]:
    """Load that sends the request in batches and waits for each answer's ending."""

    def load(port: int, seconds: float) -> None:
        with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                connection.sendall(request * repeats)
                answers = b""
                while answers.count(ending) < repeats:
                    answers += connection.recv(1 << 20) or exit_on_hangup()

    return load


def exit_on_hangup() -> bytes:
    raise SystemExit("the server hung up")


def fetch_pages(port: int, seconds: float) -> None:
    subprocess.run(
        ["wrk", "-t1", "-c8", f"-d{seconds:.0f}", "-H", "Accept-Encoding: gzip",
         f"http://127.0.0.1:{port}/page.txt"],
        check=True, stdout=subprocess.DEVNULL,
    )


def fetch_with_tls(port: int, seconds: float) -> None:
    subprocess.run(
        ["wrk", "-t1", "-c8", f"-d{seconds:.0f}", f"https://127.0.0.1:{port}/large.bin"],
        check=True, stdout=subprocess.DEVNULL,
    )


def installed(*programs: str) -> Callable[[], bool]:
    return lambda: all(map(shutil.which, programs))


@dataclass(frozen=True)
class Server:
    name: str
    command: Callable[[int, Path], list[str]]
    load: Callable[[int, float], None]
    is_installed: Callable[[], object]


HEAD_REQUESTS = converse(b"HEAD / HTTP/1.1\r\nHost: a\r\n\r\n", b"\r\n\r\n", 500)
WORDS = converse(b"a tick and a tock and a tick " * 4 + b"\n", b"\n", 30)

SERVERS = [
    Server(
        "redis-server",
        lambda port, _: ["redis-server", *redis_options(port)],
        converse(b"LPUSH l 7\r\nLTRIM l 0 99\r\nLRANGE l 0 99\r\nPING\r\n", b"+PONG", 50),
        installed("redis-server"),
    ),
    Server(
        "memcached",
        lambda port, _: ["memcached", "-l", "127.0.0.1", "-p", str(port)],
        converse(b"set k 0 0 5 noreply\r\nvalue\r\nget k a b c d\r\n", b"END", 200),
        installed("memcached"),
    ),
    Server("nginx", nginx_command, fetch_pages, installed("/usr/sbin/nginx", "wrk")),
    Server("postgres", postgres_command, run_transactions, installed(postgres_tool("postgres"))),
    Server(
        "python3", lambda port, _: http_server_command(["/usr/bin/python3"], port), HEAD_REQUESTS,
        installed("/usr/bin/python3"),
    ),
    Server("C++", word_server_command, WORDS, installed("c++")),
]

# These have assembly or generated code.
RUNTIMES = [
    Server(
        "nginx-tls", nginx_tls_command, fetch_with_tls,
        installed("/usr/sbin/nginx", "wrk", "openssl"),
    ),
    Server("postgres-jit", postgres_jit_command, run_queries, has_postgres_jit),
    Server("node", node_command, WORDS, installed("node")),
    Server("java", java_command, WORDS, installed("java")),
    Server(
        "python3-perf",
        lambda port, _: http_server_command([str(python_with_trampolines()), "-X", "perf"], port),
        HEAD_REQUESTS, python_with_trampolines,
    ),
]
