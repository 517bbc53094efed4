"""A real validator and the manifest reader judge the same documents. Arguments: manifest-verdicts, and manifests/."""

import copy
import json
import re
import subprocess
import sys
import unittest
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

READER, FOLDER = sys.argv[1], Path(sys.argv[2])
SCHEMA = json.loads((FOLDER / "manifest.schema.json").read_text())
SKIPPED_STATUS = 77
REMOVED = object()

Place = tuple[str | int, ...]


def group(**keys: Any) -> Any:
    return {"groups": {"workers": keys}}


def server(**keys: Any) -> Any:
    return {"servers": [keys]}


# Between them they have every key. Each is small, so that one mutation makes one mistake.
SEEDS = [
    {"$schema": "manifest.schema.json", "plugin_paths": ["mine"]},
    {"limits": {"max_queued_bytes": 2**20, "max_blocked_time_ms": 10}},
    {"admin": {"listen": "127.0.0.1:0", "lame_duck_ms": 10}},
    group(threads=2, io_ratio=70, max_pending_tasks=100, rebuild_threshold=0, cpus=[0]),
    group(transport="poll", chooser="hash", select_strategy="block", rejection_handler="reject"),
    group(threads=1, transport=["poll", {"name": "epoll", "options": {}}], chooser={"name": "hash", "options": {}}),
    group(threads=1, transport="none"),
    group(threads=1, transport=[{"name": "none", "options": {}}]),
    group(transport={"name": "poll", "options": {"any": 1}}),
    group(select_strategy={"name": "adaptive", "options": {"spin_us": 20}}),
    group(select_strategy={"name": "busy_wait", "options": {}}, rejection_handler={"name": "reject", "options": {}}),
    group(rejection_handler={"name": "backoff", "options": {"retries": 3, "pause_ms": 5}}),
    server(listen="unix:echo.sock", service="echo", boss="workers", workers="workers", options={}, proxy_protocol=True,
           max_connections=10),
    server(tls={"certificate": "a", "key": "b", "client_ca": "c", "alpn": ["h2"], "handshake_timeout_ms": 1}),
    server(socket={"high_water_mark": 2**31 - 1, "low_water_mark": 0, "max_queued_bytes": 2**31 - 1}),
    server(socket={"high_water_mark": 1, "low_water_mark": 0, "max_queued_bytes": 1, "pause_when_backed_up": False}),
    server(socket={"backlog": 7, "listener_per_loop": True, "stall_timeout_ms": 0, "close_grace_ms": 30}),
    server(socket={"keep_alive": True, "keep_alive_idle_seconds": 1, "keep_alive_interval_seconds": 1,
                   "keep_alive_probes": 1}),
    server(socket={"no_delay": False, "reuse_address": True, "reuse_port": True, "ipv6_only": True}),
    server(socket={"send_buffer_bytes": 4096, "receive_buffer_bytes": 4096, "traffic_class": 8}),
]

VALUES = [REMOVED, None, True, -1, 0, 1, 2.0, 2.5, 1e30, "", "1", "a\0b", "a\nb", "é" * 255, "x" * 255, "x" * 256, [],
          [1], ["word"], [[]], {}, {"unknown": 1}, "none", "block", "busy_wait", "adaptive", "reject", "backoff",
          "localhost:80", "[::1]:80", "unix:@name", "unix:", ":80", "localhost:", "a\nb:80"]

# What a schema cannot say, since it compares one value with another or counts bytes. There the reader is stricter.
BEYOND_A_SCHEMA = [r'\.(boss|workers) must be "workers"', r"low_water_mark must be a whole number from 0 to \d{1,9},",
                   r"must not be below high_water_mark", r'alpn\[0\] must be .* 255 bytes, not "é']


def walk(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    yield place, value
    if isinstance(value, (dict, list)):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(child, (*place, key))


def changed(document: Any, place: Place, value: Any) -> Any:
    holder = [copy.deepcopy(document)]
    parent: Any = holder
    *way, last = (0, *place)
    for key in way:
        parent = parent[key]
    if value is REMOVED:
        del parent[last]
    else:
        parent[last] = value
    return holder[0] if holder else None


class SchemaAndReader(unittest.TestCase):
    def setUp(self) -> None:
        kind = import_module("jsonschema").Draft7Validator
        kind.check_schema(SCHEMA)
        self.validator = kind(SCHEMA)
        self.reader = self.enterContext(
            subprocess.Popen([READER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"))
        self.excuses_used: set[str] = set()

    def complaint(self, document: Any) -> str:
        assert self.reader.stdin and self.reader.stdout
        print(json.dumps(document), file=self.reader.stdin, flush=True)
        line: str = self.reader.stdout.readline()
        self.assertTrue(line, f"the reader crashed on {document}")
        return line.strip()

    def judge(self, document: Any) -> bool:
        """Requires the two to agree, and says whether they took it."""
        complaint = self.complaint(document)
        is_valid = self.validator.is_valid(document)
        excuses = {excuse for excuse in BEYOND_A_SCHEMA if is_valid and re.search(excuse, complaint)}
        self.excuses_used |= excuses
        if is_valid == bool(complaint) and not excuses:
            with self.subTest(document=json.dumps(document)[:300]):
                self.fail(f"only the reader refuses it: {complaint}" if complaint else "only the schema refuses it")
        return not complaint

    def test_both_take_every_ready_manifest(self) -> None:
        files = list(FOLDER.parent.glob("examples/*/engine.json"))
        files += [file for file in FOLDER.rglob("*.json") if file.name != "manifest.schema.json"]
        self.assertGreater(len(files), 10)
        for file in files:
            self.assertTrue(self.judge(json.loads(re.sub(r"(?m)^\s*//.*", "", file.read_text()))), file)

    def test_each_has_the_keys_of_the_other(self) -> None:
        """The seeds have every key that either knows, and both take the seeds."""
        used: dict[tuple[Place, str], set[str]] = {}
        for seed in SEEDS:
            self.assertTrue(self.judge(seed), seed)
            for place, value in walk(seed):
                if isinstance(value, dict):
                    taken = self.complaint(changed(seed, (*place, "?"), 1)).partition("It takes ")[2]
                    used.setdefault((place, taken), set()).update(value)
        for (place, taken), keys in used.items():
            self.assertEqual(set(re.findall(r"[$\w]+", taken)) - {"and", "none"} - keys, set(), place)
        for place, rule in walk(SCHEMA):
            if place[-1:] == ("properties",):
                self.assertTrue(any(set(rule) <= keys for keys in used.values()), place)

    def test_they_agree_on_every_mutation(self) -> None:
        verdicts = []
        for seed in SEEDS:
            for place, value in walk(seed):
                bounds = re.search(r"from (\d+) to (\d+)", self.complaint(changed(seed, place, "")))
                edges = [int(bound) + step for bound in bounds.groups() for step in (-1, 0, 1)] if bounds else []
                verdicts += [self.judge(changed(seed, place, other)) for other in VALUES + edges]
                if isinstance(value, dict):
                    verdicts += [self.judge(changed(seed, (*place, key), {})) for key in ("unknown", "", "a\tb")]
        for count in (1024, 1025):
            for crowd in ({"plugin_paths": ["a"] * count}, {"servers": [{}] * count},
                          {"groups": {str(i): {} for i in range(count)}}):
                self.assertEqual(self.judge(crowd), count == 1024)
        self.assertGreater(min(verdicts.count(True), verdicts.count(False)), 300)
        self.assertEqual(self.excuses_used, set(BEYOND_A_SCHEMA))


if __name__ == "__main__":
    if not find_spec("jsonschema"):
        print("Skipped: it needs python3-jsonschema")
        sys.exit(SKIPPED_STATUS)
    unittest.main(argv=sys.argv[:1])
