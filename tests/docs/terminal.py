"""Follows a guide as its reader would: saves its files, types its commands, reads the output."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from tests.servers import free_port, wait_until

_BLOCK = re.compile(r"(?ms)^```(\w+)\n(.*?)^```")
_FILE_NAME = re.compile(r"# ([\w.]+\.(?:toml|py))\n")
_PORTS = re.compile(r"\b(8377|9000)\b")
# Times, and the ids that are derived from them, differ from run to run.
_VARYING = re.compile(
    r"\d{8}-\d{6}-\w{6}|\d{4}-\d\d-\d\d[T ][\d:]+Z?|\b(?=\w*\d)[0-9a-f]{8,32}\b|\b[a-f]{8}\b"
    r"|(?:https://cloud\.langfuse\.com|http://127\.0\.0\.1:\d+)"
)


def _plain(text):
    return [" ".join(_VARYING.sub("#", line).split()) for line in text.splitlines()]


def lacking(shown, printed):
    """The first of the lines shown that was not printed, in order. `...` stands for any text."""
    rest = iter(_plain(printed))
    for line in filter(None, _plain(shown)):
        pattern = ".*".join(map(re.escape, line.split("...")))
        if line != "..." and not any(re.fullmatch(pattern, one) for one in rest):
            return line
    return None


class Terminal:
    def __init__(self, folder, env):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._folder, self._log = folder, folder / "terminal.log"
        self._env = os.environ | env | {"PATH": path, "PYTHONUNBUFFERED": "1"}
        self._ports, self._background = {"8377": free_port(), "9000": free_port()}, []
        self._log.touch()

    def follow(self, page):
        """A block that opens with a file's name is saved, and a `console` block is run."""
        commands = 0
        for language, block in _BLOCK.findall(page):
            if name := _FILE_NAME.match(block):
                (self._folder / name[1]).write_text(block, encoding="utf-8")
            elif language == "console":
                for step in re.split(r"(?m)^\$ ", block)[1:]:
                    self._type(*step.split("\n", 1))
                    commands += 1
        return commands

    def _type(self, command, shown):
        command = _PORTS.sub(lambda port: str(self._ports[port[0]]), command)
        if command.startswith("export "):
            self._env |= dict(one.split("=", 1) for one in command.split()[1:])
            return
        seen = len(self._log.read_text())
        with self._log.open("a") as log:
            where = {"cwd": self._folder, "env": self._env, "stdout": log, "stderr": log}
            process = subprocess.Popen(
                ["bash", "-c", command.removesuffix("&")], start_new_session=True, **where
            )

        def missing():
            return lacking(shown, self._log.read_text()[seen:])

        if command.endswith("&"):
            self._background.append(process)
        else:
            assert process.wait() == 0, f"$ {command}\n{self._log.read_text()[seen:]}"
        try:
            wait_until(lambda: not missing(), seconds=60 if self._background else 0)
        except TimeoutError:
            printed = self._log.read_text()[seen:]
            raise AssertionError(f"$ {command}\n{printed}\nlacks: {missing()}") from None

    def close(self):
        for process in self._background:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
