"""A trace's spans as a tree, with each span's messages read once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from shadowscore.integrations.reader.messages import Turn, turns_of
from shadowscore.integrations.spans import Span
from shadowscore.scorer.times import EPOCH


def start_of(span: Span) -> datetime:
    return span.start or EPOCH


def end_of(span: Span) -> datetime:
    return span.end or start_of(span)


def root_of(spans: Sequence[Span]) -> Span:
    """The earliest root; without one, the earliest span whose parent is not here."""
    ids = {span.id for span in spans}
    return min(spans, key=lambda s: (not s.is_root, s.parent_id in ids, start_of(s), s.id))


class Tree:
    def __init__(self, spans: Sequence[Span]) -> None:
        self.spans = sorted(spans, key=lambda span: (start_of(span), end_of(span)))
        self.root = root_of(spans)
        ids = {span.id for span in spans}
        self._children: defaultdict[str | None, list[Span]] = defaultdict(list)
        for span in self.spans:
            is_top = span is self.root or span.parent_id not in ids
            self._children[None if is_top else span.parent_id].append(span)
        self._turns: dict[tuple[str, str], list[Turn]] = {}

    def walk(
        self, enter: Callable[[Span], object] = lambda _: True, below: Span | None = None
    ) -> Iterator[Span]:
        """Parents before children, and siblings by time. Skips what is under a span not entered."""
        waiting = self._children[below.id if below else None][::-1]
        while waiting:
            yield (span := waiting.pop())
            if enter(span):
                waiting += self._children[span.id][::-1]

    def children(self, span: Span) -> list[Span]:
        return self._children[span.id]

    def heard(self, span: Span) -> list[Turn]:
        return self._read(span.id, span.input, "user")

    def said(self, span: Span) -> list[Turn]:
        return self._read(span.id, span.output, "assistant")

    def _read(self, span_id: str, payload: object, role: str) -> list[Turn]:
        if (span_id, role) not in self._turns:
            self._turns[span_id, role] = turns_of(payload, role)
        return self._turns[span_id, role]
