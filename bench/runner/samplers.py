"""Starts one contender on one row, warms it up, and takes samples from it."""

import http.client
import json
import math
import os
import select
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from catalog import Contender, HttpRow, Kind, Row, SocketRow, TaskRow

Sample = dict[str, float]
Sampler = Callable[[], Sample]
UNSUPPORTED_STATUS = 77
PATIENCE_SECONDS = 120.0


class Failed(Exception):
    """The contender crashed, hung or gave a wrong answer."""


class Unsupported(Exception):
    """The contender lacks what the row needs."""


@dataclass(frozen=True)
class Rig:
    programs: Path
    server_cpu: int
    load_cpu: int
    seconds: float

    def program(self, contender: Contender, kind: Kind) -> Path:
        return self.programs / f"bench-{contender.program}-{kind}"


class Child:
    """A program that answers in lines, and is killed at the end of its `with` block."""

    def __init__(self, command: list[object], cpu: int | None = None) -> None:
        self._errors = tempfile.TemporaryFile("w+")
        self._process = subprocess.Popen(
            [str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors,
            bufsize=0, preexec_fn=None if cpu is None else lambda: os.sched_setaffinity(0, {cpu}))
        self.pid = self._process.pid

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        with self._process, self._errors:
            self._process.kill()

    def ask(self) -> str:
        assert self._process.stdin
        try:
            self._process.stdin.write(b"\n")
        except BrokenPipeError:
            raise self._why_it_ended() from None
        return self.read_line()

    def read_line(self, patience: float = PATIENCE_SECONDS) -> str:
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], patience)[0]:
            raise Failed(f"no answer in {patience:.0f} s")
        line = self._process.stdout.readline()
        if not line:
            raise self._why_it_ended()
        return line.decode().strip()

    def check_alive(self) -> None:
        if self._process.poll() is not None:
            raise self._why_it_ended()

    def _why_it_ended(self) -> Exception:
        status = self._process.wait()
        self._errors.seek(0)
        reason = " ".join(self._errors.read().split())
        return Unsupported(reason) if status == UNSUPPORTED_STATUS else Failed(f"{reason} (status {status})".strip())


def make_identity(folder: str) -> str:
    """Returns a new file with a self-signed certificate and its key."""
    file = f"{folder}/identity.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
                    "-subj", "/CN=localhost", "-keyout", file, "-out", file], check=True, capture_output=True)
    return file


@contextmanager
def serving(rig: Rig, row: SocketRow, contender: Contender) -> Iterator[Callable[[float], Sample]]:
    """Yields a function that loads the contender's server for some seconds."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        address = f"unix:{folder}/socket" if row.unix else "127.0.0.1:0"
        start: list[object] = [rig.program(contender, "server"), row.service, address, "--loops", row.loops,
                               *contender.options]
        if row.tls:
            start = [rig.program(contender, "tls"), *start[1:], "--identity", make_identity(folder)]
        if row.proxied:
            upstream = Child([rig.programs / "bench-epoll-server", row.service, address], rig.load_cpu)
            start = [rig.program(contender, "proxy"), running.enter_context(upstream).read_line()]
        with Child(start, rig.server_cpu if row.loops == 1 else None) as server:
            command = [rig.programs / "bench-load", row.mode, server.read_line(), "--server", server.pid,
                       "--connections", row.connections, "--size", row.size, "--frames", row.frames,
                       "--wait", "sleep" if row.client_sleeps else "spin", "--tls", "on" if row.tls else "off"]

            def load(seconds: float) -> Sample:
                with Child([*command, "--seconds", seconds], rig.load_cpu) as generator:
                    try:
                        return dict(json.loads(generator.read_line(2 * seconds + PATIENCE_SECONDS)))
                    finally:
                        server.check_alive()  # A server's own last words say more than a reset does.

            yield load


@contextmanager
def traffic_sampler(rig: Rig, row: SocketRow, contender: Contender) -> Iterator[Sampler]:
    with serving(rig, row, contender) as load:
        # In several runs, because code that a JIT compiled for steady traffic is dropped at the first reconnection.
        for _ in range(4 if contender.warm_up_seconds else 0):
            load(contender.warm_up_seconds / 4)
        yield lambda: load(rig.seconds)


@contextmanager
def idle_sampler(rig: Rig, row: SocketRow, contender: Contender) -> Iterator[Sampler]:
    def sample() -> Sample:
        with serving(rig, row, contender) as load:  # A fresh process, with no freed memory to use again.
            return load(rig.seconds)

    yield sample


@contextmanager
def start_sampler(rig: Rig, row: SocketRow, contender: Contender) -> Iterator[Sampler]:
    def milliseconds() -> float:
        start = time.perf_counter()
        with Child([rig.program(contender, "server"), row.service, "127.0.0.1:0", *contender.options]) as server:
            host, port = server.read_line().split(":")
            with socket.create_connection((host, int(port))) as client:
                client.sendall(request := os.urandom(row.size))
                if client.recv(row.size, socket.MSG_WAITALL) != request:
                    raise Failed("a reply differs from its request")
                return (time.perf_counter() - start) * 1e3

    milliseconds()  # Brings its files into memory.
    yield lambda: {"milliseconds": milliseconds()}


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def http_sampler(rig: Rig, row: HttpRow, contender: Contender) -> Iterator[Sampler]:
    """wrk checks each reply's framing and status. It would be the bottleneck if it compared bodies too."""
    with Child([rig.program(contender, "server"), "http", "127.0.0.1:0", *contender.options], rig.server_cpu) as server:
        address = server.read_line()
        with closing(http.client.HTTPConnection(address, timeout=PATIENCE_SECONDS)) as client:
            client.request("GET", "/plaintext")
            if client.getresponse().read() != b"Hello, World!":
                raise Failed("a wrong body")

        def load(seconds: float) -> Sample:
            command = ["wrk", "-t1", f"-c{row.connections}", f"-d{math.ceil(seconds)}", "-s",
                       Path(__file__).with_name("wrk.lua"), f"http://{address}/plaintext", row.pipelined, row.headers]
            before = cpu_seconds(server.pid)
            with Child(command, rig.load_cpu) as wrk:
                while not (line := wrk.read_line(seconds + PATIENCE_SECONDS)).startswith("{"):
                    server.check_alive()
            cpu, run = cpu_seconds(server.pid) - before, json.loads(line)
            if run["errors"] or not run["requests"] or not cpu:
                raise Failed(f"{run['errors']} errors in {run['requests']} requests")
            rate = run["requests"] / run["seconds"]
            return {"rate": rate, "cpu_rate": run["requests"] / cpu, "busy": cpu / run["seconds"]}

        for _ in range(math.ceil(contender.warm_up_seconds)):
            load(1)
        yield lambda: load(rig.seconds)


@contextmanager
def task_sampler(rig: Rig, row: TaskRow, contender: Contender) -> Iterator[Sampler]:
    command = [rig.program(contender, "tasks"), row.case, row.count, "--producers", row.producers,
               "--size", row.size, *contender.options]
    with Child(command) as child:  # It pins its own threads.
        child.ask()
        # These cases have far less code to compile than a server has.
        warm = time.monotonic() + contender.warm_up_seconds / 3
        while time.monotonic() < warm:
            child.ask()
        yield lambda: {"nanoseconds": float(child.ask())}


def sampler(rig: Rig, row: Row, contender: Contender) -> AbstractContextManager[Sampler]:
    if isinstance(row, TaskRow):
        return task_sampler(rig, row, contender)
    if isinstance(row, HttpRow):
        return http_sampler(rig, row, contender)
    return {"idle": idle_sampler, "start": start_sampler}.get(row.mode, traffic_sampler)(rig, row, contender)
