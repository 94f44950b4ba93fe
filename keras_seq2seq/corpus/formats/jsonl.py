"""JSON: records on lines or in an array, and catalogues of messages. Numbers keep their spelling.

A catalogue is one object for each language, and its messages are matched by their keys.

ijson gives no line for a record or an error, respells 1e5 as 1E+5, refuses a tab in a string, and
turns a lone surrogate into "?". So arrays are walked here, and `json` parses each record.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from keras_seq2seq.corpus.columns import flattened, named_columns, usual_keys
from keras_seq2seq.corpus.files import DataFile, TextFile
from keras_seq2seq.corpus.formats.records import BLANK, Unreadable, record_rows, texts_of
from keras_seq2seq.corpus.reading import (
    MAX_LINE,
    MAX_NESTING,
    Reading,
    Row,
    Rows,
    too_deep,
    too_long,
)
from keras_seq2seq.errors import InputError, first_few, notify

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
_ARRAY_OF_RECORDS = re.compile(r"\s*\[(?=\s*[\[{\]])")
_INDENTED_RECORD = re.compile(r"\s*(?=\{[ \r]*\n)")
_BETWEEN_RECORDS = re.compile(r"[\s,]*")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)
_SHORT = 3000  # characters in a record whose full names cannot pass the limit
_STEPS = {"[": 1, "{": 1, "]": -1, "}": -1}
_MOST_FIELDS = 10  # of a record; a larger object may well have messages named "source" and "target"
# What browser extensions and their tools put beside a message.
_MESSAGE_NOTES = {
    *("description", "placeholders", "example", "meaning", "context", "comment", "note", "notes"),
    *("developer_comment", "id", "hash"),
}


def rows(file: DataFile, reading: Reading) -> Rows:
    text = TextFile(file, reading.encoding)
    start = next(text.blocks(), "")
    opening = _ARRAY_OF_RECORDS.match(start) or _INDENTED_RECORD.match(start)
    records = partial(_spread_records, text, opening[0]) if opening else partial(_lines, text)
    return record_rows(file.name, records, reading, ordered=False)


def _only_object(text: TextFile) -> dict[str, Any]:
    found = [record for _, record in islice(_spread_records(text, ""), 2)]
    if len(found) != 1 or not isinstance(found[0], dict):
        raise InputError(f"{text.name} is not one JSON object of messages, as its partners are.")
    return found[0]


def _lines(text: TextFile) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(text.lines(), start=1):
        if not (line := line.strip()):
            yield number, BLANK
            continue
        _check_nesting(line, text.name, number)
        try:
            record = _DECODER.decode(line.removesuffix(","))
        except json.JSONDecodeError:
            record = Unreadable("invalid JSON")
        if len(line) > _SHORT:
            _check_names(record, f"{text.name}, line {number}")
        yield number, record


def _spread_records(text: TextFile, opening: str) -> Iterator[tuple[int, Any]]:
    """Records that do not keep to a line each, read one at a time."""
    blocks = text.blocks()
    buffer, start, line = next(blocks, ""), len(opening), 1 + opening.count("\n")
    unclosed = "[" in opening
    while True:
        gap = _BETWEEN_RECORDS.match(buffer, start)
        assert gap
        start, line = gap.end(), line + gap[0].count("\n")
        if unclosed and buffer.startswith("]", start):
            start, unclosed = start + 1, False
            continue
        try:
            record, end = _DECODER.raw_decode(buffer, start)
        except RecursionError:
            raise too_deep(f"{text.name}, line {line}") from None
        except json.JSONDecodeError as error:
            _check_nesting(buffer[start : error.pos], text.name, line)
            block = next(blocks, None)
            if block is None and start == len(buffer) and not unclosed:
                return
            near_end = error.msg.startswith("Unterminated") or len(buffer) - error.pos < 16
            if block is None or not near_end:
                line += buffer.count("\n", start, error.pos)
                raise InputError(f"{text.name}, line {line}: invalid JSON: {error.msg}.") from None
            if len(buffer) - start > MAX_LINE:
                raise too_long(f"{text.name}, line {line}", "a record") from None
            # Doubling the buffer keeps the repeated parsing linear.
            held = len(buffer) - start
            more = islice(blocks, min(held, MAX_LINE - held) // len(block))
            buffer, start = "".join([buffer[start:], block, *more]), 0
            continue
        _check_nesting(buffer[start:end], text.name, line)
        if end - start > _SHORT:
            _check_names(record, f"{text.name}, line {line}")
        yield line, record
        start, line = end, line + buffer.count("\n", start, end)


def _check_nesting(record: str, name: str, number: int) -> None:
    if record.count("[") + record.count("{") <= MAX_NESTING:
        return
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(record):
        depth += _STEPS.get(token[0], 0)
        if depth > MAX_NESTING:
            raise too_deep(f"{name}, line {number}")


def _check_names(record: Any, where: str) -> None:
    """A field's full name repeats those of its parents, so names can far outgrow their record."""
    if _repeated(record, 0) > MAX_LINE:
        raise too_long(where, "a record with its fields' full names")


def _repeated(value: Any, parents: int) -> int:
    if isinstance(value, dict):
        return sum(parents + _repeated(each, parents + len(key)) for key, each in value.items())
    return 0


def holds_messages(file: DataFile, reading: Reading, asked_by_locale: bool = False) -> bool:
    """Whether it is one object, and not a record with a source and a target of its own.

    If the flags name the files' locales, its keys do not matter: an app may list its languages.
    """
    try:
        entries = _only_object(TextFile(file, reading.encoding))
    except InputError:
        return False
    if asked_by_locale:
        return True
    keys = list(flattened(entries))
    names = [column for column in reading.columns if isinstance(column, str)]
    if len(names) > 1 and all(named_columns(name, keys) for name in names):
        return False
    if (is_record := bool(usual_keys(keys))) and len(keys) > _MOST_FIELDS:
        notify(
            f"{file.name}: took it for one record, since it has a source and a target. If it is a "
            "catalogue of messages, give the languages as --source and --target."
        )
    return not is_record


def matched_rows(files: Sequence[DataFile], reading: Reading) -> Rows:
    """A row for each message of the first file, with the others' messages under its key."""
    texts = [TextFile(file, reading.encoding) for file in files]
    keys = set(_messages(texts[0]))
    for text in texts[1:]:
        if extra := [key for key in _messages(text) if key not in keys]:
            notify(
                f"{text.name}: skipped {len(extra):,} with a key that {texts[0].name} lacks "
                f"({first_few(extra)})."
            )

    def read() -> Iterator[Row]:
        sources, *targets = map(_messages, texts)
        for number, (key, source) in enumerate(sources.items(), start=1):
            yield number, texts_of([source, *(each.get(key) for each in targets)])

    return read


def _messages(text: TextFile) -> dict[str, Any]:
    entries = {key: value for key, value in _only_object(text).items() if not is_note(key, value)}
    if field := text_field([x if isinstance(x, dict) else () for x in entries.values()]):
        return {key: value[field] for key, value in entries.items()}
    entries = _keyed(entries)
    _check_names(entries, text.name)
    return flattened(entries)


def text_field(entries: Sequence[Collection[str]]) -> str | None:
    """The key of each entry's only text, if it has one. `entries` gives their keys.

    In an ordinary catalogue, a "message" may stand beside a "title" that is one too.
    """
    if all(set(keys) - _MESSAGE_NOTES == {"message"} for keys in entries):
        return "message"
    return "defaultMessage" if all("defaultMessage" in keys for keys in entries) else None


def _keyed(value: Any) -> Any:
    """Gives the items of arrays keys, which match only if the arrays are equally long."""
    if isinstance(value, list):
        value = {f"{n} of {len(value)}": item for n, item in enumerate(value, start=1)}
    return {key: _keyed(each) for key, each in value.items()} if isinstance(value, dict) else value


def is_note(key: str, value: Any) -> bool:
    """As ARB and MediaWiki files have them."""
    return key.startswith(("@@", "$schema")) or (key.startswith("@") and isinstance(value, dict))
