"""Plain text, line by line."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from keras_seq2seq.corpus.files import DataFile, TextFile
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
                done = original.end(number)
                yield Entry(original.place(number), block, line, [line] if line.strip() else [])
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
        for entry, work in merge.work.items():
            entry.notes |= work.notes
            entry.targets = work.like.targets if work.has_targets else entry.targets
        if self.job.overwrite or not earlier.entries:
            merge.placed.update(blank for blank in merge.orphans if not any(blank.targets))
            return self
        merge.placed.update(merge.orphans)
        self.original = earlier.original
        self.head = self.original.with_line_ends(merge.chosen(self.head, earlier.head))
        self.tail = self.original.with_line_ends(merge.chosen(self.tail, earlier.tail))
        own = {work.like: entry for entry, work in merge.work.items()}
        added: dict[Entry | None, list[Entry]] = defaultdict(list)
        last = None
        for like in earlier.entries:
            last = own.get(like, last)
            if like in merge.placed:
                added[last].append(like)
        self.written = added[None]
        for entry in self.entries:
            if entry not in merge.deleted:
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
