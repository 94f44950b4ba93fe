"""JSON catalogues: one object of messages for each language, which are matched by their keys."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from keras_seq2seq.corpus.columns import flattened, named_columns, usual_keys
from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats.jsonl import check_names, only_object
from keras_seq2seq.corpus.formats.records import texts_of
from keras_seq2seq.corpus.lines import TextFile
from keras_seq2seq.corpus.reading import Reading, Row, Rows
from keras_seq2seq.errors import InputError, first_few, notify

_MOST_FIELDS = 10  # of a record; a larger object may well have messages named "source" and "target"
# What browser extensions and their tools put beside a message.
_MESSAGE_NOTES = {
    *("description", "placeholders", "example", "meaning", "context", "comment", "note", "notes"),
    *("developer_comment", "id", "hash"),
}


def holds_messages(file: DataFile, reading: Reading, asked_by_locale: bool = False) -> bool:
    """Whether it is one object, and not a record with a source and a target of its own.

    If the flags name the files' locales, its keys do not matter: an app may list its languages.
    """
    try:
        entries = only_object(TextFile(file, reading.encoding))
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
    entries = {key: value for key, value in only_object(text).items() if not is_note(key, value)}
    if field := text_field([x if isinstance(x, dict) else () for x in entries.values()]):
        return {key: value[field] for key, value in entries.items()}
    entries = _keyed(entries)
    check_names(entries, text.name)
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
