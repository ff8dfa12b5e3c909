"""Words and sentences, in any script."""

import re
import unicodedata
from collections.abc import Iterator

from shadowscore.scorer.checks.reasons import Span

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces; Korean joins particles to its words.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
_INDIC = "\u0900-\u0963\u0966-\u0dff"
_PUNCTUATION = {code: " " for code in range(128) if not chr(code).isalnum()}
_SENTENCE = (
    r"(?=\S)(?:[^.!?\n。！？।]++|\.(?:(?<=\be\.g\.)|(?<=\bi\.e\.)|(?<=\b[A-Z]\.)(?! [A-Z][a-z]* )"
    r"|(?<=\b(?:Mr|Ms|Dr|St|vs)\.)|(?= [a-z]))|[.!?](?=[\w/=]))*+[.!?。！？।]*+[\"'”’)]*+"
)

STOP_WORDS = frozenset(
    """a about above after again all also am an and any are as at be because been before being below
    between both but by can could did do does doing down during each either few for from further had
    has have having he her here hers him his how i if in into is it its itself just may me might more
    most must my no nor not of off on once only or other our out over own s same shall she should so
    some such t than that the their them then there these they this those through to too under until
    up us very was we were what when where whether which while who whom whose why will with within
    would you your yours""".split()
)


def normalised(text: str) -> str:
    """Without differences of case, width or accents, composed or not."""
    if text.isascii():
        return text.lower()
    bare = re.sub(
        "[\u0300-\u036f\u0591-\u05c7\u064b-\u0652\u00ad]", "", unicodedata.normalize("NFKD", text)
    )
    return unicodedata.normalize("NFC", bare).casefold()


def words(text: str) -> list[str]:
    """Pairs of characters stand in for the words of a script without spaces."""
    text = normalised(text)
    if text.isascii():
        return text.translate(_PUNCTUATION).split()
    found = re.findall(f"(?:[^\\W_{UNSPACED}]++|[{_INDIC}])++", text)
    for run in re.findall(f"[{UNSPACED}]+", text):
        found += [run[at : at + 2] for at in range(max(1, len(run) - 1))]
    return found


def sentences(text: str) -> Iterator[Span]:
    return (match.span() for match in re.finditer(_SENTENCE, text) if match[0])


def without_code(text: str) -> str:
    """With Markdown code blanked out, and every position kept."""
    if "`" not in text:
        return text
    return re.sub(r"(?s)```.*?(?:```|\Z)|`[^`\n]{1,200}`", lambda code: " " * len(code[0]), text)
