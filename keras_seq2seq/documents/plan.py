"""What stays of the earlier output, and what is translated.

The rule is that `translate` never replaces a text that it did not write itself, unless told to.
"""

from collections.abc import Iterator, Sequence

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.places import Place, Skipped
from keras_seq2seq.documents.document import Document, Entry, Merge, Work, hushed
from keras_seq2seq.documents.matching import Signature, matched
from keras_seq2seq.documents.record import PERSON, Origin, Record, Row, digest
from keras_seq2seq.errors import InputError

_COPY = "file"  # the author of a translation that came with the sources
_UNFINISHED = "unfinished"  # and of a source that stands in for its translation


class Plan:
    """`document` is the file of sources with all the earlier work that it can hold."""

    def __init__(
        self, document: Document, out: DataFile | None, record: Record, is_unchanged: bool
    ) -> None:
        self.document, self._column, self._job = document, document.column, document.job
        self.notices = Skipped()
        self.needs_backup = False  # the earlier output has work that `document` cannot hold
        self._deleted: set[Entry] = set()
        in_place = self._job.in_place and document.bilingual
        earlier = document if in_place else self._earlier(out, record)
        past, gone = self._recorded(earlier.entries if earlier else [], record.rows)
        if earlier and document.bilingual and (in_place or is_unchanged):
            self.document, self._rows = earlier, past
            return
        self._rows = {entry: self._fresh(entry) for entry in document.entries}
        if earlier:
            self._merge(earlier, past, gone)

    def tasks(self, author: str) -> Iterator[tuple[Entry, list[int]]]:
        """Each entry with a source, and which of its targets are to be written."""
        for entry, row in self._rows.items():
            if (entry.sources or entry.fault) and entry not in self._deleted:
                origin = row.origins.get(self._column, Origin("", "", PERSON))
                is_ours = origin.author not in (PERSON, _COPY)
                again = is_ours and (origin.source, origin.author) != (row.source, author)
                slots = enumerate(entry.targets)
                yield entry, [i for i, x in slots if self._job.overwrite or again or not x]

    def succeed(self, entry: Entry, outputs: dict[int, str], author: str) -> None:
        self.document.fill(entry, outputs)
        if len(outputs) == len(entry.targets):  # else it is still partly another's
            self._set_origin(entry, Origin(self._rows[entry].source, "", author))

    def fail(self, entry: Entry) -> None:
        """Its own translation of another source would be wrong, and goes."""
        origin = self._rows[entry].origins.get(self._column)
        is_outdated = self._is_outdated(entry) and origin and origin.author not in (PERSON, _COPY)
        if is_outdated or not (origin or self.document.bilingual):
            self.document.fill(entry, dict.fromkeys(range(len(entry.targets))))
            self._set_origin(entry, Origin("", "", _UNFINISHED))

    def stale(self) -> list[Place]:
        """The translations that are not its own, and whose source has changed since."""
        authors = {x: row.origins.get(self._column) for x, row in self._rows.items()}
        theirs = (x for x, origin in authors.items() if origin and origin.author in (PERSON, _COPY))
        return [entry.place for entry in theirs if self._is_outdated(entry)]

    def rows(self, content: bytes) -> list[Row]:
        """For the record. A text is known by how it reads back, since a format may respell it."""
        written = self.document.read_back(content) if self.document.bilingual else self.document
        rows = []
        for (entry, row), new in zip(self._rows.items(), written.entries, strict=False):
            origins = dict(row.origins)
            if (origin := origins.pop(self._column, None)) and _text(new):
                origins[self._column] = origin._replace(text=_text(new))
            elif origin and entry in self._deleted:
                origins[self._column] = origin
            rows.append(row._replace(origins=origins))
        return rows

    def _earlier(self, out: DataFile | None, record: Record) -> Document | None:
        """Refuses a file that is not a translation of this one."""
        if out is None or self._job.in_place:
            return None
        cause = f"{out.name} exists, and is no translation of this file."
        try:
            with hushed():
                earlier = self.document.output(out)
            if self._is_related(earlier.entries, record.rows):
                return earlier
        except InputError as error:
            cause = f"{out.name} exists, and cannot be read as a translation of this file. {error}"
        if not self._job.overwrite:
            raise InputError(f"{cause} Choose another --out, or add --overwrite to replace it.")
        return None

    def _is_related(self, entries: Sequence[Entry], rows: Sequence[Row]) -> bool:
        """By a key, a label or a source. Lines of text have only their number to go by."""
        own = self.document.entries
        known = {mark for row in (*map(self._fresh, own), *rows) for mark in row[:3]}
        marks = {mark for row in map(self._fresh, entries) for mark in row[:3]}
        if not entries or known & marks - {"", digest("")}:
            return True
        is_bare = not (self.document.bilingual or entries[0].key)
        return is_bare and (bool(rows) or len(entries) == len(own))

    def _fresh(self, entry: Entry) -> Row:
        text = _text(entry)
        copied = [digest(*note) for note in entry.notes.items()]
        copied += [digest(self._column, *entry.targets, entry.state)] if text else []
        origins = {self._column: Origin(digest(entry.source), text, _COPY)} if text else {}
        return Row(*_names(entry), digest(entry.source), copied, origins)

    def _recorded(
        self, entries: Sequence[Entry], rows: Sequence[Row]
    ) -> tuple[dict[Entry, Row], list[Row]]:
        """What is known of each entry of the earlier output, and the rows that have none."""
        bilingual, column = self.document.bilingual, self._column
        texts = [row.origins[column].text if column in row.origins else "" for row in rows]
        shown = [row.source for row in rows] if bilingual else texts  # what the output has of each
        old = [Signature(x.key, x.label, y) for x, y in zip(rows, shown, strict=True)]
        new = [Signature(*_names(x), digest(x.source) if bilingual else _text(x)) for x in entries]
        pairs = matched(old, new, loosely=not bilingual)
        gone = sorted(set(range(len(rows))) - set(pairs.values()))
        moved = {texts[j]: j for j in gone if texts[j]}  # as msgmerge moves one to a like msgid
        past = {}
        for i, entry in enumerate(entries):
            source, text = digest(entry.source) if bilingual else "", _text(entry)
            j = pairs.get(i, moved.get(text) if bilingual else None)
            row = Row("", "", source, [], {}) if j is None else rows[j]
            origins = dict(row.origins)
            origin = origins.pop(column, None)
            if origin and origin.text == text:
                origins[column] = origin
            elif text:
                is_copy = digest(column, *entry.targets, entry.state) in row.copied
                origins[column] = Origin(row.source, text, _COPY if is_copy else PERSON)
            past[entry] = Row(*_names(entry), source or row.source, row.copied, origins)
        return past, [rows[j] for j in gone]

    def _merge(self, earlier: Document, past: dict[Entry, Row], gone: Sequence[Row]) -> None:
        document, column = self.document, self._column
        old, new = ([Signature(*row[:3]) for row in x.values()] for x in (past, self._rows))
        pairs = matched(old, new, loosely=not any(each.text for each in old))
        likes = {document.entries[i]: earlier.entries[j] for i, j in pairs.items()}
        work = {entry: self._work(entry, like, past[like]) for entry, like in likes.items()}
        taken = set(likes.values())
        orphans = [x for x in earlier.entries if x not in taken and self._is_a_persons(x, past[x])]
        if not (document.bilingual or self._job.overwrite):
            dropped = {row.source: row for row in gone if row.origins and not row.key}
            for entry in (x for x in document.entries if x not in work and x.sources):
                if row := dropped.get(digest(entry.source)):
                    self._deleted.add(entry)
                    self._set_origin(entry, row.origins[column])
                    self._note(entry, "a translation that a person has deleted")
        self.document = document.merged(earlier, Merge(work, orphans, self._deleted))

        lost = list(self.document.homeless)
        for entry in (x for x in orphans if x not in lost and past[x].source and any(x.targets)):
            self._note(entry, "a person's translation whose source is gone")
        now = dict(zip(document.entries, self.document.entries, strict=False))
        for entry, merged in now.items():
            merged.place = entry.place
        for entry, (like, has_targets, notes, _) in work.items():
            lacks_target = has_targets and not any(now[entry].targets)
            if lacks_target or not notes.items() <= now[entry].notes.items():
                lost.append(like)
        for entry in lost if not self._job.overwrite else []:
            self._note(entry, "a person's work for which the changed file has no place")
            self.needs_backup = True
        self._rows = {now[entry]: row for entry, row in self._rows.items()}

    def _work(self, entry: Entry, like: Entry, past: Row) -> Work:
        """Also gives the entry's row the origins of what it takes over."""
        row, origin = self._rows[entry], past.origins.get(self._column)
        author = origin.author if origin else None
        has_targets = author == PERSON or not (author in (None, _COPY) or row.origins)
        is_same_copy = origin and origin.text == _text(entry)  # but perhaps of another source
        origins = {x: y for x, y in past.origins.items() if x != self._column} | dict(row.origins)
        if origin and (has_targets or is_same_copy):
            origins[self._column] = origin._replace(source=origin.source or row.source)
            if author == _UNFINISHED:
                origins[self._column] = origin
        self._rows[entry] = row._replace(origins=origins)

        notes = {x: y for x, y in _own_notes(like, past).items() if y != entry.notes.get(x)}
        is_changed = past.source not in ("", row.source)
        for name in (x for x in notes if is_changed and x in past.origins):
            self._note(like, f"a text in the column {name!r} whose source has changed")
        for name in (x for x in notes if x in entry.notes and self.document.bilingual):
            if digest(name, entry.notes[name]) not in past.copied:
                self._note(like, f"a {name!r} of its own, which stays")
        if not past.source and entry.sources and list(like.targets) == [entry.source]:
            self._note(like, "the source's text for a translation")
        return Work(like, has_targets, notes, is_changed and author == PERSON)

    def _is_a_persons(self, entry: Entry, past: Row) -> bool:
        origin = past.origins.get(self._column)
        return not past.source or bool(_own_notes(entry, past) or origin and not origin.author)

    def _is_outdated(self, entry: Entry) -> bool:
        row = self._rows[entry]
        return self._column in row.origins and row.origins[self._column].source != row.source

    def _set_origin(self, entry: Entry, origin: Origin) -> None:
        row = self._rows[entry]
        self._rows[entry] = row._replace(origins={**row.origins, self._column: origin})

    def _note(self, entry: Entry, cause: str) -> None:
        self.notices.add(cause, entry.place)


def _text(entry: Entry) -> str:
    """A review counts as an edit."""
    return digest(*entry.targets, entry.state) if any(entry.targets) else ""


def _names(entry: Entry) -> tuple[str, str]:
    return entry.key and digest(entry.key), entry.label and digest(entry.label)


def _own_notes(entry: Entry, past: Row) -> dict[str, str]:
    return {x: y for x, y in entry.notes.items() if digest(x, y) not in past.copied}
