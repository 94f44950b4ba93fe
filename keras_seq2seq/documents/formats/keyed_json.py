"""JSON catalogues, which hold one language each. So the existing translations are in `--out`."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats.messages import is_note, text_field
from keras_seq2seq.corpus.lines import TextFile
from keras_seq2seq.corpus.places import Place, Skipped
from keras_seq2seq.documents.document import Document, Entry, Job
from keras_seq2seq.documents.json_tree import Value, parsed
from keras_seq2seq.documents.original import Edit, Original
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.languages import plural_categories

_NOTHING = Value(0, 0, 0, "n")  # as null


def read(file: DataFile, job: Job) -> Document:
    original = Original(file, TextFile(file, job.reading.encoding))
    root = _catalogue(file.name, original.text)
    earlier = ""
    if job.out.is_file() and not job.overwrite:
        earlier = "".join(TextFile(DataFile(job.out), job.reading.encoding).blocks())
    theirs = _catalogue(str(job.out), earlier) if earlier.strip() else _NOTHING
    return _Catalogue(original, earlier, job).document(root, theirs)


def _catalogue(name: str, text: str) -> Value:
    if (root := parsed(name, text)).kind != "{":
        raise InputError(f"{name} is not one JSON object of messages.")
    return root


class _Catalogue:
    """Walks the sources beside `theirs`, the value under the same keys in the earlier output."""

    def __init__(self, original: Original, earlier: str, job: Job) -> None:
        self._original, self._earlier, self._job = original, earlier, job
        self._document = Document(original.edited)
        self._escapes = original.text.isascii() and bool(
            re.search(r"\\u(?!00[0-7])", original.text)
        )
        self._copies = Skipped()

    def document(self, root: Value, theirs: Value) -> Document:
        self._document.languages = _locale(root).text, _locale(theirs).text
        self._language = self._job.language(_locale(theirs).text)
        messages = [x for x in root.members if not is_note(x.key, {} if x.kind == "{" else None)]
        field, their_members = text_field([x.by_key() for x in messages]), theirs.by_key()
        for message in messages:
            their = their_members.get(message.key, _NOTHING)
            if field and their.kind in "{n":
                self._walk(message.by_key()[field], their.by_key().get(field, _NOTHING))
                self._add_members(message, their)
            else:
                self._walk(message, their)
        self._add_members(root, theirs)
        if (locale := _locale(root)).text and self._language:
            tag = self._language.replace("-", "_")
            self._document.edits.append(Edit(locale.start, locale.end, self._string(tag)))
        elif locale.text:
            notify(f"{self._original.name}: @@locale stays {locale.text!r}. See --target-language.")
        self._copies.report(f"{self._job.out} keeps")
        return self._document

    def _walk(self, value: Value, theirs: Value) -> None:
        same_length = value.kind == "{" or len(value.members) == len(theirs.members)
        is_missing = theirs.kind == "n" or (theirs.kind == '"' and not theirs.text)
        if value.members and (is_missing or (theirs.kind == value.kind and same_length)):
            their_members = theirs.by_key()
            for member in value.members:
                self._walk(member, their_members.get(member.key, _NOTHING))
            self._add_members(value, theirs)
        elif not is_missing:
            self._document.edits.append(Edit(value.start, value.end, self._raw(theirs)))
            self._document.kept += value.kind in '"{['
            if value.text and value.text == theirs.text:
                self._copies.add("the source's text for a translation", self._place(value))
        elif value.text.strip():
            edits = partial(self._replacement, value)
            self._document.entries.append(Entry(self._place(value), [value.text], edits))

    def _add_members(self, value: Value, theirs: Value) -> None:
        """Those that only the earlier output has, and the plural forms that i18next needs."""
        own, their_members = value.by_key(), theirs.by_key()
        if extra := [x for x in theirs.members if x.key not in own]:
            gap = self._gap(value.members[-1]) if value.members else ""
            members = [self._earlier[x.key_start : x.start] + self._raw(x) for x in extra]
            text = "," * bool(own) + gap + f",{gap}".join(self._fitted(x) for x in members)
            end = value.members[-1].end if value.members else value.start + 1
            self._document.edits.append(Edit(end, end, text))
        for other in (x for x in value.members if x.key.endswith("_other") and x.text):
            stem = other.key.removesuffix("other")
            if f"{stem}one" in own and not stem.endswith("_ordinal_"):
                keys = (stem + category for category in plural_categories(self._language))
                if missing := [key for key in keys if key not in own and key not in their_members]:
                    edits = partial(self._plural_forms, other, missing)
                    self._document.entries.append(Entry(self._place(other), [other.text], edits))

    def _replacement(self, value: Value, outputs: Sequence[str]) -> Iterator[Edit]:
        if outputs[0] != value.text:
            yield Edit(value.start, value.end, self._string(outputs[0]))

    def _plural_forms(self, other: Value, keys: list[str], outputs: Sequence[str]) -> list[Edit]:
        colon = ": " if self._original.text[other.start - 1] == " " else ":"
        members = (f"{self._string(key)}{colon}{self._string(outputs[0])}," for key in keys)
        text = "".join(member + self._gap(other) for member in members)
        return [Edit(other.key_start, other.key_start, text)]

    def _gap(self, member: Value) -> str:
        """The white space before it."""
        before = self._original.text[max(member.key_start - 200, 0) : member.key_start]
        return before[len(before.rstrip()) :]

    def _raw(self, theirs: Value) -> str:
        return self._fitted(self._earlier[theirs.start : theirs.end])

    def _string(self, text: str) -> str:
        return self._fitted(json.dumps(text, ensure_ascii=self._escapes))

    def _fitted(self, raw: str) -> str:
        """In the file's line ends, and with an escape for each character that it cannot hold."""
        if self._original.lacks(raw):
            raw = re.sub(r"[^\0-\x7f]+", lambda run: json.dumps(run[0])[1:-1], raw)
        return re.sub(r"\r?\n", self._original.newline, raw)

    def _place(self, value: Value) -> Place:
        return Place(self._original.name, "line", value.line)


def _locale(root: Value) -> Value:
    """As an ARB file names it."""
    return root.by_key().get("@@locale", _NOTHING)
