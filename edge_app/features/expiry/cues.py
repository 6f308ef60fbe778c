"""Finding the words that say what a date is, in text that may have a misread letter."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

from edge_app.features.expiry.cue_words import CUE_WORDS, FILLER_WORDS, TRAILING_WORDS, CueKind
from edge_app.inference.text import as_read

MOST_WORDS = 7
"""In one cue. Each Chinese, Japanese or Korean character counts as a word."""
FORGIVING_FROM = 6
"""A cue of this many letters is known with one of them wrong, missing or added. An eastern character counts as two."""
LONG_WORD, LONG_WORD_LIKENESS = 8, 0.8
"""A single word of so many letters is known by its first and this share of all, as MANUFACT for MANUFACTURE."""
MOST_UNKNOWN_WORDS = 2
"""Between a long cue and its date."""
WEAK_UP_TO = 2
"""Letters. So short a cue may be part of a lot code, or the end of a word that was cut off."""
_TIME_AT_END = re.compile(r"\d\d?:\d\d(?::\d\d)? *$")
_LETTERS = re.compile(r"\D+|11?")
"""The Italian "il" is often read as ones."""
_WORD = re.compile(r"[A-Z]+|\d+|[^\W\dA-Z_]")


@dataclass(frozen=True)
class Cue:
    """A known phrase, in the spelling of the list of cues."""

    words: str
    kind: CueKind

    @property
    def weak(self) -> bool:
        return self.words.isascii() and len(_letters(self.words)) <= WEAK_UP_TO and self.words != "BB"


def _letters(text: str) -> str:
    return "".join(_WORD.findall(as_read(text)))


def _weight(letters: str) -> int:
    return len(letters) * (1 if letters.isascii() else 2)


def _one_short(letters: str) -> list[str]:
    return [letters[:index] + letters[index + 1 :] for index in range(len(letters))]


_NO_CUES = ("日期", "期至", "年月日")
"""What is left of cues of more than one kind when a character is lost."""
_EXACT = {_letters(words): Cue(words.upper(), kind) for kind, phrases in CUE_WORDS.items() for words in phrases}
_LONG_WORDS = [letters for letters, cue in _EXACT.items() if len(letters) > LONG_WORD and cue.words.isalpha()]
_NEARLY = {
    variant: cue
    for letters, cue in _EXACT.items()
    if _weight(letters) >= FORGIVING_FROM
    for variant in (letters, *_one_short(letters))
    if variant not in _NO_CUES
}


@lru_cache(1024)
def _known(letters: str) -> Cue | None:
    if letters in _EXACT:
        return _EXACT[letters]
    if (
        letters.isascii() and len(letters) < FORGIVING_FROM
    ):  # a neighbouring mark may be read as one more letter before it
        return _EXACT.get(letters[1:]) if len(letters) == 4 else _NEARLY.get(letters)
    return next((_NEARLY[variant] for variant in (letters, *_one_short(letters)) if variant in _NEARLY), None)


@lru_cache(256)
def _long_word(word: str) -> Cue | None:
    if len(word) < LONG_WORD:
        return None
    close = get_close_matches(word, [one for one in _LONG_WORDS if one[0] == word[0]], 1, LONG_WORD_LIKENESS)
    return _EXACT[close[0]] if close else None


def cues_in(text: str) -> Iterator[tuple[Cue, int, int]]:
    """Every cue with its start and end, overlapping ones too."""
    words = list(_WORD.finditer(text))
    for first, word in enumerate(words):
        letters = ""
        for last in words[first : first + MOST_WORDS]:
            letters += last[0]
            if cue := _known(letters) or (_long_word(letters) if last is word else None):
                yield cue, word.start(), last.end()


@lru_cache(256)
def cue_before(text: str) -> Cue | None:
    """The longest cue that ends `text`, but for a time and words such as DATE and ON. Failing that, a long cue may be
    followed by a word or two that are not known, such as a weekday."""
    text, ending = _TIME_AT_END.sub("", text), []
    for cue, _, end in cues_in(text):
        unknown = [word for word in _WORD.findall(text[end:]) if word not in FILLER_WORDS]
        telling = cue.kind not in ("lot", "number") and len(cue.words) >= FORGIVING_FROM
        if not unknown or (telling and len(unknown) <= MOST_UNKNOWN_WORDS and all(map(_LETTERS.fullmatch, unknown))):
            ending.append((-len(unknown), len(cue.words), cue))
    return max(ending, key=lambda found: found[:2])[2] if ending else None


def cue_after(text: str) -> Cue | None:
    """The Korean, Japanese or Chinese cue that starts `text`."""
    return next((Cue(word, kind) for word, kind in TRAILING_WORDS.items() if text.lstrip(" .").startswith(word)), None)


def word_before(text: str) -> str:
    """The Latin word that ends `text`, unless it only says that a date follows."""
    found = re.search(r"(?<![A-Z\d])[A-Z]{2,}(?=\W*$)", text)
    return found[0] if found and found[0] not in ("DATE", "DT", "DATUM") else ""
