"""What a run records of its copy in the service that keeps its dataset."""

from shadowscore.scorer.case import Record


class Experiment(Record):
    id: str
    name: str
    link: str
    items_read_back: int
    """Each with all its scores."""
    confirmed: bool
    """Whether everything that was sent could be read back."""
