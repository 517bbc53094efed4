"""Starts one contender on one row, warms it up, and takes samples from it."""

import json
import os
import select
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from catalog import Contender, Kind, Row, SocketRow, TaskRow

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


@contextmanager
def serving(rig: Rig, row: SocketRow, contender: Contender) -> Iterator[Callable[[float], Sample]]:
    """Yields a function that loads the contender's server for some seconds."""
    service = row.mode if row.mode in ("frames", "udp") else "echo"
    with tempfile.TemporaryDirectory() as folder:
        address = f"unix:{folder}/socket" if row.unix else "127.0.0.1:0"
        with Child([rig.program(contender, "server"), service, address, *contender.options], rig.server_cpu) as server:
            command = [rig.programs / "bench-load", row.mode, server.read_line(), "--server", server.pid,
                       "--connections", row.connections, "--size", row.size, "--frames", row.frames,
                       "--wait", "sleep" if row.client_sleeps else "spin"]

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
def task_sampler(rig: Rig, row: TaskRow, contender: Contender) -> Iterator[Sampler]:
    command = [rig.program(contender, "tasks"), row.case, row.count, "--producers", row.producers, *contender.options]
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
    return (idle_sampler if row.mode == "idle" else traffic_sampler)(rig, row, contender)
