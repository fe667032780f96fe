"""A real `manyarms serve` on loopback, and a plain client for it."""

import http.client
import json
import os
import re
import subprocess
import sys

TOKEN = "the-token-of-these-tests"


class Served:
    """By default it is interpreted, since compiling is seldom the point."""

    def __init__(self, *words, port=0, **variables):
        environment = os.environ | {"MANYARMS_TOKEN": TOKEN, "NUMBA_DISABLE_JIT": "1"} | variables
        command = [sys.executable, "-m", "manyarms", "serve", *map(str, words), "--port", str(port)]
        self.process = subprocess.Popen(
            command, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        self.output = ""
        for line in self.process.stdout:
            self.output += line
            if line.startswith("Ready"):
                break
        ready = re.search(r"Ready at (http://127\.0\.0\.1:(\d+))", self.output)
        assert ready, self.output
        self.address, self.port = ready[1], int(ready[2])
        self.links = dict(re.findall(r"Voting link for (.*): (\S+)", self.output))

    def kill(self):
        """Returns what it printed after it was ready."""
        self.process.kill()
        with self.process:
            return "" if self.process.stdout.closed else self.process.stdout.read()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()


class Client:
    def __init__(self, port, study):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        self.root = f"/api/studies/{study}/"

    def call(self, path, body=None, key=None):
        headers = {"Authorization": f"Bearer {TOKEN}"} | ({"Idempotency-Key": key} if key else {})
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        try:
            self.connection.request(method, self.root + path, data, headers)
            reply = self.connection.getresponse()
            return reply.status, json.loads(reply.read())
        except BaseException:
            self.close()
            raise

    def close(self):
        self.connection.close()
