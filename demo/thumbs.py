"""The thumbs that the assistant's users give, as the scores of a source."""

from collections.abc import AsyncIterator, Iterator, Sequence
from datetime import datetime, timedelta
from random import Random

from shadowscore.demo.settings import THUMBS
from shadowscore.demo.traffic import DemoTraffic
from shadowscore.integrations.feedback import Rechecked
from shadowscore.scorer.feedback import FeedbackScore
from shadowscore.scorer.hashing import uniform

_RATED = 0.12
_DISLIKED_IF_BAD, _DISLIKED_IF_GOOD = 0.7, 0.06


class DemoThumbs:
    """Some users rate one turn of their conversation: a faulty one, if it has one."""

    overlap: timedelta | None = None

    def __init__(self, traffic: DemoTraffic) -> None:
        self._traffic = traffic

    async def between(self, start: datetime, end: datetime) -> AsyncIterator[list[FeedbackScore]]:
        yield [one for one in self._scores() if start <= one.listed_at < end]

    async def recheck(self, missing: Sequence[FeedbackScore]) -> Rechecked:
        return Rechecked()

    def _scores(self) -> Iterator[FeedbackScore]:
        for conversation in self._traffic.conversations():
            if uniform(THUMBS, conversation.id) >= _RATED:
                continue
            dice, turns = Random(conversation.id), self._traffic.play(conversation)
            bad = [n for n, turn in zip(conversation.numbers, turns, strict=True) if turn.fault]
            head = self._traffic.head(dice.choice(bad or conversation.numbers))
            is_liked = dice.random() >= (_DISLIKED_IF_BAD if bad else _DISLIKED_IF_GOOD)
            at = head.end or head.start
            yield FeedbackScore(conversation.id, THUMBS, at, at, head.id, value=float(is_liked))
