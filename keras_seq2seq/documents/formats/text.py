"""Plain text, line by line."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.lines import TextFile
from keras_seq2seq.corpus.places import Place
from keras_seq2seq.documents.document import Document, Entry, Job, Merge, encodable
from keras_seq2seq.documents.original import Original


class Block(NamedTuple):
    """The node of an entry. Its notes stand between the two."""

    gap: str
    text: str


class Text(Document):
    bilingual = False
    separator = "\n"

    def __init__(self, file: DataFile, job: Job) -> None:
        super().__init__(file, job)
        self.original = Original(file, TextFile(file, job.reading.encoding))
        self.head, self.tail = "", self.original.text
        self.written = self.entries = list(self.read())

    def read(self) -> Iterator[Entry]:
        """Also sets `head` and `tail`, the text before the first entry and after the last."""
        original, done, last = self.original, 0, len(self.original.text)
        for number, line in original.numbered_lines():
            if original.start(number) < last:
                block = Block(original.text[done : original.start(number)], line)
                place, done = Place(original.name, "line", number), original.end(number)
                yield Entry(place, block, line, [line] if line.strip() else [])
        self.tail = original.text[done:]

    def output(self, file: DataFile) -> Self:
        earlier = super().output(file)
        for entry in earlier.entries:
            entry.targets, entry.source = [_plain(entry.node.text) if entry.sources else ""], ""
        return earlier

    def fill(self, entry: Entry, outputs: Mapping[int, str | None]) -> None:
        text = entry.node.text if outputs[0] is None else outputs[0]
        entry.targets = [encodable(_plain(text), self.original)]

    def merged(self, earlier: Self, merge: Merge) -> Self:
        """What a person has added stays behind the entry that it followed."""
        if self.job.overwrite or not earlier.entries:
            return self
        self.original, ends = (
            earlier.original,
            ((self.head, earlier.head), (self.tail, earlier.tail)),
        )
        self.head, self.tail = (
            self.original.with_line_ends(y if merge.is_edited(y) else x) for x, y in ends
        )
        mine = {work.entry: entry for entry, work in merge.work.items()}
        orphans, last, added = (
            set(merge.orphans),
            None,
            defaultdict[Entry | None, list[Entry]](list),
        )
        for entry in earlier.entries:
            last = mine.get(entry, last)
            added[last] += [entry] * (entry in orphans)
        self.written = added[None]
        for entry in (each for each in self.entries if each not in merge.deleted):
            if work := merge.work.get(entry):
                entry.notes |= work.notes
                entry.targets = work.entry.targets if work.has_targets else entry.targets
            self.written += entry, *added[entry]
        return self

    def content(self) -> bytes:
        parts = [self.head]
        for i, entry in enumerate(self.written):
            gap = (entry.node.gap or self.separator) if i else ""
            head = gap + "".join(entry.notes.values())
            is_spelt = self.written is self.entries and not entry.notes
            parts += head if is_spelt else self.original.with_line_ends(head), self.body(entry)
        return self.original.encoded("".join([*parts, self.tail]))

    def body(self, entry: Entry) -> str:
        return self.original.with_line_ends(entry.targets[0]) or entry.node.text


def _plain(text: str) -> str:
    """Whatever line ends an editor saves it with."""
    return text.replace("\r\n", "\n")
