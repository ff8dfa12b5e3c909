"""A user's folder, with its settings, its environment and its ledger."""

import json

from shadowscore.ledger.database import Ledger
from tests.command import shadowscore, start_shadowscore


class Project:
    def __init__(self, folder):
        self.folder, self.env, self._processes = folder, {}, []

    def settings(self, *tables):
        (self.folder / "shadowscore.toml").write_text("\n".join(tables), encoding="utf-8")

    def write(self, name, rows):
        lines = "".join(json.dumps(row, default=str) + "\n" for row in rows)
        (self.folder / name).write_text(lines, encoding="utf-8")
        return name

    def __call__(self, *arguments, code=0, **env):
        """Runs a command, and checks its exit code."""
        finished = shadowscore(self.folder, *arguments, env=self.env | env)
        assert finished.code == code, finished.out[-2000:] + finished.err[-2000:]
        assert "Traceback" not in finished.err, finished.err[-3000:]
        return finished

    def start(self, *arguments, **env):
        self._processes.append(start_shadowscore(self.folder, *arguments, env=self.env | env))
        return self._processes[-1]

    def stop(self):
        for process in self._processes:
            process.kill()
            process.wait()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def status(self):
        return self("status", "--json").json

    def ledger(self):
        default = f"sqlite:///{self.folder}/.shadowscore/ledger.db"
        return Ledger(self.env.get("SHADOWSCORE_DATABASE_URL", default))

    def score(self, *rows, code=0):
        return self("score", self.write("traces.jsonl", rows), "--json", code=code).rows
