"""What every table of settings shares. Each table is defined beside the code that it steers."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

from shadowscore.scorer.times import UNITS

_LARGEST_FILE = 1_000_000
_DURATION = re.compile(r"(?:\s*\d+(?:\.\d+)?\s*(?:ms|[wdhms]))+\s*")
_DURATION_PART = re.compile(r"([\d.]+)\s*(ms|[wdhms])")


class SettingsTable(BaseModel):
    """One table of shadowscore.toml. An unknown key is an error."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
    )


def parse_duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    if value in (0, "0"):
        return timedelta()
    if not isinstance(value, str) or not _DURATION.fullmatch(value):
        raise ValueError(f'{value!r} is not a duration; write it like "90s", "15m", "1h" or "7d"')
    seconds = sum(float(count) * UNITS[unit] for count, unit in _DURATION_PART.findall(value))
    if seconds > 5200 * UNITS["w"]:
        raise ValueError(f"{value!r} is longer than 100 years")
    return timedelta(seconds=seconds)


def read_text(path: Path) -> str:
    """A settings file, or a file that one names. Raises ValueError."""
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError(f"{path} is larger than 1 MB, the limit for a settings file")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8") from None


def _beside_settings_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


Duration = Annotated[timedelta, BeforeValidator(parse_duration)]
PositiveDuration = Annotated[timedelta, Field(gt=timedelta()), BeforeValidator(parse_duration)]
Share = Annotated[float, Field(ge=0, le=1)]
SettingsPath = Annotated[Path, AfterValidator(_beside_settings_file)]
"""Relative to the settings file, whose folder is `folder` in the validation context."""
