"""An eval run's results file."""

import json
from pathlib import Path

from pydantic import ValidationError

from shadowscore.scorer.errors import InputError
from shadowscore.scorer.gate.run import FORMAT, Run


def read_run(path: Path) -> Run:
    try:
        data = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} is no run id, and cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}. `eval --out` writes run files.") from None
    if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise InputError(f"{path} has format version {data['format']}. Upgrade shadowscore.")
    try:
        return Run.model_validate(data)
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise InputError(f"{path} is not a run's results: {place}: {fault['msg']}.") from None
