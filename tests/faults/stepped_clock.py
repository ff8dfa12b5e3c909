"""`shadowscore`, with its clock off by the seconds in ./clock."""

from datetime import datetime, timedelta
from pathlib import Path

from shadowscore.cli.app import main
from shadowscore.scorer import times


class Stepped(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.now(tz) + timedelta(seconds=float(Path("clock").read_text() or 0))


times.datetime = Stepped
main()
