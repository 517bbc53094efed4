"""Who is measured, and on what."""

from dataclasses import dataclass, replace
from typing import Literal

Kind = Literal["server", "tasks", "proxy", "tls"]
KIB = 1024
MIB = 1024 * KIB


@dataclass(frozen=True)
class Contender:
    """Runs as bench-PROGRAM-KIND, with `options` after the row's arguments."""

    name: str
    program: str
    kinds: tuple[Kind, ...]
    options: tuple[str, ...] = ()
    warm_up_seconds: float = 0.0


CONTENDERS = (
    Contender("loopyard", "loopyard", ("server", "tasks", "proxy", "tls")),
    Contender("loopyard-adaptive", "loopyard", ("server", "tasks"), ("--strategy", "adaptive")),
    Contender("loopyard-io_uring", "loopyard", ("server", "tls"), ("--transport", "io_uring")),
    Contender("loopyard-poll", "loopyard", ("server",), ("--transport", "poll")),
    Contender("loopyard-coroutine", "loopyard", ("server",), ("--api", "coroutine")),
    Contender("haproxy", "haproxy", ("proxy",)),
    Contender("epoll", "epoll", ("server",)),
    Contender("io_uring", "io_uring", ("server",)),
    Contender("asio", "asio", ("server", "tasks", "tls")),
    Contender("libuv", "libuv", ("server", "tasks")),
    Contender("libevent", "libevent", ("server", "tasks")),
    Contender("netty", "netty", ("server", "tasks"), warm_up_seconds=3.0),
    # Debian has no uWebSockets. It is measured if you put a server that keeps the contract among the programs.
    Contender("uwebsockets", "uwebsockets", ("server",)),
)


def byte_size(size: int) -> str:
    return next(f"{size // unit} {name}" for unit, name in ((MIB, "MiB"), (KIB, "KiB"), (1, "B")) if size % unit == 0)


@dataclass(frozen=True)
class SocketRow:
    mode: Literal["echo", "frames", "udp", "churn", "idle"]
    connections: int
    size: int
    frames: int = 1
    unix: bool = False
    client_sleeps: bool = False
    proxied: bool = False  # The contender relays to the epoll server, which shares the load's CPU.
    tls: bool = False  # Version 1.3 with X25519 and a P-256 certificate, and a full handshake for each connection.
    without: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        frames = f"{self.frames}x" if self.mode == "frames" else ""
        size = byte_size(self.size).replace(" ", "")
        way = f"{'proxy-' * self.proxied}{'tls-' * self.tls}{'unix-' * self.unix}"
        return f"{way}{self.mode}-{self.connections}-{frames}{size}"

    @property
    def title(self) -> str:
        mode = {"udp": "UDP echo", "churn": "Connect, echo and close"}.get(self.mode, self.mode.capitalize())
        size = byte_size(self.size)
        load = f"{self.frames} of {size} a write" if self.mode == "frames" else size
        connections = f"{self.connections:,} connection{'s' * (self.connections > 1)}"
        waiting = ", a client that sleeps while it waits" * self.client_sleeps
        mode += " through a proxy" * self.proxied + " over TLS" * self.tls
        return f"{mode}{' over Unix sockets' * self.unix}, {connections}, {load}{waiting}"


@dataclass(frozen=True)
class HttpRow:
    connections: int
    pipelined: int
    headers: Literal["bare", "browser"] = "bare"

    @property
    def name(self) -> str:
        return f"http-{self.connections}-{self.pipelined}x{self.headers}"

    @property
    def title(self) -> str:
        return f"HTTP plaintext, wrk, {self.connections} connections, {self.pipelined} at once, {self.headers} headers"


@dataclass(frozen=True)
class TaskRow:
    name: str
    what: str
    case: str
    count: int
    producers: int = 1

    @property
    def title(self) -> str:
        return f"{self.what}, {self.count:,} times"


Row = SocketRow | HttpRow | TaskRow

# The churn, UDP and Unix rows compare with the floor, Asio and libuv.
FEWER_PEERS = ("io_uring", "libevent", "netty")

SOCKET_ROWS = (
    SocketRow("echo", 256, 64),
    SocketRow("echo", 1, 64, client_sleeps=True),
    SocketRow("echo", 16, 64 * KIB),
    SocketRow("frames", 64, 32, frames=256),
    SocketRow("frames", 64, 64, frames=32),
    SocketRow("echo", 64, 64, unix=True, without=FEWER_PEERS),
    SocketRow("frames", 64, 32, frames=256, unix=True, without=FEWER_PEERS),
    SocketRow("udp", 64, 64, without=FEWER_PEERS),
    SocketRow("churn", 16, 64, without=FEWER_PEERS),
    SocketRow("echo", 64, 64, client_sleeps=True, proxied=True),
    SocketRow("echo", 16, 64 * KIB, client_sleeps=True, proxied=True),
    SocketRow("churn", 16, 64, client_sleeps=True, proxied=True),
    SocketRow("echo", 64, 64, tls=True),
    SocketRow("echo", 16, 64 * KIB, tls=True),
    SocketRow("churn", 16, 64, tls=True),
    # These two peers keep buffers for each connection because that is fastest, so their size would say nothing.
    SocketRow("idle", 15_000, 64, without=("asio", "io_uring")),
)

HTTP_ROWS = (HttpRow(64, 16), HttpRow(64, 1), HttpRow(64, 16, "browser"), HttpRow(64, 1, "browser"))

TASK_ROWS = (
    TaskRow("execute", "`execute` from another thread", "execute", 2_000_000),
    TaskRow("repost", "`execute` on the loop, a task that reposts itself", "repost", 2_000_000),
    TaskRow("timers-cancel", "Arm, then cancel, a timer of 1-60 s", "cancel", 1_000_000),
    TaskRow("submit", "`submit().get()` round trip", "submit", 3_000),
    *(TaskRow(f"producers-{n}", f"`execute` from {n} threads", "execute", 500_000, n) for n in (2, 4, 8)),
    TaskRow("large-capture", "`execute` from another thread, 256 B captured", "large", 300_000),
    TaskRow("timers-fire", "Arm a timer of 0-9 ms and let it fire", "fire", 300_000),
    TaskRow("listener", "`submit` with a listener", "listener", 500_000),
    TaskRow("then", "A link of a `then` chain, made and run", "then", 500_000),
    TaskRow("next", "`next()` on a group of four", "next", 10_000_000),
    TaskRow("await", "`co_await` of a posted step", "await", 1_000_000),
)

# Shapes that nobody tunes for, which show whether a path is fast only on the main rows.
WIDE_ROWS: tuple[Row, ...] = (
    *(SocketRow("echo", 8, size) for size in (1, 300, 1500, 5000, 100_000, MIB)),
    SocketRow("echo", 1, 16 * MIB),
    *(SocketRow("echo", connections, 200) for connections in (1, 3, 50, 1000, 15_000)),
    SocketRow("frames", 1, 1, frames=5000),
    SocketRow("frames", 500, 100),
    SocketRow("frames", 20, 700, frames=7),
    SocketRow("frames", 8, 20_000, frames=10),
    SocketRow("frames", 1, 16 * MIB),
    SocketRow("echo", 4, 300_000, unix=True, without=FEWER_PEERS),
    SocketRow("udp", 1, 1, without=FEWER_PEERS),
    SocketRow("udp", 32, 1200, without=FEWER_PEERS),
    SocketRow("churn", 200, 3000, without=FEWER_PEERS),
    SocketRow("idle", 2000, 20_000, without=("asio", "io_uring")),
    *(replace(row, name=f"{row.name}-x10", count=10 * row.count) for row in TASK_ROWS),
)

MAIN_ROWS: tuple[Row, ...] = (*SOCKET_ROWS, *HTTP_ROWS, *TASK_ROWS)
SETS = {"main": MAIN_ROWS, "wide": WIDE_ROWS, "all": MAIN_ROWS + WIDE_ROWS}


def kind_of(row: Row) -> Kind:
    if isinstance(row, SocketRow) and row.proxied:
        return "proxy"
    if isinstance(row, SocketRow) and row.tls:
        return "tls"
    return "tasks" if isinstance(row, TaskRow) else "server"


def enters(contender: Contender, row: Row) -> bool:
    if isinstance(row, HttpRow):
        return contender.program in ("loopyard", "netty", "uwebsockets")
    if contender.program == "uwebsockets":
        return False
    return kind_of(row) in contender.kinds and not (isinstance(row, SocketRow) and contender.name in row.without)
