"""The [calibration] table."""

from datetime import timedelta

from pydantic import Field

from shadowscore.scorer.settings import Duration, SettingsTable, Share


class CalibrationSettings(SettingsTable):
    min_items: int = Field(250, ge=2)
    """Items with both a human label and a verdict."""
    min_bad: int = Field(25, ge=1)
    """Of those, the items that people failed."""
    min_pearson: Share = 0.7
    """For graded scores."""
    min_kappa: Share = 0.6
    """For labels."""
    max_unscored: Share = 0.2
    """The share of labelled items on which the judge may give no verdict."""
    min_slice_items: int = Field(30, ge=2)
    """A smaller slice is too small to say that the judge fails there."""
    hold_back: float = Field(0, ge=0, lt=1)
    """The share of groups whose items are measured, and never shown."""
    anchor_items: int = Field(30, ge=1, le=1000)
    """How many labelled items are kept to be judged again."""
    anchor_every: Duration = timedelta(days=1)
    """0 turns the re-judging off."""
