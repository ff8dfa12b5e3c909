"""Do the passages that the answer cites exist, and are they the current version?"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from pydantic import ConfigDict, Field

from shadowscore.scorer import user_patterns
from shadowscore.scorer.case import Case, Passage
from shadowscore.scorer.checks.claims import reading_of
from shadowscore.scorer.checks.reasons import Span, listed, located
from shadowscore.scorer.checks.sources import conversation_texts, evidence_texts
from shadowscore.scorer.checks.structured import json_values
from shadowscore.scorer.checks.text import without_code
from shadowscore.scorer.evaluator import Check
from shadowscore.scorer.result import Result
from shadowscore.scorer.sessions import original_id
from shadowscore.scorer.user_patterns import UserPattern

_BRACKETED = r"\[\^?([^\[\]\n]{1,200})\](?!\()|【([^【】\n]{1,200})】"
_SOURCE_WORD = r"(?:passage|source|document|doc|excerpt|chunk|context|ref)s?"
_PREFIX = rf"{_SOURCE_WORD}(?:[: ]+#?|#?(?=\d+$))"
_NUMBERED = r"(?i)\bpassage #?(\d{1,2})\b"
_VERSION = (
    r"(?i),? ?(?:@ ?v?|\(?\b(?:v\.?|ver\.?|version|rev\.?|revision) ?)(\d[\w.-]{0,20}(?<!\.)"
    r"|(?<= )[A-Z]\b)\)?"
)
# What stands before a list of data: a key, an assignment, another list, or a word for one.
_BEFORE_A_LIST = (
    r"(?:[\"']\w[\w -]{0,40}[\"'] ?:|=|\b(?:list|array|vector)(?: is)?:?"
    rf"|(?:^|\n)[ -]*(?!{_SOURCE_WORD}|citation|reference|see)[a-z_]+:)\s*"
    r"(?:\[\s*(?:\[[^][]*\],\s*)*)?$|\[(?:\[[^][]*\], ?)+$"
)
# Citations also stand right after a word, so only a word that reads as code makes an index.
_VARIABLE = (
    r"(?<!\w)(?:\w+_\w*|[a-z]+[A-Z]\w*|\w+\.[a-z]\w+|[a-z]|items|arr|array|list|lst|rows?|cols?"
    r"|args|argv|values|nums|vec|matrix|df|buf|buffer|parts|tokens|elements)(?:\[\d+\])*$"
)
_USED_AS_CODE = r"\.[a-z_]| ?[-+]?= "
_RETIRED = {"superseded", "deprecated", "obsolete", "retired", "withdrawn"}


class _Citation(NamedTuple):
    span: Span
    id: str
    version: str | None


class Citations(Check):
    """Fails when the answer cites a passage that it was not given, or an outdated version.

    Does not test that the passage says what it is cited for.
    """

    revision: ClassVar[int] = 2
    model_config = ConfigDict(coerce_numbers_to_str=True)

    current: dict[str, str] = Field(default_factory=dict)
    """The current version, by passage id or by the part of it before `#`."""
    pattern: UserPattern | None = None
    """Matches one cited id, for answers that cite in a style of their own."""
    required: bool = False
    """Fail an answer that had evidence and cites none of it."""

    def evaluate(self, case: Case) -> Result:
        if case.answer is None:
            return Result.missing(case, "answer")
        if "evidence" in case.withheld:
            return Result.missing(case, "evidence")
        own = tuple(one for one in case.evidence if original_id(one) is None)
        if not own:
            return Result.not_applicable("the case has no evidence to cite")
        passages = _by_name(own)
        # An earlier turn's passage can be cited by its name. Its number was that turn's own.
        for earlier in case.evidence:
            if (name := _name(original_id(earlier) or "")) and not name.isdecimal():
                passages.setdefault(name, [earlier])
        cited = list(self._citations(case, self._citing_text(case.answer), passages))
        if not cited:
            return self._uncited(case)
        verdicts = {
            key: self._problem(*key, passages.get(_name(key[0]), []))
            for key in {(item.id, item.version) for item in cited}
        }
        wrong = [(item.span, text) for item in cited if (text := verdicts[item.id, item.version])]
        if not wrong:
            return Result.ok()
        return Result.failed(
            listed((text for _, text in wrong), "; "),
            **located(case.answer, (span for span, _ in wrong)),
        )

    def _citing_text(self, answer: str) -> str:
        """Of JSON only the values, in their places: its own brackets are lists."""
        values = None if self.pattern else json_values(answer)
        if values is None:
            return without_code(answer)
        pieces, position = [], 0
        for start, end in values:
            pieces += ["\n" * (start - position), answer[start:end]]
            position = end
        return without_code("".join(pieces))

    def _uncited(self, case: Case) -> Result:
        if self.required and reading_of(case).claims:
            return Result.failed("the answer cites no passage")
        return Result.not_applicable("the answer cites no passage")

    def _citations(
        self, case: Case, answer: str, passages: dict[str, list[Passage]]
    ) -> Iterator[_Citation]:
        if self.pattern:
            for start, end in user_patterns.spans(self.pattern, answer):
                yield _with_version(answer, (start, end), answer[start:end])
            return
        forms = {_form(passage.id) for passage in case.evidence if not original_id(passage)}
        candidates = [
            item
            for item in _candidates(answer)
            if _name(item.id) in passages
            or (_looks_like_an_id(item.id, forms) and not _is_index(answer, item))
        ]
        # A passage's own footnote marks and cross-references may be quoted.
        unknown = any(_name(item.id) not in passages for item in candidates)
        given = "\n".join([*evidence_texts(case), *conversation_texts(case)]) if unknown else ""
        quoted = {item.id for item in _candidates(given)}
        yield from (c for c in candidates if _name(c.id) in passages or c.id not in quoted)

    def _problem(self, cited: str, version: str | None, passages: list[Passage]) -> str | None:
        if not passages:
            return f"cites {cited}, which is not in the evidence"
        given = [passage.version for passage in passages if passage.version]
        current = self._current(passages)
        if version is None and given:
            version = current if current and _has(given, current) else given[0]
        if version and current and not _has([version], current):
            return f"cites version {version} of {cited}, but the current one is {current}"
        if version and given and not _has(given, version):
            return f"cites version {version} of {cited}, but the evidence is version {given[0]}"
        if all(_retired(passage) for passage in passages):
            return f"cites {cited}, which is marked as outdated"
        return None

    def _current(self, passages: list[Passage]) -> str | None:
        for passage in passages:
            stated = (
                self.current.get(passage.id)
                or self.current.get(passage.id.partition("#")[0])
                or passage.metadata.get("current_version")
            )
            if stated:
                return str(stated)
        versions = [passage.version for passage in passages if passage.version]
        return max(versions, key=_natural_order) if len(set(versions)) > 1 else None


def _candidates(text: str) -> Iterator[_Citation]:
    for match in re.finditer(_BRACKETED, text):
        inside = match[1] or match[2]
        if _is_data(match):
            continue
        # OpenAI's models write 【4:0†source】 for a search's first hit. A lone number, as in
        # 【7†source】, need not be a position in anything that the trace holds.
        if marked := re.match(r"(\d{1,3}:)?(\d{1,3})†", inside):
            inside = f"source {int(marked[2]) + 1}" if marked[1] else ""
        # Neither an index, as in rows[3], nor a list of numbers, as in "the range [0, 255]".
        if re.search(r"(?<![\w.])(?:0|\d{3,}|\d+\.\d+)(?![\w#-])", inside) and not re.search(
            r"[^\d\s,.-]", inside
        ):
            inside = inside if inside.isdigit() else ""
        for part in re.split(r"[;,](?! ?(?i:v\.? ?\d|ver|rev))| and ", inside):
            if part.strip():
                yield _with_version(text, match.span(), part.strip())
    for match in re.finditer(_NUMBERED, text):
        yield _Citation(match.span(), match[0], None)
    if "#" in text:
        for match in re.finditer(r"(?<![\w/.:\[#-])[\w.-]{1,100}+#\w++(?>[.-]\w++)*+", text):
            yield _with_version(text, match.span(), match[0])


def _is_data(bracketed: re.Match[str]) -> bool:
    text, (start, end) = bracketed.string, bracketed.span()
    before = text[max(0, start - 80) : start]
    if before.endswith("[") and text.startswith((",[", ", ["), end):
        return True
    # Ruling a sentence's end out is many times quicker than the pattern.
    clue = before.rstrip().endswith((":", "=", "[", ",", "list", "array", "vector", " is"))
    return clue and bool(re.search(_BEFORE_A_LIST, before))


def _is_index(text: str, cited: _Citation) -> bool:
    """As in `items[5]`."""
    start, end = cited.span
    before = text[max(0, start - 60) : start]
    if text[start] != "[" or not cited.id.isdecimal() or not re.search(r"[\w\]]$", before):
        return False
    return bool(re.search(_VARIABLE, before) or re.match(_USED_AS_CODE, text[end : end + 4]))


def _with_version(text: str, span: Span, cited: str) -> _Citation:
    inside = re.search(_VERSION + "$", cited)
    if inside and re.match(r"[, @(]", inside[0]) and inside.start():
        return _Citation(span, cited[: inside.start()], inside[1])
    after = re.compile(_VERSION).match(text, span[1])
    return (
        _Citation((span[0], after.end()), cited, after[1])
        if after
        else _Citation(span, cited, None)
    )


def _name(cited: str) -> str:
    """`[2]`, `Passage 2` and `source: 2` are one name."""
    name = cited.strip("[] ").casefold()
    return name[prefix.end() :] if (prefix := re.match(_PREFIX, name)) else name


def _form(identifier: str) -> str:
    return re.sub(r"\d+", "0", _name(identifier))


def _looks_like_an_id(cited: str, forms: set[str]) -> bool:
    """Brackets also hold placeholders, asides and years, which are not citations."""
    name = _name(cited)
    if name.isdecimal():
        return 0 < int(name) < 100 or ("0" in forms and name != "0" and not 1800 < int(name) < 2100)
    if re.fullmatch(r"[\w./-]+#[\w.-]+", name):
        return any("#" in form for form in forms)
    stems = {re.split(r"[-_:/]", form)[0] for form in forms if re.search(r"[-_:/]", form)}
    return " " not in name and (
        _form(cited) in forms or re.split(r"[-_:/]", name)[0] in stems - {name}
    )


def _by_name(evidence: tuple[Passage, ...]) -> dict[str, list[Passage]]:
    """Under every name that an answer can use: id, document, title, or position in the prompt."""
    passages = defaultdict(list)
    numbered = all(re.fullmatch(r"\d{1,2}", _name(passage.id)) for passage in evidence)
    for position, passage in enumerate(evidence, start=1):
        names = {passage.id, *(str(passage.metadata.get(key, "")) for key in ("title", "source"))}
        if not numbered or _name(evidence[0].id) == "0":
            names.add(str(position))
        for name in {_name(name) for name in names if name}:
            passages[name].append(passage)
    return passages


def _has(versions: list[str], wanted: str) -> bool:
    return _natural_order(wanted) in map(_natural_order, versions)


def _natural_order(version: str) -> list[str]:
    bare = re.sub(r"^(?:version|revision|rev|v)\.? ?(?=\w)", "", version.strip().casefold())
    return [part.zfill(20) for part in re.findall(r"\d+|[^\W\d]+", bare.removesuffix(".0"))]


def _retired(passage: Passage) -> bool:
    marks = passage.metadata
    return (
        marks.get("current") is False
        or str(marks.get("status")).casefold() in _RETIRED
        or any(marks.get(word) is True for word in _RETIRED)
    )
