"""JSON catalogues, which hold one language each."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Self

from keras_seq2seq.corpus.files import DataFile, TextFile
from keras_seq2seq.corpus.formats.jsonl import is_note, text_field
from keras_seq2seq.documents.document import Document, Entry, Job, Merge
from keras_seq2seq.documents.formats.json_tree import Value, parsed
from keras_seq2seq.documents.original import Original
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.languages import PLURAL_CATEGORIES, one_serves_others, plural_categories
from keras_seq2seq.text.spans import spans_in

_GAPS = "before", "after", "inside"
_PLURAL_SUFFIX = re.compile(rf"(_ordinal)?_({'|'.join(PLURAL_CATEGORIES)})\Z")


class KeyedJson(Document):
    """An entry is any value without members. One that is no message has itself as its target."""

    bilingual = False

    def __init__(self, file: DataFile, job: Job, is_output: bool = False) -> None:
        super().__init__(file, job)
        self._original = Original(file, TextFile(file, job.reading.encoding))
        text = self._original.text
        self.root = root = parsed(file.name, text if text.strip() or not is_output else "{}")
        if root.kind != "{":
            raise InputError(f"{file.name} is not one JSON object of messages.")
        self._escapes = text.isascii() and bool(re.search(r"\\u(?!00[0-7])", text))
        self._omitted: set[Value] = set()
        self._wholes: dict[Value, Value] = {}  # the member that goes if a message fails
        self._parents: dict[Value, Value] = {}
        self._sources: dict[Value, str] = {}
        locale = root.by_key().get("@@locale")  # as an ARB file names it
        self.languages = locale.text if locale else "", ""
        if not is_output:
            self._find_messages()
            if locale and job.language():
                self._set(locale, job.language().replace("-", "_"))
            elif locale:
                notify(f"{file.name}: @@locale stays {locale.text!r}. See --target-language.")
        self.entries = list(self._entries(root, ""))

    def output(self, file: DataFile) -> Self:
        return type(self)(file, self.job, is_output=True)

    def fill(self, entry: Entry, outputs: Mapping[int, str | None]) -> None:
        """A program falls back to another language for a missing key. An array can have no gap."""
        value, text = entry.node, outputs[0]
        if text is None and self.job.in_place:
            return
        if text is None and value in self._wholes and entry.sources:
            self._omitted.add(self._wholes[value])
            text = ""
        elif text is None:
            text = entry.source if entry.key.endswith("*") else ""
        self._set(value, text)
        entry.targets, entry.state = [value.text], ""

    def merged(self, earlier: Self, merge: Merge) -> Self:
        self.languages = self.languages[0], earlier.languages[0]
        own: dict[Value, Value] = {}  # for each of theirs
        for entry, (like, has_targets, _, _) in merge.work.items():
            own.update(zip(earlier.lineage(like.node), self.lineage(entry.node), strict=True))
            if has_targets:
                entry.node.raw, entry.node.text = self._fitted(like.node.raw), ""
                entry.targets, entry.state = like.targets, like.state
        orphans = {orphan.node for orphan in merge.orphans if orphan.node.kind != "n"}
        self._add_theirs(self.root, earlier.root, orphans, own, merge)
        leaves = set(self.root.leaves())
        merge.placed.update(x for x in merge.orphans if x.node in leaves or not any(x.targets))
        for entry in self.entries:
            if entry.node not in leaves:
                entry.sources = ()
        return self

    def lineage(self, value: Value) -> Iterator[Value]:
        while value is not self.root:
            yield value
            value = self._parents[value]

    def content(self) -> bytes:
        self._prune(self.root)
        return self._original.encoded(str(self.root))

    def _find_messages(self) -> None:
        members = self.root.members
        messages = [x for x in members if not is_note(x.key, {} if x.kind == "{" else None)]
        keys = [leaf.key for message in messages for leaf in message.leaves() if leaf.head]
        self._has_natural_keys = 2 * sum(map(_is_text, keys)) > len(keys) and " " in "".join(keys)
        if not self._has_natural_keys:
            self.job.check_keeps_sources(self._original.name)
        if field := text_field([x.by_key() for x in messages]):
            self._wholes = {message.by_key()[field]: message for message in messages}
            self._sources = {value: value.text for value in self._wholes if value.text.strip()}
        else:
            self._add_messages(self.root, messages)

    def _add_messages(self, parent: Value, members: list[Value]) -> None:
        for value in members:
            self._add_messages(value, value.members)
            is_open = value.kind in '"n' and (not value.text or self.job.in_place)
            if self._has_natural_keys and value.head and is_open:
                self._sources[value] = _PLURAL_SUFFIX.sub("", value.key)
            elif value.text.strip():
                self._sources[value] = value.text
                if value.head:
                    self._wholes[value] = value
        own = parent.by_key()
        parent.members = [x for old in parent.members for x in (*self._new_forms(old, own), old)]

    def _new_forms(self, other: Value, own: Mapping[str, Value]) -> Iterator[Value]:
        """The plural forms that i18next needs before an `_other`, and that the sources lack."""
        language, stem = self.job.language(), other.key.removesuffix("other")
        if not other.key.endswith("_other") or stem.endswith("_ordinal_"):
            return
        if (one := own.get(f"{stem}one")) not in self._sources or other not in self._sources:
            return
        counts_too = spans_in(self._sources[one]) == spans_in(self._sources[other])
        if one_serves_others(language) and not counts_too:  # "One file" would not do for 21
            self._sources[one] = self._sources[other]
        for key in (stem + each for each in plural_categories(language) if stem + each not in own):
            head = self._string(key) + other.head[other.head.rindex('"') + 1 :]
            form = replace(other, key=key, head=head, before=_indent(other), after="")
            self._sources[form], self._wholes[form] = self._sources[other], form
            yield form

    def _entries(self, parent: Value, path: str, label: str = "") -> Iterator[Entry]:
        """The items of an array share a key, as they may shift."""
        if path.endswith("*") and (own := parent.by_key().get("id")) and own.kind != '"':
            label = own.raw
        for value in parent.members:
            key = f"{path}\n{value.key}\n" if value.head else f"{path}*"
            self._parents[value] = parent
            if value.kind in "{[":
                yield from self._entries(value, key, label)
                continue
            entry = Entry(self._original.place(value.line), value, value.text, key=key, label=label)
            if source := self._sources.get(value):
                entry.source, entry.sources = source, [source]
                entry.targets = [value.text if value not in self._wholes and value.head else ""]
            elif value.kind == '"':
                entry.targets = [value.text]
            elif value.kind != "n":
                entry.source, entry.targets, entry.state = value.raw, [value.raw], "no text"
            yield entry

    def _add_theirs(
        self, mine: Value, theirs: Value, orphans: set[Value], own: dict[Value, Value], merge: Merge
    ) -> None:
        """A person's comments and keys, and what they have given another shape."""
        for gap in _GAPS:
            their_gap = self._original.with_line_ends(getattr(theirs, gap))
            setattr(mine, gap, merge.chosen(getattr(mine, gap), their_gap))
        indices = {member.key: i for i, member in enumerate(mine.members)}
        for value in theirs.members:
            index = indices.get(value.key) if value.head else None
            like = own.get(value) if index is None else mine.members[index]
            if like and (like.kind == value.kind or not {like.kind, value.kind} & {"{", "["}):
                self._add_theirs(like, value, orphans, own, merge)
            elif orphans.isdisjoint(value.leaves()):
                continue
            elif index is not None:
                mine.members[index] = self._adopted(value)
            elif like is None:
                if mine.members and "/" not in value.before:
                    value.before = _indent(mine.members[-1])
                mine.members.append(self._adopted(value))

    def _adopted(self, value: Value) -> Value:
        """In this file's encoding, and with its line ends."""
        value.raw, value.head = self._fitted(value.raw), self._fitted(value.head)
        for gap in _GAPS:
            setattr(value, gap, self._original.with_line_ends(getattr(value, gap)))
        value.members = list(map(self._adopted, value.members))
        return value

    def _prune(self, parent: Value) -> None:
        """Takes out the messages that failed. Their comments stay."""
        kept, comments = [], ""
        for member in parent.members:
            if member not in self._omitted:
                member.before, comments = comments + member.before, ""
                kept.append(member)
                self._prune(member)
            elif comment := member.before.rstrip():
                comments += comment + self._original.newline
        parent.members, parent.inside = kept, comments + parent.inside

    def _set(self, value: Value, text: str) -> None:
        if text != value.text or not text:
            value.raw, value.text = self._string(text), text

    def _string(self, text: str) -> str:
        return self._fitted(json.dumps(text, ensure_ascii=self._escapes))

    def _fitted(self, raw: str) -> str:
        """With an escape for each character that the file cannot hold."""
        if self._original.lacks(raw):
            return re.sub(r"[^\0-\x7f]+", lambda run: json.dumps(run[0])[1:-1], raw)
        return raw


def _indent(member: Value) -> str:
    return member.before[len(member.before.rstrip()) :]


def _is_text(key: str) -> bool:
    """As against a name, such as "open_door" or "OpenDoor"."""
    word = key.rstrip(".!?:…")
    has_words = re.search(r"[^\W\d]\S* +\S|\S +\S*[^\W\d]", key)
    return bool(has_words) or (word.istitle() and word.isalpha())
