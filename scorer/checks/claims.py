"""The sentences of an answer that claim something, which the heuristics hold against evidence."""

import re
from abc import abstractmethod
from functools import lru_cache
from typing import ClassVar, NamedTuple

from shadowscore.scorer.case import Case
from shadowscore.scorer.checks.outcome import plain_label
from shadowscore.scorer.checks.sources import evidence_texts
from shadowscore.scorer.checks.text import sentences, without_code_blocks
from shadowscore.scorer.evaluator import Check
from shadowscore.scorer.result import Result, Role

_SOURCE = (
    r"(?:passages?|documents?|documentation|docs|manuals?|context|sources?|texts?|evidence"
    r"|information|articles?|excerpts?|records?|results?|knowledge base)"
)
_NOT = r"(?: not|n['’]t|not)"
_ABSTAINS = (
    rf"\b(?:i|we)(?:['’]m|['’]re| am| are| was| were| do| did| can| could| have| ca)?"
    rf"(?:{_NOT}| unable| no)\b[^,;]{{0,30}}\b(?:know|find|found|answer|say|tell|have|see|sure"
    r"|determine|provide|help|assist|able|confirm|locate|information|verify|give|certain)"
    rf"|\b{_SOURCE}\b[^,;]{{0,40}}(?:{_NOT}|\bnever) (?:\w+ly )?(?:say|mention|provide|contain"
    r"|specify|cover|state|include|give|address|answer|list|describe|offer|discuss|have|explain"
    r"|indicate)"
    r"|\b(?:no|not enough|insufficient|not any) (?:\w+ )?(?:information|mention|details)\b"
    r"|\b(?:unable|not possible|impossible) to (?:answer|determine|find|say|provide)"
    r"|\bcannot be (?:answered|determined)"
    rf"|{_NOT} (?:\w+ly )?(?:mentioned|specified|stated|covered|provided|found|given|addressed)"
    rf" (?:in|by) (?:\w+ ){{1,3}}{_SOURCE}|\b{_SOURCE} (?:is|are) silent"
    r"|^\W*(?:unanswerable|unknown)\W*$"
    r"|\bje ne (?:sais|trouve|peux) pas|\bno (?:lo )?sé\b|\bno (?:tengo|encuentro) "
    r"|\bweiß (?:es )?nicht|\bkeine (?:angaben|informationen)"
    r"|わかりません|分かりません|記載(?:が|は|されて)(?:あり|い)ません"
    r"|不知道|无法回答|没有(?:提到|找到|相关)"
)
_ABSTENTION_CLUE = (
    r"not\b|no\b|n['’]t|un(?:able|answ|known)|ne(?:ver| )|i(?:nsuf|mposs)|silent|nicht|keine"
    "|ません|不知道|无法|没有"
)
_COURTESY = (
    r"\W*+(?:(?:sure|certainly|of course|hello|hi|thanks|thank you|you(?:['’]re| are) welcome"
    r"|(?:i(?:['’]m| am) )?sorry|i apologi[sz]e|great question|good luck)\b[^,:;\d]{0,30}$"
    r"|(?:sure\W+)?(?:i(?:['’]d|['’]m| am| would)(?: be)? )?(?:happy|glad) to|i hope|hope th"
    r"|(?:please )?(?:let me know|feel free to (?:ask|reach|contact|let))"
    r"|if you (?:have|need) (?:any|more|further|other) (?:\w+ )?(?:question|help|assist|info))"
)
_REFERRAL = (
    r"\b(?:please|could|may want to|recommend|suggest|try) (?:you )?"
    r"(?:contact|ask|consult|check|refer|reach|provide|rephras)"
)
_CONTRAST = r"[,;] (?:but|however|although|though|so)\b,?|;"


class Claim(NamedTuple):
    start: int
    end: int
    text: str


def claims_of(case: Case) -> tuple[Claim, ...]:
    """Without code, questions, courtesies and admissions that the answer is not known."""
    if plain_label(case.outcome or "") in ("abstain", "clarify"):
        return ()
    return _claims(case.answer or "")


# Each heuristic asks in turn. The cache is tiny because an answer can be megabytes.
@lru_cache(maxsize=4)
def _claims(answer: str) -> tuple[Claim, ...]:
    found, abstained = [], False
    # Sample code is full of made-up names and numbers, but a block that stands alone is the answer.
    prose = without_code_blocks(answer)
    for start, end in sentences(prose if prose.strip() else answer):
        lowered = answer[start:end].lower()
        if lowered.rstrip().endswith(("?", "？")) or re.match(_COURTESY, lowered):
            continue
        if abstention := _abstention(lowered):
            abstained = True
            # "The manual does not say, but it is probably 40 Nm" still claims something.
            contrast = re.compile(_CONTRAST).search(lowered, abstention.end())
            if not contrast or _abstention(lowered[contrast.end() :]):
                continue
            start += contrast.end()
        if not (abstained and re.search(_REFERRAL, lowered)):
            found.append(Claim(start, end, answer[start:end]))
    return tuple(claim for claim in found if re.search(r"\w", claim.text))


def _abstention(sentence: str) -> re.Match[str] | None:
    # Ruling a sentence out is many times quicker than the pattern.
    return re.search(_ABSTENTION_CLUE, sentence) and re.search(_ABSTAINS, sentence)


class Heuristic(Check):
    """Compares the answer's claims with the evidence. It flags a trace and never decides it."""

    role: ClassVar[Role] = "heuristic"

    def evaluate(self, case: Case) -> Result:
        if case.answer is None:
            return Result.missing(case, "answer")
        evidence = evidence_texts(case)
        if not evidence:
            return Result.not_applicable("the case has no evidence to compare the answer with")
        claims = claims_of(case)
        if not claims:
            return Result.not_applicable("the answer claims nothing: it abstains, asks or is empty")
        return self.compare(case, claims, evidence)

    @abstractmethod
    def compare(self, case: Case, claims: tuple[Claim, ...], evidence: list[str]) -> Result: ...
