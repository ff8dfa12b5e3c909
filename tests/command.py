"""Running the `shadowscore` command as a user would, from a folder of their own."""

import contextlib
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from unittest import mock

from shadowscore.cli.app import main

PROGRAM = [sys.executable, "-c", "from shadowscore.cli.app import main; main()"]


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.split("\n") if line]

    @property
    def json(self):
        (row,) = self.rows
        return row


def shadowscore(folder, *arguments, env=None):
    """In this process, which saves the imports. An unexpected exception reaches the test."""
    out, err, code = io.StringIO(), io.StringIO(), 0
    with (
        contextlib.chdir(folder),
        mock.patch.dict(os.environ, env or {}),
        mock.patch.object(sys, "argv", ["shadowscore", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
    return Finished(code, out.getvalue(), err.getvalue())


def start_shadowscore(folder, *arguments, env=None):
    """As a process of its own, which can be killed. It writes to `log` in the folder."""
    with (folder / "log").open("a") as log:
        command = [*PROGRAM, *map(str, arguments)]
        return subprocess.Popen(
            command, cwd=folder, env=os.environ | (env or {}), stdout=log, stderr=log
        )
