"""Zadeh's notation, ``0.7/a + 0.3/b``: reading and writing its terms."""

import json
import math
import re
import unicodedata
from collections.abc import Hashable, Iterable
from numbers import Real

# Chinese textbooks print these signs, and often the digits, at full width.
_PLUS, _SLASH = "+＋", "/／∕"
_NUMBER = (
    r"[-+－＋−]?+(?:[0-9０-９]++(?:[.．][0-9０-９]*+)?+|[.．][0-9０-９]++)(?:[eE][-+]?[0-9]++)?+"
)
_END = rf"\s*+(?=[{_PLUS}]|\Z)"
_STOPS = "。；;，"
_NAME = re.compile(rf"[^{_PLUS}{_SLASH}=＝]*+[=＝]")
_TERM = re.compile(
    rf"""\s*+(?P<degree>{_NUMBER})\s*+[{_SLASH}]\s*+
    (?: (?P<quoted>"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{{4}})*+"){_END}
      | (?P<number>(?![0０][0-9０-９]){_NUMBER}){_END}  # Leading zeros mark a code such as 007.
      | (?P<word>[^"{_PLUS}{_SLASH}][^{_PLUS}{_SLASH}]*+){_END}
    )""",
    re.VERBOSE,
)


def read_terms(text: str) -> list[tuple[Hashable, float]]:
    """The label and the degree of each term, in order."""
    name = _NAME.match(text)
    text = text[name.end() if name else 0 :].strip().rstrip(_STOPS).rstrip()
    if text[:1] + text[-1:] in ("{}", "｛｝"):
        text = text[1:-1]
    position = 0
    terms: list[tuple[Hashable, float]] = []
    while position <= len(text):
        term = _TERM.match(text, position)
        if not term:
            found = re.split(f"[{_PLUS}]", text[position : position + 60])[0].strip()
            raise ValueError(
                f"Term {len(terms) + 1} must have the form degree/label, got {found!r}. Join terms "
                'with +, and put a label that holds + or / in double quotes: 0.5/"km/h".'
            )
        terms.append((_label(term), float(_ascii(term["degree"]))))
        position = term.end() + 1
    return terms


def write_terms(terms: Iterable[tuple[Hashable, float]], degree_format: str) -> str:
    """The terms as text that `read_terms` reads back."""
    return " + ".join(f"{degree:{degree_format}}/{_spelled(label)}" for label, degree in terms)


def _ascii(number: str) -> str:
    return unicodedata.normalize("NFKC", number).replace("−", "-")


def _label(term: re.Match[str]) -> Hashable:
    if term["quoted"]:
        return str(json.loads(term["quoted"]))
    if term["word"]:
        return term["word"].strip()
    number = _ascii(term["number"])
    if math.isinf(float(number)):
        raise ValueError(f"A label that is a number must be finite, got {number[:40]}")
    return int(number) if number.lstrip("+-").isdecimal() else float(number)


def _spelled(label: Hashable) -> str:
    text = str(label)
    if isinstance(label, Real):
        return text
    term = _TERM.fullmatch(f"1/{text}")
    is_plain = (
        term is not None
        and term["word"] == text == text.strip().rstrip(_STOPS)
        and text.isprintable()
    )
    return text if is_plain else json.dumps(text, ensure_ascii=False)
