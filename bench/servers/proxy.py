"""proxy.py loopyard|haproxy PROGRAM UPSTREAM prints an address, and becomes a TCP proxy on it with one thread."""

import json
import os
import socket
import sys


def in_memory(text: str) -> str:
    """A file that needs no cleaning up, for the program that replaces this one."""
    descriptor = os.memfd_create("configuration", 0)
    os.write(descriptor, text.encode())
    return f"/dev/fd/{descriptor}"


def loopyard(program: str, upstream: str) -> None:
    server = {"listen": "127.0.0.1:0", "service": "proxy", "options": {"upstreams": [upstream]}}
    manifest = in_memory(json.dumps({"groups": {"workers": {"threads": 1}}, "servers": [server]}))
    output, its_end = os.pipe()
    if os.fork() == 0:
        os.close(its_end)
        print(next(line.split()[-1] for line in os.fdopen(output) if " listening on " in line))
        return
    os.dup2(its_end, sys.stdout.fileno())
    os.execv(program, [program, "serve", manifest])


def haproxy(program: str, upstream: str) -> None:
    listener = socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN)
    listener.set_inheritable(True)
    print(f"127.0.0.1:{listener.getsockname()[1]}", flush=True)
    os.execv(program, [program, "-db", "-f", in_memory(f"""
global
    nbthread 1
    maxconn 4000
    tune.bufsize 65536
listen relay
    mode tcp
    timeout connect 3s
    timeout client 1h
    timeout server 1h
    bind fd@{listener.fileno()}
    server upstream {upstream}
""")])


if __name__ == "__main__":
    {"loopyard": loopyard, "haproxy": haproxy}[sys.argv[1]](sys.argv[2], sys.argv[3])
