"""A PostgreSQL server that a test may stop."""

import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest


def setting(name):
    return os.environ.get(name) or pytest.skip(f"{name} is not set; source .ci/servers")


class Server:
    """A server of these tests' own, since they stop it. Its text has no encoding."""

    def __init__(self, folder):
        self.bin, self.folder = Path(setting("MANYARMS_TEST_POSTGRES_BIN")), folder
        self.user = "postgres" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(folder, self.user)
        self.call("initdb", "-U", "me", "-A", "trust", "-E", "SQL_ASCII", "--no-locale", "-N")
        self.start()

    def call(self, program, *words):
        command = [self.bin / program, "-D", "db", *words]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, capture_output=True)

    def start(self):
        options = f"-h '' -k {self.folder} -c extra_float_digits=0"
        self.call("pg_ctl", "-w", "-l", "log", "-o", options, "start")

    def stop(self):
        self.call("pg_ctl", "-m", "immediate", "stop")

    def url(self, study=None):
        return f"postgresql://me@/postgres?host={self.folder}&study={study or uuid.uuid4().hex}"
