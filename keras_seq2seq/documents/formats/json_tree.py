"""JSON values with their spelling. `json.dumps` would respell numbers and escapes, and no library
keeps the comments that browser extensions and editors allow."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from keras_seq2seq.corpus.reading import MAX_NESTING, too_deep
from keras_seq2seq.errors import InputError

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_COMMENT = re.compile(rf"(?s)({_STRING}|\".*)|//[^\r\n]*|/\*.*?\*/|(/\*.*)")
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}},]|[^\s,:\[\]{{}}]+")


@dataclass(eq=False, slots=True)
class Value:
    line: int
    raw: str  # an object or an array has only its opening bracket here
    text: str = ""  # of a string
    members: list["Value"] = field(default_factory=list)
    key: str = ""  # in an array, its index
    head: str = ""  # the key as it is spelt, with its colon
    before: str = ""  # white space and comments, before its key
    after: str = ""
    inside: str = ""  # before its closing bracket

    @property
    def kind(self) -> str:
        return self.raw[0]

    def by_key(self) -> dict[str, "Value"]:
        return {member.key: member for member in self.members}

    def leaves(self) -> Iterator["Value"]:
        if self.kind not in "{[":
            yield self
        for member in self.members:
            yield from member.leaves()

    def __str__(self) -> str:
        closing = {"{": "}", "[": "]"}.get(self.kind, "")
        members = ",".join(map(str, self.members))
        return f"{self.before}{self.head}{self.raw}{members}{self.inside}{closing}{self.after}"


def parsed(name: str, text: str) -> Value:
    bare = _COMMENT.sub(lambda found: found[1] or found[2] or re.sub(".", " ", found[0]), text)
    try:
        json.loads(bare, strict=False, parse_int=str)
    except RecursionError:
        raise too_deep(name) from None
    except json.JSONDecodeError as error:
        advice = " JSON Lines are not translated in place." * (error.msg == "Extra data")
        raise InputError(
            f"{name}, line {error.lineno}: invalid JSON: {error.msg}.{advice}"
        ) from None
    tokens = _tokens(text, bare)
    root = _completed(next(tokens), tokens, name, depth=1)
    root.after = text[len(bare.rstrip()) :]
    return root


def _tokens(text: str, bare: str) -> Iterator[Value]:
    line, start, end = 1, 0, 0
    for token in _TOKEN.finditer(bare):
        line, start = line + text.count("\n", start, token.start()), token.start()
        string = json.loads(token[0], strict=False) if token[0][0] == '"' else ""
        yield Value(line, token[0], string, before=text[end:start])
        end = token.end()


def _completed(value: Value, tokens: Iterator[Value], name: str, depth: int) -> Value:
    """Reads on to the end of an object or an array."""
    if value.kind not in "{[":
        return value
    if depth > MAX_NESTING:
        raise too_deep(f"{name}, line {value.line}")
    while (token := next(tokens)).kind not in "}]":
        if token.kind == ",":
            value.members[-1].after = token.before
            continue
        member = _completed(next(tokens) if value.kind == "{" else token, tokens, name, depth + 1)
        member.key = token.text if value.kind == "{" else str(len(value.members))
        if value.kind == "{":
            member.head, member.before = token.raw + member.before, token.before
        value.members.append(member)
    value.inside = token.before
    return value
