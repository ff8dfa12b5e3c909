"""The [gate] table."""

from pydantic import Field

from shadowscore.scorer.settings import SettingsTable, Share


class GateSettings(SettingsTable):
    metrics: tuple[str, ...] = ()
    """The scores that decide. Empty means those of every exact check and judge."""
    max_drop: float = Field(2, ge=0, le=100)
    """In points of 100."""
    max_unscored: Share = 0.05
