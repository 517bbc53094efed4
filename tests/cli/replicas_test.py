"""Replicas restart in turn behind HAProxy. Arguments: the command, and manifests/replicas, whose files are used."""

import csv
import http.client
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

COMMAND, FOLDER = sys.argv[1], Path(sys.argv[2])
HAPROXY = shutil.which("haproxy", path=os.environ.get("PATH", "") + ":/usr/sbin")
SKIPPED_STATUS = 77
PATIENCE = 40


def get(port: int, path: str) -> tuple[int, str]:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


class Replicas(unittest.TestCase):
    def setUp(self) -> None:
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.ports = {name: (self.reserve_port(), self.reserve_port()) for name in ("first", "second")}
        self.front, self.stats = self.reserve_port(), self.reserve_port()
        self.is_over = threading.Event()

    def reserve_port(self) -> int:
        """A port that the system picks, and gives to nobody else while its server is away."""
        holder = self.enterContext(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return int(holder.getsockname()[1])

    def start(self, *command: str, **variables: str) -> "subprocess.Popen[bytes]":
        process = self.enterContext(subprocess.Popen(command, env=os.environ | variables))
        self.addCleanup(process.kill)
        return process

    def until(self, what: str, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            try:
                if holds():
                    return
            except ConnectionRefusedError:
                pass
            time.sleep(0.02)
        self.fail(f"it never happened that {what}")

    def start_replica(self, name: str) -> "subprocess.Popen[bytes]":
        number = list(self.ports).index(name) + 1
        service, admin = self.ports[name]
        text = (FOLDER / f"{name}.json").read_text()
        manifest = self.scratch / f"{name}.json"
        manifest.write_text(text.replace(f':808{number}"', f':{service}"').replace(f':700{number}"', f':{admin}"'))
        self.assertNotRegex(manifest.read_text(), r':(808|700)\d"')
        replica = self.start(COMMAND, "serve", str(manifest))
        self.until(f"{name} is ready", lambda: get(admin, "/readyz")[0] == 200)
        return replica

    def start_haproxy(self) -> None:
        variables = {"FRONT": f"127.0.0.1:{self.front}", "STATS": f"127.0.0.1:{self.stats}"}
        for name, (service, admin) in self.ports.items():
            variables |= {name.upper(): f"127.0.0.1:{service}", f"{name.upper()}_ADMIN_PORT": str(admin)}
        self.start(str(HAPROXY), "-db", "-f", str(FOLDER / "haproxy.cfg"), **variables)
        self.until("HAProxy serves", lambda: get(self.front, "/plaintext")[0] == 200)

    def figure(self, server: str, column: str) -> str:
        rows = csv.DictReader(get(self.stats, "/;csv")[1].splitlines())
        return next(row[column] for row in rows if row["svname"] == server)

    def await_requests(self, name: str) -> None:
        wanted = int(self.figure(name, "hrsp_2xx")) + 100
        self.until(f"{name} answers requests", lambda: int(self.figure(name, "hrsp_2xx")) >= wanted)

    def load(self, seed: int) -> int:
        """Sends requests until the test is over, and never one twice. Even seeds keep to one connection."""
        chance, count = random.Random(seed), 0
        with closing(http.client.HTTPConnection("127.0.0.1", self.front, timeout=PATIENCE)) as connection:
            while not self.is_over.wait(0.002):
                body = chance.randbytes(chance.choice([1, 1000, 300_000])) if chance.random() < 0.5 else None
                connection.request(*(("POST", "/echo") if body else ("GET", "/plaintext")), body=body)
                response = connection.getresponse()
                self.assertEqual(response.status, 200)
                self.assertTrue(response.read() == (body or b"Hello, World!"))
                self.assertFalse(response.will_close)
                if seed % 2:
                    connection.close()
                count += 1
        return count

    def test_no_request_fails_while_each_restarts(self) -> None:
        replicas = {name: self.start_replica(name) for name in self.ports}
        self.start_haproxy()
        pool = self.enterContext(ThreadPoolExecutor(8))
        self.addCleanup(self.is_over.set)
        clients = [pool.submit(self.load, seed) for seed in range(8)]

        for name, replica in replicas.items():
            self.await_requests(name)
            replica.terminate()
            self.assertEqual(replica.wait(PATIENCE), 0)
            self.assertEqual(self.figure(name, "status"), "DOWN")
            self.start_replica(name)
            self.await_requests(name)

        self.is_over.set()
        print("Requests:", sum(client.result() for client in clients))
        # Nor did HAProxy have to hide a failure by trying again.
        for column in ("wretr", "wredis", "econ", "eresp", "hrsp_5xx"):
            self.assertEqual(self.figure("BACKEND", column), "0", column)


if __name__ == "__main__":
    if not HAPROXY or sys.platform != "linux":
        print("Skipped: it needs haproxy, and Linux to hold a port for a server")
        sys.exit(SKIPPED_STATUS)
    unittest.main(argv=sys.argv[:1])
