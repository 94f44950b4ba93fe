"""What stays of the earlier output, and what is translated.

The rule is that `translate` never replaces a text that it did not write itself, unless told to.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from keras_seq2seq.corpus.places import Place, Skipped
from keras_seq2seq.documents.document import Document, Entry, Merge, Work, hushed
from keras_seq2seq.documents.matching import Signature, matched
from keras_seq2seq.documents.original import Snapshot
from keras_seq2seq.documents.record import PERSON, Header, Origin, Record, Row, digest, words_in
from keras_seq2seq.errors import InputError

_COPY = "file"  # the author of a translation that came with the sources
_UNFINISHED = "unfinished"  # and of a source that stands in for its translation
_NONE = Origin("", "", PERSON)
_MOST_RETIRED = 2000


class Plan:
    """`document` is the file of sources with all the earlier work that it can hold."""

    def __init__(
        self, document: Document, file: Snapshot, out: Snapshot | None, record: Record
    ) -> None:
        self.document, self._column, self._job = document, document.column, document.job
        self.notices = Skipped()
        self._file, self._out, self._header = file, out, record.header
        self._part = document.part and digest(document.part)
        self._other_rows = [row for row in record.rows if row.part != self._part]
        self._old_rows = [row for row in record.rows if row.part == self._part]
        self._own_words = set(record.header.words.split())
        self._excused: set[str] | None = None  # once merged, the words that may go besides those
        self._has_lost = self._is_older = False
        self._deleted: set[Entry] = set()

        in_place = self._job.in_place and document.bilingual
        earlier = document if in_place else self._earlier()
        past, gone = self._recorded(earlier.entries if earlier else [])
        is_unchanged = record.header.files.get(self._part) == digest(file.content)
        is_current = is_unchanged and not gone and not self._is_older
        if earlier and document.bilingual and (in_place or is_current):
            self.document, self._rows = earlier, past
        else:
            self._rows = {entry: self._fresh(entry) for entry in document.entries}
            if earlier:
                self._merge(earlier, past, gone)
        for entry in (each for each in self._rows if not each.sources):
            self.withdraw(entry)

    def tasks(self, author: str) -> Iterator[tuple[Entry, list[int]]]:
        """Each entry with a source, and which of its targets are to be written."""
        for entry, row in self._rows.items():
            if (entry.sources or entry.fault) and entry not in self._deleted:
                origin = self._origin(row)
                again = _is_ours(origin) and (origin.source, origin.author) != (row.source, author)
                slots = enumerate(entry.targets)
                yield entry, [i for i, x in slots if self._job.overwrite or again or not x]

    def succeed(self, entry: Entry, outputs: dict[int, str], author: str) -> None:
        self.document.fill(entry, outputs)
        if len(outputs) == len(entry.targets):  # else it is still partly another's
            self._set_origin(entry, self._rows[entry].source, author)

    def withdraw(self, entry: Entry) -> None:
        """For one that gets no new translation. Its own of another source would be wrong."""
        origin = self._origin(self._rows[entry])
        is_source = entry.sources and origin is _NONE and not self.document.bilingual
        if is_source or (_is_ours(origin) and origin.source != self._rows[entry].source):
            self.document.fill(entry, dict.fromkeys(range(len(entry.targets))))
            self._set_origin(entry, "", _UNFINISHED)

    def stale(self) -> list[Place]:
        """The translations that are not its own, and whose source has changed since."""
        origins = ((entry, row.source, self._origin(row)) for entry, row in self._rows.items())
        return [x.place for x, now, y in origins if not _is_ours(y) and y.source not in ("", now)]

    def loses_work(self, content: bytes) -> bool:
        """Whatever a format's merge may have missed, a word that a person wrote shows it."""
        if self._excused is None or not (self._out and self.document.is_text):
            return self._has_lost
        gone = words_in(self._out.content) - words_in(content)
        return self._has_lost or bool(gone - self._own_words - self._excused)

    def record(self, content: bytes) -> tuple[Header, list[Row]]:
        """A text is known by how it reads back, since a format may respell it."""
        written = self.document.read_back(content) if self.document.bilingual else self.document
        rows = []
        for (entry, row), new in zip(self._rows.items(), written.entries, strict=False):
            origins = dict(row.origins)
            if (origin := origins.pop(self._column, None)) and _text(new):
                origins[self._column] = origin._replace(text=_text(new))
            elif origin and entry in self._deleted:
                origins[self._column] = origin
            rows.append(row._replace(origins=origins, part=self._part))
        header, words, sources = self._header, set(), {row.source for row in rows}
        ours = filter(_is_ours, map(self._origin, self._old_rows))
        outputs = {**header.retired, **{x.text: x.source for x in ours if x.source}}
        retired = [each for each in outputs.items() if each[1] not in sources][-_MOST_RETIRED:]
        if self.document.is_text:
            theirs = words_in(self._out.content) - self._own_words if self._out else set()
            words = words_in(content) - (theirs - words_in(self._file.content))
        return header._replace(
            out=digest(content) if self._out is None or header.wrote(self._out.content) else "",
            words=" ".join(sorted(words)),
            retired=dict(retired),
            files={**header.files, self._part: digest(self._file.content)},
        ), [*self._other_rows, *rows]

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
            fault = re.sub(
                r"Give the file's --encoding.*", "Save it as its sources are.", str(error)
            )
            cause = f"{out.name} exists, and cannot be read as a translation of this file. {fault}"
        if not self._job.overwrite:
            raise InputError(f"{cause} Choose another --out, or add --overwrite to replace it.")
        return None

    def _is_related(self, entries: Sequence[Entry]) -> bool:
        """By its sources, or else its keys or timings. Lines have only their number to go by."""

        def marks(rows: Iterable[Row]) -> set[str]:
            found = {x.source if self.document.bilingual else x.key or x.label for x in rows}
            return found - {"", digest("")}

        own, theirs = (marks(map(self._fresh, each)) for each in (self.document.entries, entries))
        if not entries or theirs & marks(self._old_rows):
            return True
        if self.document.bilingual or entries[0].key:
            return 2 * len(own & theirs) >= min(len(own), len(theirs))
        lines = (
            sum(map(bool, map(_text, entries))),
            sum(bool(x.sources) for x in self.document.entries),
        )
        return bool(own & theirs or self._old_rows) or lines[0] in (0, lines[1])

    def _fresh(self, entry: Entry) -> Row:
        text = _text(entry)
        copied = [digest(*note) for note in entry.notes.items()]
        copied += [digest(self._column, *entry.targets, entry.state)] if text else []
        origins = {self._column: Origin(digest(entry.source), text, _COPY)} if text else {}
        return Row(*_names(entry), digest(entry.source), copied, origins)

    def _recorded(self, entries: Sequence[Entry]) -> tuple[dict[Entry, Row], list[Row]]:
        """What is known of each entry of the earlier output, and the rows that have none."""
        rows, bilingual = self._old_rows, self.document.bilingual
        old = [Signature(*x[:2], x.source if bilingual else self._origin(x).text) for x in rows]
        new = [Signature(*_names(x), digest(x.source) if bilingual else _text(x)) for x in entries]
        pairs = matched(old, new, loosely=not bilingual)
        # msgmerge copies a translation to a like msgid, and marks it fuzzy.
        by_text = {self._origin(row).text[:8]: self._origin(row) for row in rows}
        past = {}
        for i, entry in enumerate(entries):
            source, text = digest(entry.source) if bilingual else "", _text(entry)
            row = rows[pairs[i]] if i in pairs else Row("", "", source, [], {})
            origins = dict(row.origins)
            origin = origins.pop(self._column, _NONE)
            if text and i not in pairs and bilingual and entry.state and text[:8] in by_text:
                origin = by_text[text[:8]]._replace(text=text)
            elif text and text != origin.text:
                origin = self._edited(entry, row)
            self._is_older |= source != row.source and text in self._header.retired
            origins |= {self._column: origin} if text else {}
            past[entry] = Row(*_names(entry), source or row.source, row.copied, origins)
        taken = set(pairs.values())
        return past, [row for j, row in enumerate(rows) if j not in taken]

    def _edited(self, entry: Entry, row: Row) -> Origin:
        """That of a translation that is not the recorded one."""
        text, source = _text(entry), digest(entry.source) if self.document.bilingual else row.source
        if text in self._header.retired:  # as when a reviewer returns an older version of the file
            return Origin(self._header.retired[text], text, PERSON)
        if source != row.source and self._job.in_place:
            self.notices.add("both a new source and an edited translation", entry.place)
        is_copy = digest(self._column, *entry.targets, entry.state) in row.copied
        return Origin(source, text, _COPY if is_copy else PERSON)

    def _merge(self, earlier: Document, past: dict[Entry, Row], gone: Sequence[Row]) -> None:
        document, overwrite = self.document, self._job.overwrite
        # A line or an item that a person has added translates no source that comes later.
        named = (x for x in past if x.label or x.key[-1:] not in ("", "*") or not self._old_rows)
        candidates = list(filter({*named, *(x for x in past if past[x].source)}.__contains__, past))
        old = [Signature(*past[entry][:3]) for entry in candidates]
        new = [Signature(*row[:3]) for row in self._rows.values()]
        pairs = matched(old, new, loosely=not any(each.text for each in old))
        likes = {document.entries[i]: candidates[j] for i, j in pairs.items()}
        work = {entry: self._work(entry, like, past[like]) for entry, like in likes.items()}
        taken = set(likes.values())
        orphans = [x for x in past if x not in taken and self._is_a_persons(x, past[x])]
        if any(map(_text, past)) and not (document.bilingual or overwrite or self._is_older):
            self._leave_out([x for x in document.entries if x not in work and x.sources], gone)
        merge = Merge(
            work, orphans, self._deleted, lambda x: words_in(x.encode()) - self._own_words != set()
        )
        self.document = document.merged(earlier, merge)

        now = dict(zip(document.entries, self.document.entries, strict=False))
        lost = dict.fromkeys(self.document.homeless)
        for entry in (x for x in orphans if x not in lost and past[x].source and any(x.targets)):
            if entry.key and not document.bilingual:  # its source may come back
                self._other_rows.append(past[entry])
            self.notices.add("a person's translation whose source is gone", entry.place)
        for entry, (like, has_targets, notes, _) in work.items():
            lacks_target = has_targets and not any(now[entry].targets)
            if lacks_target or not notes.items() <= now[entry].notes.items():
                lost[like] = None
        for entry in lost:
            self.notices.add("a person's work for which the changed file has no place", entry.place)
        for entry, merged in now.items():
            merged.place = entry.place
        self._rows, self._has_lost = {now[x]: row for x, row in self._rows.items()}, bool(lost)
        replaced = (text for like in taken if overwrite for text in like.targets)
        self._excused = words_in(" ".join(replaced).encode(errors="ignore"))

    def _leave_out(self, entries: Sequence[Entry], gone: Sequence[Row]) -> None:
        """Those whose line or cue a person has deleted."""
        deleted = {row.source: row for row in gone if row.origins and not row.key}
        for entry in (each for each in entries if digest(each.source) in deleted):
            self._deleted.add(entry)
            self._rows[entry] = deleted[digest(entry.source)]
            self.notices.add("a translation that a person has deleted", entry.place)

    def _work(self, entry: Entry, like: Entry, past: Row) -> Work:
        """Also gives the entry's row the origins of what it takes over."""
        row, origin = self._rows[entry], self._origin(past)
        is_theirs = origin is not _NONE and origin.author == PERSON
        has_targets = is_theirs or (_is_ours(origin) and not row.origins)
        origins = {x: y for x, y in past.origins.items() if x != self._column} | dict(row.origins)
        if has_targets or (origin.text and origin.text == _text(entry)):
            is_unknown = is_theirs and not origin.source
            origins[self._column] = origin._replace(source=row.source) if is_unknown else origin
        self._rows[entry] = row._replace(origins=origins)

        notes = {x: y for x, y in _own_notes(like, past).items() if y != entry.notes.get(x)}
        is_changed = past.source not in ("", row.source)
        for name in notes if self.document.bilingual else ():
            if is_changed and name in past.origins:
                self.notices.add(f"a text for {name!r} whose source has changed", like.place)
            elif (
                name and name in entry.notes and digest(name, entry.notes[name]) not in past.copied
            ):
                self.notices.add(f"a {name!r} of its own, which stays", like.place)
        if not past.source and entry.sources and list(like.targets) == [entry.source]:
            self.notices.add("the source's text for a translation", like.place)
        return Work(like, has_targets, notes, is_changed and is_theirs)

    def _is_a_persons(self, entry: Entry, past: Row) -> bool:
        origin = self._origin(past)
        return not past.source or bool(_own_notes(entry, past) or origin.text and not origin.author)

    def _origin(self, row: Row) -> Origin:
        return row.origins.get(self._column, _NONE)

    def _set_origin(self, entry: Entry, source: str, author: str) -> None:
        row = self._rows[entry]
        origin = Origin(source, "", author)
        self._rows[entry] = row._replace(origins={**row.origins, self._column: origin})


def _is_ours(origin: Origin) -> bool:
    return origin.author not in (PERSON, _COPY)


def _text(entry: Entry) -> str:
    """A review counts as an edit."""
    text = digest(*dict.fromkeys(entry.targets)) + digest(entry.state, *entry.targets)[:4]
    return text if any(entry.targets) else ""


def _names(entry: Entry) -> tuple[str, str]:
    return entry.key and digest(entry.key), entry.label and digest(entry.label)


def _own_notes(entry: Entry, past: Row) -> dict[str, str]:
    return {x: y for x, y in entry.notes.items() if digest(x, y) not in past.copied}
