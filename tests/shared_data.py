"""Public labelled data. Its licences keep it out of the repository."""

import json
import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("SHADOWSCORE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def data_file(name):
    path = DATA / name
    if not path.exists():
        pytest.skip(f"{name} is not in SHADOWSCORE_TEST_DATA")
    return path


def data_rows(name):
    with data_file(name).open(encoding="utf-8", newline="\n") as lines:
        return [json.loads(line) for line in lines]
