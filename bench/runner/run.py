"""Measures Loopyard beside its peers and prints Markdown tables. Nothing else should be running."""

import argparse
import json
import math
import os
import platform
import random
import re
import resource
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

import report
from catalog import CONTENDERS, SETS, Contender, Row, SocketRow, enters, kind_of
from samplers import Failed, Rig, Sampler, Unsupported, sampler

Named = TypeVar("Named", bound=Row | Contender)


def measure(rig: Rig, row: Row, contenders: Sequence[Contender], rounds: int) -> report.Result:
    """Starts every contender, then samples each once a round, in a new order every round."""
    result = report.Result(row.name, row.title)
    samplers: dict[str, Sampler] = {}

    @contextmanager
    def dropping_on_error(name: str) -> Iterator[None]:
        try:
            yield
        except (Failed, Unsupported) as error:
            (result.failed if isinstance(error, Failed) else result.unsupported)[name] = str(error)
            result.samples.pop(name, None)

    if isinstance(row, SocketRow) and row.mode == "idle":
        rounds = min(rounds, 2)  # Memory does not drift as time does.
    order = random.Random(row.name)
    with ExitStack() as running:
        for contender in contenders:
            with dropping_on_error(contender.name):
                if not rig.program(contender, kind_of(row)).exists():
                    raise Unsupported("not built")
                samplers[contender.name] = running.enter_context(sampler(rig, row, contender))
                result.samples[contender.name] = []
        for _ in range(rounds):
            for name in order.sample(list(result.samples), len(result.samples)):
                with dropping_on_error(name):
                    result.samples[name].append(samplers[name]())
    return result


def choose(candidates: Sequence[Named], patterns: str) -> list[Named]:
    wanted = patterns.split(",")
    names = [candidate.name for candidate in candidates]
    for pattern in wanted:
        if not any(fnmatchcase(name, pattern) for name in names):
            sys.exit(f"'{pattern}' matches none of: {', '.join(names)}")
    return [candidate for candidate in candidates if any(fnmatchcase(candidate.name, pattern) for pattern in wanted)]


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} CPUs, Linux {platform.release()}"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--set", choices=SETS, help="rows to choose from (default: main, or all with --rows)")
    parser.add_argument("--rows", metavar="NAMES", help="comma-separated names or globs, such as 'echo-256-64B,udp*'")
    parser.add_argument("--contenders", metavar="NAMES", default="*", help="the same, for contenders")
    parser.add_argument("--without", metavar="NAMES", help="contenders to leave out")
    parser.add_argument("--baseline", default="loopyard", choices=[contender.name for contender in CONTENDERS],
                        metavar="NAME", help="whose lead is shown (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=5, help="samples from each contender (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=0.25, help="length of a socket sample (default: %(default)s)")
    parser.add_argument("--json", type=argparse.FileType("w"), metavar="FILE", help="also write every sample here")
    parser.add_argument("--list", action="store_true", help="name the chosen rows and contenders, and stop")
    parser.add_argument("--programs", type=Path, metavar="DIR", help="where the built programs are",
                        default=Path(__file__).resolve().parents[2] / "build-bench" / "bin")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not 0 < arguments.seconds < math.inf:
        parser.error("--rounds and --seconds must be above 0")
    return arguments


def prepare_rig(programs: Path, seconds: float) -> Rig:
    if not (programs / "bench-load").exists():
        sys.exit(f"{programs} has no bench-load: scripts/bench builds it")
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        sys.exit("the benchmark needs two CPUs: one for the server and one for the load")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # Two hardware threads of one core would slow each other down.
    cores = {cpu: Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings").read_text() for cpu in cpus}
    load_cpu = next((cpu for cpu in cpus if cores[cpu] != cores[cpus[0]]), cpus[1])
    return Rig(programs.resolve(), cpus[0], load_cpu, seconds)


def main() -> int:
    arguments = parse_arguments()
    rows = choose(SETS[arguments.set or ("all" if arguments.rows else "main")], arguments.rows or "*")
    contenders = choose(CONTENDERS, arguments.contenders)
    if arguments.without:
        contenders = [kept for kept in contenders if kept not in choose(CONTENDERS, arguments.without)]
    if arguments.list:
        print(*(f"{row.name:32}{row.title}" for row in rows), sep="\n")
        print("\nContenders:", ", ".join(contender.name for contender in contenders))
        return 0

    rig = prepare_rig(arguments.programs, arguments.seconds)
    machine = describe_machine()
    print(f"{machine}. Rounds: {arguments.rounds}, of {rig.seconds} s on sockets.", report.legend(arguments.baseline))
    results = []
    for row in rows:
        if entrants := [contender for contender in contenders if enters(contender, row)]:
            results.append(measure(rig, row, entrants, arguments.rounds))
            print("\n" + report.markdown(results[-1], arguments.baseline), flush=True)
    if arguments.json:
        with arguments.json as file:
            json.dump({"machine": machine, "seconds": rig.seconds, "rows": list(map(asdict, results))}, file, indent=1)
    return int(any(result.failed for result in results))


if __name__ == "__main__":
    for ending in (signal.SIGINT, signal.SIGTERM):  # Unwinding is what kills the servers.
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    sys.exit(main())
