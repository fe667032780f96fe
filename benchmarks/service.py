"""Requests a second from 16 clients, against an empty FastAPI endpoint. By the wall clock."""

import asyncio
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import manyarms as ma
from benchmarks.storage import ARMS, BOX, ITEMS
from benchmarks.timing import print_header, print_row

CLIENTS, SECONDS, ROUNDS, TOKEN = 16, 2, 3, "the-token-of-this-benchmark"
EMPTY = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.post("/api/studies/empty/{verb}")
async def empty():
    return {"id": 1}
uvicorn.run(app, port=int(sys.argv[1]), access_log=False, log_level="warning")
"""


async def client(port, study, until, waits):
    """Bare sockets, so that the clients take little of the machine."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def post(verb, body):
        began = time.perf_counter()
        writer.write(
            f"POST /api/studies/{study}/{verb} HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer "
            f"{TOKEN}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200"), head
        answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        waits.append(time.perf_counter() - began)
        return json.loads(answer)["id"]

    while time.perf_counter() < until:
        ticket = await post("ask", "{}")
        await post("tell", f'{{"id": {ticket}, "value": {ticket * 7919 % 11 % 2}}}')
    writer.close()


async def load(port, study, seconds):
    waits, began = [], time.perf_counter()
    await asyncio.gather(*(client(port, study, began + seconds, waits) for _ in range(CLIENTS)))
    return len(waits) / (time.perf_counter() - began), 1000 * statistics.median(waits)


def started(stack, *command):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {"MANYARMS_TOKEN": TOKEN}
    process = subprocess.Popen([*command, str(port)], env=environment, stdout=subprocess.DEVNULL)
    stack.enter_context(process), stack.callback(process.kill)
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return port
        time.sleep(0.1)
    sys.exit("a server did not start")


def main():
    spaces = {"arms": ARMS, "items": ITEMS, "box": BOX}
    with tempfile.TemporaryDirectory(dir=".") as folder, ExitStack() as stack:
        paths = [Path(folder, f"{name}.db") for name in spaces]
        for path, space in zip(paths, spaces.values(), strict=True):
            ma.Study.create(path, space).close()
        ours = started(stack, sys.executable, "-m", "manyarms", "serve", *paths, "--port")
        ports = {
            "empty": started(stack, sys.executable, "-c", EMPTY),
            **dict.fromkeys(spaces, ours),
        }
        rounds = [
            [asyncio.run(load(port, name, SECONDS)) for name, port in ports.items()]
            for _ in range(ROUNDS)
        ]
    medians = [sorted(each)[ROUNDS // 2] for each in zip(*rounds, strict=True)]
    print_header("endpoint", "requests /s", "median wait, ms", "share of empty", "target")
    for name, (rate, wait) in zip(ports, medians, strict=True):
        share = ("", "") if name == "empty" else (f"{rate / medians[0][0]:.2f}", "0.33")
        print_row(name, f"{rate:,.0f}", f"{wait:.1f}", *share)


if __name__ == "__main__":
    main()
