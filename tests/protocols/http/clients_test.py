"""curl, wrk and the websockets package against `loopyard serve`. Arguments: the command, and a transport."""

import asyncio
import json
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

COMMAND, TRANSPORT = sys.argv[1:3]
SKIPPED_STATUS = 77


class RealClients(unittest.TestCase):
    def setUp(self) -> None:
        self.manifest = Path(self.enterContext(tempfile.TemporaryDirectory())) / "engine.json"
        self.transport = TRANSPORT
        self.write_manifest()
        self.server = self.start(COMMAND, "serve", str(self.manifest))
        self.address = self.await_line("listening on ").split()[0].rstrip(",")

    def start(self, *command: str) -> "subprocess.Popen[str]":
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def write_manifest(self) -> None:
        self.manifest.write_text(json.dumps({
            "groups": {"workers": {"threads": 2, "transport": self.transport}},
            "servers": [{"listen": "127.0.0.1:0", "service": "http", "options": {"max_body_bytes": 4_000_000},
                         # A client that is refused while it uploads must not be reset for being slow to notice.
                         "socket": {"close_grace_ms": 30_000}}]}))

    def await_line(self, part: str) -> str:
        assert self.server.stdout
        seen = ""
        for line in self.server.stdout:
            if part in line:
                return line.partition(part)[2]
            seen += line
        self.fail(f"the server ended before saying {part!r}:\n{seen}")

    def swap(self) -> None:
        self.transport = "poll" if self.transport == TRANSPORT else TRANSPORT
        self.write_manifest()
        self.server.send_signal(signal.SIGHUP)
        self.assertIn(f"-> {self.transport}", self.await_line("workers: transport "))

    def curl(self, *arguments: str, body: bytes = b"") -> bytes:
        words = [f"http://{self.address}{word}" if word.startswith("/") else word for word in arguments]
        command = ["curl", "--disable", "--silent", "--show-error", "--noproxy", "*", *words]
        return subprocess.run(command, input=body, stdout=subprocess.PIPE, check=True).stdout

    def test_curl(self) -> None:
        self.assertEqual(self.curl("-w", " %{num_connects};", "/plaintext", "/plaintext"),
                         b"Hello, World! 1;Hello, World! 0;")
        for version in ("--http1.0", "--http2"):
            self.assertEqual(self.curl(version, "/plaintext"), b"Hello, World!")
        self.assertTrue(self.curl("--head", "/plaintext").endswith(b"Content-Length: 13\r\n\r\n"))
        for path, status in (("/nowhere", b"404"), ("/echo", b"405")):
            self.assertTrue(self.curl("-w", "%{http_code}", path).endswith(status))
        body = random.Random(1).randbytes(3_000_000)
        for header in ("Expect: 100-continue", "Expect:", "Transfer-Encoding: chunked"):
            upload = ("-H", header, "--data-binary", "@-", "/echo")
            self.assertTrue(self.curl(*upload, body=body) == body, header)
            self.assertTrue(self.curl("-w", "%{http_code}", *upload, body=2 * body).endswith(b"413"), header)

    def test_wrk_across_swaps(self) -> None:
        url = f"http://{self.address}/plaintext"
        for seconds in (2, 8, 32):  # on a busy machine one swap can outlast a short run
            wrk = self.start("wrk", "-t1", "-c16", f"-d{seconds}", "--timeout", "60", url)
            swaps = 0
            while wrk.poll() is None:
                self.swap()
                swaps += 1
            report = wrk.communicate()[0]
            self.assertNotRegex(report, "Socket errors|Non-2xx")
            if swaps > 1 and re.search(r"^ *[1-9]\d+ requests in", report, re.MULTILINE):
                return
        self.fail(f"no run had both requests and swaps. The last had {swaps} swaps:\n{report}")

    def test_websockets_across_swaps_and_a_drain(self) -> None:
        connect = import_module("websockets.client").connect
        invalid_state = import_module("websockets.exceptions").InvalidState
        large = random.Random(1).randbytes(3_000_000)

        async def talk() -> None:
            async with connect(f"ws://{self.address}/ws", max_size=None) as socket:
                for message in ("", "héllo", large):
                    await socket.send(message)
                    self.swap()
                    self.assertTrue(await socket.recv() == message)
                await socket.send(["in ", "three ", "fragments"])
                await (await socket.ping(b"there?"))
                self.assertEqual(await socket.recv(), "in three fragments")
                await socket.close(4000, "done")
                self.assertEqual((socket.close_code, socket.close_reason), (4000, "done"))

            async with connect(f"ws://{self.address}/ws") as socket:
                with suppress(invalid_state):  # the refusal can come before the empty fragment that ends the message
                    await socket.send([large, large[:1_000_001]])
                await socket.wait_closed()
                self.assertEqual(socket.close_code, 1009)

            async with connect(f"ws://{self.address}/ws") as socket:
                self.server.terminate()
                await socket.wait_closed()
                self.assertEqual(socket.close_code, 1001)

        asyncio.run(asyncio.wait_for(talk(), 60))
        self.assertEqual(self.server.wait(30), 0)


def why_not() -> str:
    if not (shutil.which("curl") and shutil.which("wrk") and find_spec("websockets")):
        return "it needs curl, wrk and python3-websockets"
    listing = subprocess.run([COMMAND, "plugins", "--json"], stdout=subprocess.PIPE, check=True).stdout
    usable = any(plugin["name"] == TRANSPORT and plugin["usable"] for plugin in json.loads(listing))
    return "" if usable else f"{TRANSPORT} is unusable here"


if __name__ == "__main__":
    if reason := why_not():
        print("Skipped:", reason)
        sys.exit(SKIPPED_STATUS)
    unittest.main(argv=sys.argv[:1])
