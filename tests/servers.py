"""Real servers for tests, each on a free loopback port."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from tests.patience import Patience


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def program(name, *folders):
    """A program's path. Without it the test skips, or fails in CI, where all must be tested."""
    path = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return path


def wait_until(condition, seconds=60, what="the condition", progress=lambda: None):
    """Gives up after `seconds` in which no process worked and `progress()` stayed the same."""
    patience, reached = Patience(seconds), progress()
    while not (found := condition()):
        if (latest := progress()) != reached:
            patience, reached = Patience(seconds), latest
        if patience.seconds_left <= 0:
            raise TimeoutError(f"waited {seconds} s without progress for {what}")
        time.sleep(0.05)
    return found


def exit_code(process, seconds=30):
    wait_until(lambda: process.poll() is not None, seconds, what="the process to end")
    return process.returncode


class Server:
    """A process that can be killed and started again on the same port."""

    def __init__(self):
        self.port = free_port()
        self.process = None

    def listening(self):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
            return True
        return False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class Redis(Server):
    """Keeps nothing on disk, so a restart wipes it."""

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        server = shutil.which("valkey-server") or program("redis-server")
        self.process = subprocess.Popen([server, *options], stdout=subprocess.DEVNULL)
        wait_until(self.listening, what="Redis")

    def stop(self):
        self.process.kill()
        self.process.wait()


class Nginx(Server):
    """Serves one `location /` block. `files` are written beside its configuration."""

    def __init__(self, folder, location, **files):
        super().__init__()
        self.folder = folder
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        files["nginx.conf"] = f"""
            daemon off; master_process off; pid nginx.pid; events {{}}
            http {{
                access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                server {{ listen 127.0.0.1:{self.port}; {location} }}
            }}"""
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self):
        options = ["-p", self.folder, "-c", self.folder / "nginx.conf", "-e", "stderr"]
        self.process = subprocess.Popen([program("nginx", "/usr/sbin"), *options])
        wait_until(self.listening, what="nginx")

    def stop(self):
        self.process.kill()
        self.process.wait()


class Postgres(Server):
    def __init__(self):
        super().__init__()
        debian_folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.programs = Path(program("initdb", *debian_folders)).resolve().parent
        self.folder = Path(tempfile.mkdtemp(prefix="shadowscore-postgres-"))
        self.databases = 0
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync", "data")

    def _run(self, name, *arguments):
        command = [self.programs / name, *arguments]
        subprocess.run(
            command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL
        )

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync=off"
        self._run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate")

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self):
        self.databases += 1
        name = f"ledger{self.databases}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres", name)
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"
