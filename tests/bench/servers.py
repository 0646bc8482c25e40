"""Debian's servers, and load for them on loopback."""

import os
import secrets
import socket
import subprocess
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
    server {{ listen 127.0.0.1:{port}; root .; }}
}}
"""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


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


def nginx_command(port: int, directory: Path) -> list[str]:
    (directory / "page.txt").write_text("".join(f"line {n * n}\n" for n in range(1000)))
    (directory / "nginx.conf").write_text(NGINX_CONFIGURATION.format(port=port))
    return ["/usr/sbin/nginx", "-e", "stderr", "-p", str(directory), "-c", "nginx.conf"]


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


@dataclass(frozen=True)
class Server:
    name: str
    command: Callable[[int, Path], list[str]]
    load: Callable[[int, float], None]


SERVERS = [
    Server(
        "redis-server",
        lambda port, _: ["redis-server", *redis_options(port)],
        converse(b"LPUSH l 7\r\nLTRIM l 0 99\r\nLRANGE l 0 99\r\nPING\r\n", b"+PONG", 50),
    ),
    Server(
        "memcached",
        lambda port, _: ["memcached", "-l", "127.0.0.1", "-p", str(port)],
        converse(b"set k 0 0 5 noreply\r\nvalue\r\nget k a b c d\r\n", b"END", 200),
    ),
    Server("nginx", nginx_command, fetch_pages),
    Server("postgres", postgres_command, run_transactions),
    Server(
        "python3",
        lambda port, _: ["/usr/bin/python3", "-m", "http.server", "-b", "127.0.0.1",
                         "-p", "HTTP/1.1", str(port)],
        converse(b"HEAD / HTTP/1.1\r\nHost: a\r\n\r\n", b"\r\n\r\n", 500),
    ),
    Server(
        "C++", word_server_command,
        converse(b"a tick and a tock and a tick " * 4 + b"\n", b"\n", 30),
    ),
]
