"""What stays of the earlier output, and what is translated.

The rule is that `translate` never replaces a text that it did not write itself, unless told to.
An entry's `like` is the same entry in the earlier output, and `past` is the like's row.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from keras_seq2seq.corpus.reading import Place, Skipped
from keras_seq2seq.documents.document import Document, Entry, Merge, Work, hushed, words_in
from keras_seq2seq.documents.matching import Signature, matched
from keras_seq2seq.documents.original import Snapshot
from keras_seq2seq.documents.record import COPY, PERSON, Header, Origin, Record, Row, digest
from keras_seq2seq.errors import InputError

_NONE = Origin("", "", PERSON)
_UNFINISHED = Origin("", "", "unfinished")  # a source that stands in for its translation
_MOST_RETIRED = 2000
_ENCODING_ADVICE = "Give the file's --encoding.*"  # the flag is for both files


class Plan:
    """`document` is the file of sources with all the earlier work that it can hold."""

    def __init__(
        self, document: Document, file: Snapshot, out: Snapshot | None, record: Record
    ) -> None:
        self.document, self.notices = document, Skipped()
        self._job, self._column, self._bilingual = document.job, document.column, document.bilingual
        self._file, self._out, self._header = file, out, record.header
        self._part = document.part and digest(document.part)
        self._old_rows = [row for row in record.rows if row.part == self._part]
        self._other_rows = [row for row in record.rows if row.part != self._part]
        self._own_words = set(record.header.words.split())
        self._words_to_keep: set[str] = set()
        self._has_lost = self._is_older = False
        self._deleted: set[Entry] = set()

        in_place = self._job.in_place and self._bilingual
        earlier = document if in_place else self._earlier()
        past, gone = self._recorded(earlier.entries if earlier else [])
        is_unchanged = record.header.files.get(self._part) == digest(file.content)
        is_current = is_unchanged and not gone and not self._is_older
        if earlier and self._bilingual and (in_place or is_current):
            self.document, self._rows = earlier, past
        else:
            self._rows = {entry: self._new_row(entry) for entry in document.entries}
            if earlier:
                self._merge(earlier, past, gone)
        for entry in [entry for entry in self._rows if not entry.sources]:
            self.withdraw(entry)

    def tasks(self, author: str) -> Iterator[tuple[Entry, list[int]]]:
        """Each entry with a source, and which of its targets are to be written."""
        for entry, row in self._rows.items():
            if (entry.sources or entry.fault) and entry not in self._deleted:
                origin = self._origin(row)
                is_current = (origin.source, origin.author) == (row.source, author)
                redo = self._job.overwrite or (origin.is_ours and not is_current)
                yield entry, [i for i, target in enumerate(entry.targets) if redo or not target]

    def succeed(self, entry: Entry, outputs: dict[int, str], author: str) -> None:
        self.document.fill(entry, outputs)
        if len(outputs) == len(entry.targets):  # else it is still partly another's
            row = self._rows[entry]
            row.origins[self._column] = Origin(row.source, "", author)

    def withdraw(self, entry: Entry) -> None:
        """For one that gets no new translation. Its own of another source would be wrong."""
        row = self._rows[entry]
        origin = self._origin(row)
        shows_source = entry.sources and origin is _NONE and not self._bilingual
        if shows_source or (origin.is_ours and origin.source != row.source):
            self.document.fill(entry, dict.fromkeys(range(len(entry.targets))))
            row.origins[self._column] = _UNFINISHED
            if self._bilingual and not (entry.source or entry.notes):
                del self._rows[entry]  # an empty row does not read back as an entry

    def stale(self) -> Iterator[Place]:
        """The translations that are not its own, and whose source has changed since."""
        for entry, row in self._rows.items():
            origin = self._origin(row)
            if not origin.is_ours and origin.source not in ("", row.source):
                yield entry.place

    def loses_work(self, content: bytes) -> bool:
        """Whatever a format's merge may have missed, a word that a person wrote shows it."""
        words = self._words_to_keep
        return self._has_lost or bool(words and words - words_in(content))

    def record(self, content: bytes) -> tuple[Header, list[Row]]:
        """A text is known by how it reads back, since a format may respell it."""
        written = self.document.read_back(content) if self._bilingual else self.document
        rows = []
        for (entry, row), read_back in zip(self._rows.items(), written.entries, strict=False):
            origins, text = dict(row.origins), _text(read_back)
            if (origin := origins.pop(self._column, None)) and (text or entry in self._deleted):
                origins[self._column] = origin._replace(text=text or origin.text)
            rows.append(row._replace(origins=origins, part=self._part))
        is_all_ours = self._out is None or self._header.wrote(self._out.content)
        header = self._header._replace(
            out=digest(content) if is_all_ours else "",
            words=" ".join(sorted(self._written_words(content))) if self.document.is_text else "",
            retired=self._retired({row.source for row in rows}),
            files={**self._header.files, self._part: digest(self._file.content)},
        )
        return header, [*self._other_rows, *rows]

    def _written_words(self, content: bytes) -> set[str]:
        return words_in(content) - (self._persons_words - words_in(self._file.content))

    @cached_property
    def _persons_words(self) -> set[str]:
        return words_in(self._out.content) - self._own_words if self._out else set()

    def _retired(self, sources: set[str]) -> dict[str, str]:
        outputs = dict(self._header.retired)
        for origin in map(self._origin, self._old_rows):
            if origin.is_ours and origin.source:
                outputs[origin.text] = origin.source
        retired = [(text, source) for text, source in outputs.items() if source not in sources]
        return dict(retired[-_MOST_RETIRED:])

    def _earlier(self) -> Document | None:
        """Refuses a file that is not a translation of this one."""
        if (out := self._out) is None or self._job.in_place:
            return None
        cause = f"{out.name} exists, and is no translation of this file."
        try:
            with hushed():
                earlier = self.document.output(out)
            if self._is_related(earlier.entries):
                return earlier
        except InputError as error:
            fault = re.sub(_ENCODING_ADVICE, "Save it as its sources are.", str(error))
            cause = f"{out.name} exists, and cannot be read as a translation of this file. {fault}"
        if not self._job.overwrite:
            raise InputError(f"{cause} Choose another --out, or add --overwrite to replace it.")
        return None

    def _is_related(self, entries: Sequence[Entry]) -> bool:
        """By its sources, or else its keys or timings. Lines have only their number to go by."""

        def marks(rows: Iterable[Row]) -> set[str]:
            found = {row.source if self._bilingual else row.key or row.label for row in rows}
            return found - {"", digest("")}

        theirs = marks(map(self._new_row, entries))
        if not entries or theirs & marks(self._old_rows):
            return True
        own = marks(map(self._new_row, self.document.entries))
        if self._bilingual or entries[0].key:
            return 2 * len(own & theirs) >= min(len(own), len(theirs))
        their_lines = sum(any(entry.targets) for entry in entries)
        own_lines = sum(bool(entry.sources) for entry in self.document.entries)
        return bool(own & theirs or self._old_rows) or their_lines in (0, own_lines)

    def _new_row(self, entry: Entry) -> Row:
        """For an entry of the sources."""
        source, origins = digest(entry.source), {}
        copied = [digest(name, note) for name, note in entry.notes.items()]
        if text := _text(entry):
            copied.append(self._as_copied(entry))
            origins[self._column] = Origin(source, text, COPY)
        return Row(*_names(entry), source, copied, origins)

    def _as_copied(self, entry: Entry) -> str:
        return digest(self._column, *entry.targets, entry.state)

    def _recorded(self, entries: Sequence[Entry]) -> tuple[dict[Entry, Row], list[Row]]:
        """What is known of each entry of the earlier output, and the rows that have no entry."""
        rows, bilingual = self._old_rows, self._bilingual
        if bilingual:
            old = [_signature(row) for row in rows]
            new = [Signature(*_names(entry), digest(entry.source)) for entry in entries]
        else:
            old = [Signature(row.key, row.label, self._origin(row).text) for row in rows]
            new = [Signature(*_names(entry), _text(entry)) for entry in entries]
        pairs = matched(old, new, loosely=not bilingual)
        by_targets = {origin.text[:8]: origin for origin in map(self._origin, rows)}
        past = {}
        for i, (entry, signature) in enumerate(zip(entries, new, strict=True)):
            source, text = signature.text if bilingual else "", _text(entry)
            row = rows[pairs[i]] if i in pairs else Row("", "", source, [], {})
            origins = dict(row.origins)
            origin = origins.pop(self._column, _NONE)
            # msgmerge copies a translation to a like msgid, and marks it fuzzy.
            is_moved = i not in pairs and bilingual and entry.state and text[:8] in by_targets
            if text and is_moved:
                origins[self._column] = by_targets[text[:8]]._replace(text=text)
            elif text:
                origins[self._column] = origin if text == origin.text else self._edited(entry, row)
            self._is_older |= source != row.source and text in self._header.retired
            past[entry] = Row(*signature[:2], source or row.source, row.copied, origins)
        taken = set(pairs.values())
        return past, [row for j, row in enumerate(rows) if j not in taken]

    def _edited(self, entry: Entry, row: Row) -> Origin:
        """That of a translation that is not the recorded one."""
        text, source = _text(entry), digest(entry.source) if self._bilingual else row.source
        if text in self._header.retired:  # as when a reviewer returns an older version of the file
            return Origin(self._header.retired[text], text, PERSON)
        if source != row.source and self._job.in_place:
            self.notices.add("both a new source and an edited translation", entry.place)
        return Origin(source, text, COPY if self._as_copied(entry) in row.copied else PERSON)

    def _merge(self, earlier: Document, past: dict[Entry, Row], gone: Sequence[Row]) -> None:
        document, overwrite = self.document, self._job.overwrite
        work = {entry: self._work(entry, like, past[like]) for entry, like in self._likes(past)}
        taken = {each.like for each in work.values()}
        orphans = [like for like in past if like not in taken and self._is_theirs(like, past[like])]
        if any(map(_text, past)) and not (self._bilingual or overwrite or self._is_older):
            self._leave_out([entry for entry in self._rows if entry not in work], gone)
        merge = Merge(work, orphans, set(), self._deleted, self._own_words)
        self.document = document.merged(earlier, merge)
        merged = dict(zip(document.entries, self.document.entries, strict=False))
        self._rows = {merged[entry]: row for entry, row in self._rows.items()}
        for entry, new in merged.items():
            new.place = entry.place

        lost = dict.fromkeys(orphan for orphan in orphans if orphan not in merge.placed)
        for orphan in orphans:
            if orphan not in lost and past[orphan].source and any(orphan.targets):
                self.notices.add("a person's translation whose source is gone", orphan.place)
                if orphan.key and not self._bilingual:  # its source may come back
                    self._other_rows.append(past[orphan])
        for entry, each in work.items():
            if each.is_lost(entry, merged[entry]):
                lost[each.like] = None
        for like in lost:
            self.notices.add("a person's work for which the changed file has no place", like.place)
        self._has_lost = bool(lost)
        if document.is_text:
            replaced = " ".join(text for like in taken for text in like.targets if overwrite)
            self._words_to_keep = self._persons_words - words_in(replaced.encode(errors="ignore"))

    def _likes(self, past: dict[Entry, Row]) -> list[tuple[Entry, Entry]]:
        # A line or an item that a person has added translates no source that comes later.
        candidates = [
            like
            for like, row in past.items()
            if row.source or like.label or like.key[-1:] not in ("", "*") or not self._old_rows
        ]
        old = [_signature(past[like]) for like in candidates]
        new = [_signature(row) for row in self._rows.values()]
        pairs = matched(old, new, loosely=not any(each.text for each in old))
        return [(self.document.entries[i], candidates[j]) for i, j in pairs.items()]

    def _leave_out(self, entries: Sequence[Entry], gone: Sequence[Row]) -> None:
        """Those whose line or cue a person has deleted."""
        deleted = {row.source: row for row in gone if row.origins and not row.key}
        for entry in entries:
            if entry.sources and (row := deleted.get(digest(entry.source))):
                self._deleted.add(entry)
                self._rows[entry] = row
                self.notices.add("a translation that a person has deleted", entry.place)

    def _work(self, entry: Entry, like: Entry, past: Row) -> Work:
        """Also gives the entry's row the origins of what it takes over."""
        row, origin = self._rows[entry], self._origin(past)
        has_targets = origin.is_a_persons or (origin.is_ours and not row.origins)
        row.origins.update(each for each in past.origins.items() if each[0] != self._column)
        if origin.is_a_persons:
            row.origins[self._column] = origin._replace(source=origin.source or row.source)
        elif has_targets or (origin.text and origin.text == _text(entry)):
            row.origins[self._column] = origin

        is_changed, notes = past.source not in ("", row.source), _edited_notes(like, past)
        notes = {name: note for name, note in notes.items() if note != entry.notes.get(name)}
        for name in notes if self._bilingual else ():
            is_new_here = name in entry.notes and digest(name, entry.notes[name]) not in past.copied
            if is_changed and name in past.origins:
                self.notices.add(f"a text for {name!r} whose source has changed", like.place)
            elif name and is_new_here:
                self.notices.add(f"a {name!r} of its own, which stays", like.place)
        if not past.source and entry.sources and list(like.targets) == [entry.source]:
            self.notices.add("the source's text for a translation", like.place)
        return Work(like, has_targets, notes, is_stale=is_changed and origin.is_a_persons)

    def _is_theirs(self, like: Entry, past: Row) -> bool:
        return not past.source or self._origin(past).is_a_persons or bool(_edited_notes(like, past))

    def _origin(self, row: Row) -> Origin:
        return row.origins.get(self._column, _NONE)


def _text(entry: Entry) -> str:
    """The digest of its targets, and then a short one of its state: a review counts as an edit."""
    if not any(entry.targets):
        return ""
    return digest(*dict.fromkeys(entry.targets)) + digest(entry.state, *entry.targets)[:4]


def _names(entry: Entry) -> tuple[str, str]:
    return entry.key and digest(entry.key), entry.label and digest(entry.label)


def _signature(row: Row) -> Signature:
    return Signature(row.key, row.label, row.source)


def _edited_notes(like: Entry, past: Row) -> dict[str, str]:
    notes = like.notes.items()
    return {name: note for name, note in notes if digest(name, note) not in past.copied}
