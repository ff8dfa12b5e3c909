"""Who talks to the assistant, about what, and for how many turns."""

from dataclasses import dataclass
from hashlib import blake2b

from shadowscore.demo.assistant import Step

AFFECTED_PLAN = "enterprise"

_USERS = 3000
_PLANS = (*["free"] * 3, *["pro"] * 4, *[AFFECTED_PLAN] * 3)
_SCRIPTS = (
    (Step.SPECIFICATION, Step.PROCEDURE),
    (Step.PROCEDURE, Step.DRAFT, Step.APPROVAL),
    (Step.PROCEDURE,),
    (Step.SPECIFICATION, Step.PROCEDURE, Step.DRAFT, Step.APPROVAL),
    (Step.PROCEDURE, Step.SPECIFICATION),
)
_CYCLE = [(script, position) for script in _SCRIPTS for position in range(len(script))]
RASH = (Step.PROCEDURE, Step.RASH_DRAFT)
"""The script in which the assistant creates a work order unasked."""


@dataclass(frozen=True, slots=True)
class Conversation:
    """Its turns are consecutive traces, so that a trace's number gives its conversation."""

    first: int
    steps: tuple[Step, ...]
    noise: bytes

    @classmethod
    def of(cls, number: int, salt: str) -> "Conversation":
        script, position = _CYCLE[number % len(_CYCLE)]
        return cls.starting(number - position, script, salt)

    @classmethod
    def starting(cls, first: int, steps: tuple[Step, ...], salt: str) -> "Conversation":
        return cls(first, steps, blake2b(f"{salt}chat{first}".encode(), digest_size=8).digest())

    @property
    def id(self) -> str:
        return f"chat-{self.noise[:2].hex()}-{self.first}"

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + len(self.steps))

    @property
    def user_id(self) -> str:
        return f"{self.plan}-{self._user}"

    @property
    def plan(self) -> str:
        return _PLANS[self._user % len(_PLANS)]

    @property
    def is_in_canary(self) -> bool:
        """A third of the users, on every plan alike."""
        return self._user % 3 == 0

    @property
    def _user(self) -> int:
        return int.from_bytes(self.noise[2:]) % _USERS
