"""The text of a TMX or XLIFF segment, without the codes that stand for its formatting."""

import re
from collections.abc import Collection, Iterator
from xml.etree.ElementTree import Element

_CODES = {"bpt", "ept", "it", "ph", "ut", "sub", "x", "bx", "ex", "sc", "ec"}
# These mark where a code stood. XML cannot hold either character.
_GAP = "\0"
_UNKNOWN = "\ufffe"  # a code that does not say what it stands for
_AROUND_GAPS = re.compile(f" ?[{_GAP}{_UNKNOWN}][ {_GAP}{_UNKNOWN}]*")

_BLOCKS = "br|hr|p|div|li|[oud]l|d[td]|t[rdh]|table|h[1-6]|blockquote|tab|cr|line-?break"
_BREAK_TYPE = re.compile(rf"(?i)(xlf:|x-(html-)?)?([lpc]b|newline|{_BLOCKS})")
_BREAK_CODE = re.compile(
    rf"(?i)</?(\w+:)?({_BLOCKS})[\s/>]|\\(line|par|tab|cell|page)\b"  # HTML, Office, RTF
    r"|\A(\s|\\[nrt]|&nbsp;|&#(9|10|13|160|x0*[9ad]|xa0);)++\Z"
)
_TYPES = ("type", "ctype", "subType")
_ORIGINALS = ("equiv-text", "equiv", "disp", "dispStart")
_REFERENCES = ("dataRef", "dataRefStart")


def inline_text(segment: Element | None, break_ids: Collection[str] = ()) -> str:
    """A code leaves one space if it stood for a break or beside a space, and else nothing.

    `break_ids` are those of XLIFF 2's original data that are breaks.
    """
    text = "" if segment is None else "".join(_pieces(segment, break_ids))

    def close(gap: re.Match[str]) -> str:
        if gap.start() == 0 or gap.end() == len(text):
            return ""
        before, after = text[gap.start() - 1], text[gap.end()]
        new_word = (before.islower() or before in ".!?:") and after.isupper()
        return " " if " " in gap[0] or (_UNKNOWN in gap[0] and new_word) else ""

    return _AROUND_GAPS.sub(close, text) if _GAP in text or _UNKNOWN in text else text


def is_break(original: str | None) -> bool:
    """Whether a code of the original document keeps words apart, as <br/> and a tab do."""
    return bool(original and _BREAK_CODE.search(original))


def _pieces(element: Element, break_ids: Collection[str]) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        space = f"{_GAP} " if _stands_for_break(child, break_ids) else ""
        if child.tag in _CODES:
            yield space or (_UNKNOWN if _is_unknown(child) else _GAP)
        elif child.tag == "cp":
            yield _code_point(child.get("hex", ""))
        else:
            yield space
            yield from _pieces(child, break_ids)
            yield space
        yield child.tail or ""


def _stands_for_break(code: Element, break_ids: Collection[str]) -> bool:
    return (
        any(_BREAK_TYPE.fullmatch(code.get(name, "")) for name in _TYPES)
        or any(is_break(code.get(name)) for name in _ORIGINALS)
        or any(code.get(name) in break_ids for name in _REFERENCES)
        or (code.tag in _CODES and is_break(code.text))
    )


def _is_unknown(code: Element) -> bool:
    described = any(code.get(name) for name in (*_TYPES, *_ORIGINALS, *_REFERENCES))
    return code.tag in ("ph", "x") and not code.text and not described


def _code_point(digits: str) -> str:
    try:
        return chr(int(digits, 16)).encode().decode()
    except (ValueError, OverflowError):
        return _GAP
