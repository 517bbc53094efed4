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

    @property
    def is_peer(self) -> bool:
        return self.program != "loopyard"


CONTENDERS = (
    Contender("loopyard", "loopyard", ("server", "tasks", "proxy", "tls")),
    Contender("loopyard-adaptive", "loopyard", ("server", "tasks"), ("--strategy", "adaptive")),
    Contender("loopyard-io_uring", "loopyard", ("server", "tasks", "tls"), ("--transport", "io_uring")),
    Contender("loopyard-poll", "loopyard", ("server",), ("--transport", "poll")),
    Contender("loopyard-coroutine", "loopyard", ("server", "tasks"), ("--api", "coroutine")),
    Contender("haproxy", "haproxy", ("proxy",)),
    Contender("epoll", "epoll", ("server",)),
    Contender("io_uring", "io_uring", ("server",)),
    Contender("asio", "asio", ("server", "tasks", "tls")),
    Contender("libuv", "libuv", ("server", "tasks")),
    Contender("libevent", "libevent", ("server", "tasks")),
    Contender("netty", "netty", ("server", "tasks"), warm_up_seconds=2.4),
    # Debian has no uWebSockets. It is measured if you put a server that keeps the contract among the programs.
    Contender("uwebsockets", "uwebsockets", ("server",)),
)


def byte_size(size: int) -> str:
    units = ((MIB, "MiB"), (KIB, "KiB"), (1000, "kB"), (1, "B"))
    return next(f"{size // unit} {name}" for unit, name in units if size % unit == 0)


MODES = {
    "echo": "echo", "frames": "frames", "lines": "lines", "udp": "UDP echo", "churn": "connect, echo and close",
    "idle": "idle", "start": "process start to first reply", "post": "HTTP POST echo", "websocket": "WebSocket",
    "text": "WebSocket text",
}


@dataclass(frozen=True)
class SocketRow:
    mode: str
    connections: int
    size: int
    frames: int = 1
    loops: int = 1  # With more than one, the server shares the load's CPU.
    unix: bool = False
    client_sleeps: bool = False
    proxied: bool = False  # The contender relays to the epoll server, which shares the load's CPU.
    tls: bool = False  # Version 1.3 with X25519 and a P-256 certificate, and a full handshake for each connection.
    without: tuple[str, ...] = ()

    @property
    def service(self) -> str:
        return {"churn": "echo", "idle": "echo", "start": "echo", "text": "websocket"}.get(self.mode, self.mode)

    @property
    def name(self) -> str:
        way = f"{'proxy-' * self.proxied}{'tls-' * self.tls}{'unix-' * self.unix}"
        load = f"{self.frames}x" * (self.frames > 1) + byte_size(self.size).replace(" ", "")
        return f"{way}{self.mode}-{self.connections}-{load}" + f"-{self.loops}loops" * (self.loops > 1)

    @property
    def title(self) -> str:
        what = f"{'proxy ' * self.proxied}{'TLS ' * self.tls}{'Unix ' * self.unix}{MODES[self.mode]}"
        load = f"{self.frames:,} of " * (self.frames > 1) + byte_size(self.size)
        shape = f", {self.connections:,} × {load}" + f", {self.loops} loops" * (self.loops > 1)
        return what[0].upper() + what[1:] + shape * (self.mode != "start")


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
        return f"HTTP GET, {self.connections} × {self.pipelined} with {self.headers} headers"


@dataclass(frozen=True)
class TaskRow:
    name: str
    title: str
    case: str
    count: int
    producers: int = 1
    size: int = 64


Row = SocketRow | HttpRow | TaskRow


def write_row(size: int, count: int) -> TaskRow:
    label = byte_size(size)
    name = f"write-{label.replace(' ', '')}"
    return TaskRow(name, f"`write` of {label} from another thread", "write", count, size=size)


# The churn, UDP and Unix rows compare with the floor, Asio and libuv.
FEWER_PEERS = ("io_uring", "libevent", "netty")

# These two peers keep buffers for each connection because that is fastest, so their size would say nothing.
BUFFERED_PEERS = ("asio", "io_uring")

TASK_ROWS = (
    TaskRow("execute", "`execute` from another thread", "execute", 2_000_000),
    *(TaskRow(f"producers-{n}", f"`execute` from {n} threads", "execute", 500_000, n) for n in (2, 8)),
    TaskRow("large-capture", "`execute` with 256 B captured", "large", 300_000),
    TaskRow("repost", "A task that reposts itself", "repost", 2_000_000),
    TaskRow("timers-cancel", "Arm, then cancel, one of a million timers", "cancel", 1_000_000),
    TaskRow("timers-fire", "Arm a timer and let it fire", "fire", 300_000),
    TaskRow("submit", "`submit().get()`", "submit", 3_000),
    TaskRow("listener", "`submit` with a listener", "listener", 500_000),
    TaskRow("then", "A link of a `then` chain", "then", 500_000),
    TaskRow("await", "`co_await` a trip through the queue", "await", 1_000_000),
    TaskRow("next", "`next()` on a group of four", "next", 10_000_000),
    write_row(64, 500_000),
    write_row(64 * KIB, 5_000),
    TaskRow("call", "A client connects, asks and closes", "call", 3_000),
    TaskRow("engine", "Start an engine, run a task and stop", "start", 100),
)

# The main set, by the table of docs/performance.md that shows each row.
TABLES: dict[str, tuple[Row, ...]] = {
    "tasks": TASK_ROWS,
    "sockets": (
        SocketRow("echo", 256, 64),
        SocketRow("echo", 256, 64, loops=2, client_sleeps=True, without=("io_uring",)),
        SocketRow("echo", 1, 64, client_sleeps=True),
        SocketRow("echo", 16, 64 * KIB),
        SocketRow("frames", 64, 32, frames=256),
        SocketRow("frames", 64, 64, frames=32),
        SocketRow("lines", 64, 60, frames=100),
        SocketRow("echo", 64, 64, unix=True, without=FEWER_PEERS),
        SocketRow("udp", 64, 64, without=FEWER_PEERS),
        SocketRow("churn", 16, 64, without=FEWER_PEERS),
    ),
    "footprint": (SocketRow("idle", 15_000, 64, without=BUFFERED_PEERS), SocketRow("start", 1, 64)),
    "protocols": (
        HttpRow(64, 16),
        HttpRow(64, 1),
        HttpRow(64, 16, "browser"),
        SocketRow("post", 16, 100_000),
        SocketRow("text", 64, 100, frames=32),
        SocketRow("websocket", 16, 100_000),
        SocketRow("echo", 64, 64, tls=True),
        SocketRow("echo", 16, 64 * KIB, tls=True),
        SocketRow("churn", 16, 64, tls=True),
        SocketRow("echo", 64, 64, client_sleeps=True, proxied=True),
        SocketRow("echo", 16, 64 * KIB, client_sleeps=True, proxied=True),
        SocketRow("churn", 16, 64, client_sleeps=True, proxied=True),
    ),
}

# Shapes that nobody tunes for, which show whether a path is fast only on the main rows.
WIDE_ROWS: tuple[Row, ...] = (
    *(SocketRow("echo", 8, size) for size in (1, 1500, 100_000, MIB)),
    SocketRow("echo", 1, 16 * MIB),
    *(SocketRow("echo", connections, 200) for connections in (3, 1000, 15_000)),
    SocketRow("frames", 1, 1, frames=5000),
    SocketRow("frames", 500, 100),
    SocketRow("frames", 20, 700, frames=7),
    SocketRow("frames", 8, 20_000, frames=10),
    SocketRow("frames", 8, MIB),
    SocketRow("frames", 1, 16 * MIB),
    SocketRow("frames", 64, 32, frames=256, loops=2, client_sleeps=True, without=("io_uring",)),
    SocketRow("lines", 4, 1, frames=5000),
    SocketRow("lines", 8, 50_000, frames=3),
    SocketRow("frames", 64, 32, frames=256, unix=True, without=FEWER_PEERS),
    SocketRow("echo", 4, 300_000, unix=True, without=FEWER_PEERS),
    SocketRow("udp", 32, 1200, without=FEWER_PEERS),
    SocketRow("churn", 200, 3000, without=FEWER_PEERS),
    SocketRow("idle", 2000, 20_000, without=BUFFERED_PEERS),
    *(SocketRow("post", *shape) for shape in ((200, 1), (30, 5000), (8, MIB), (1, 16 * MIB))),
    *(SocketRow("websocket", *shape) for shape in ((1000, 1), (30, 3000), (8, MIB), (1, 16 * MIB))),
    SocketRow("text", 8, 300_000),
    SocketRow("echo", 1000, 1, tls=True),
    SocketRow("echo", 1, 16 * MIB, tls=True),
    *(write_row(*shape) for shape in ((1, 500_000), (1500, 100_000), (16 * MIB, 16))),
)

# Ten times as many operations should cost the same each.
LONG_ROWS = tuple(replace(row, name=f"{row.name}-x10", count=10 * row.count) for row in TASK_ROWS)

MAIN_ROWS = tuple(row for rows in TABLES.values() for row in rows)
SETS = {"main": MAIN_ROWS, "wide": WIDE_ROWS, "long": LONG_ROWS, "all": (*MAIN_ROWS, *WIDE_ROWS, *LONG_ROWS)}


def kind_of(row: Row) -> Kind:
    if isinstance(row, SocketRow) and row.proxied:
        return "proxy"
    if isinstance(row, SocketRow) and row.tls:
        return "tls"
    return "tasks" if isinstance(row, TaskRow) else "server"


def enters(contender: Contender, row: Row) -> bool:
    if kind_of(row) not in contender.kinds or (isinstance(row, SocketRow) and contender.name in row.without):
        return False
    if isinstance(row, TaskRow):  # An option counts only where it changes what runs.
        cases = {"loopyard-io_uring": ("call", "write", "start"), "loopyard-coroutine": ("call",)}
        return row.case in cases.get(contender.name, (row.case,))
    if isinstance(row, HttpRow) or row.service in ("post", "websocket"):
        return contender.name in ("loopyard", "loopyard-io_uring", "netty", "uwebsockets")
    return contender.name != "uwebsockets"
