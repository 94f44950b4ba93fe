"""SRT and WebVTT subtitles, cue by cue.

The srt, pysrt and webvtt-py packages write every timing and line end anew.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from keras_seq2seq.documents.document import Entry, Untranslatable
from keras_seq2seq.documents.formats.text import Block, Text
from keras_seq2seq.documents.segments import shared_out
from keras_seq2seq.errors import InputError
from keras_seq2seq.text.characters import compiled

_TIMING = re.compile(r"\s*(-?\d+:[\d:,.]+)\s*-+ ?>\s*(-?\d+:[\d:,.]*)")
_WEBVTT_HEADER = re.compile(r"WEBVTT.*(?:\r?\n(?!.*-->).*\S.*)*\s*")
# A sentence that runs over several cues: they are plain, and follow each other closely.
_UNENDED, _GOING_ON = r"[\p{Ll}\d,]\Z", r"\p{Ll}|I\b|\d"
_NOT_PLAIN, _ENDED = r"(?m)[<{\[(♪]|^\s*(?:[-–—]|\p{Lu}{2,}:)", r"[.!?…][\"”»]?\Z"
_MOST_CUES, _LONGEST_PAUSE = 4, 1.5  # seconds


class Subtitles(Text):
    spoken, separator = True, "\n\n"

    def read(self) -> Iterator[Entry]:
        entries = list(self._cues())
        self._sentences: dict[Entry, list[Entry]] = {}
        for cues in _sentences(entries):
            sentence = " ".join(word for cue in cues for word in cue.source.split())
            for cue in cues:
                cue.source, cue.sources = f"{cue.source}\0{sentence}", [sentence]
                self._sentences[cue] = cues
        return iter(entries)

    def fill(self, entry: Entry, outputs: Mapping[int, str | None]) -> None:
        text = outputs[0]
        if text and (cues := self._sentences.get(entry)):
            shares = shared_out(text, [len(cue.node.text) for cue in cues])
            if len(shares) < len(cues):
                raise Untranslatable("Its sentence has too few words to share among its cues.")
            widths = [len(line) for line in entry.node.text.splitlines()]
            text = "\n".join(shared_out(shares[cues.index(entry)], widths))
        if text and text.count("-->") > entry.source.count("-->"):
            raise Untranslatable("Its output has an arrow, which would start a cue.")
        if text and self.head.startswith("WEBVTT"):
            text = re.sub(r"&(?!#?\w+;)", "&amp;", text)
        super().fill(entry, {0: text})

    def content(self) -> bytes:
        """Where both a person and the sources have numbered the cues anew, it does so too."""
        names = [cue.notes["name"].strip() for cue in self.written]
        is_merged = self.written is not self.entries and all(map(str.isdecimal, names))
        if is_merged and any(int(one) >= int(other) for one, other in pairwise(names)):
            for number, cue in enumerate(self.written, start=1):
                cue.notes["name"] = f"{number}\n"
        return super().content()

    def body(self, entry: Entry) -> str:
        return (text := super().body(entry)) and self.original.newline + text

    def _cues(self) -> Iterator[Entry]:
        original, text = self.original, self.original.text
        lines = {n: line.strip("\ufeff \t\r\x1a") for n, line in original.numbered_lines()}
        timings = [number for number, line in lines.items() if _TIMING.match(line)]
        header = _WEBVTT_HEADER.match(text)
        if not (timings or header) and text.strip():
            raise InputError(
                f"{original.name} has no timing, such as 00:00:01,000 --> 00:00:02,000."
            )
        done = header.end() if header else len(text) - len(text.lstrip())
        self.head = text[:done]
        for timing, following in pairwise([*timings, len(lines) + 1]):
            filled = [number for number in range(timing + 1, following) if lines[number]]
            if header:  # a blank line ends the cue, and comments or the next cue's name follow
                filled = [number for i, number in enumerate(filled) if number == timing + 1 + i]
            elif filled and following in lines and lines[filled[-1]].isdecimal():
                # The next cue's number, unless the cues have none and a blank line follows it.
                is_text = filled == [timing + 1] and filled[0] + 1 < following
                filled = filled if is_text else filled[:-1]
            before = text[done : original.start(timing)]
            name, done = before.lstrip(), original.end(filled[-1] if filled else timing)
            cue = text[original.start(timing + 1) : done] if filled else ""
            notes = {"name": name.replace("\r\n", "\n"), "timing": original.line(timing)}
            place = original.place(filled[0] if filled else timing)
            block = Block(before[: len(before) - len(name)], cue)
            yield Entry(place, block, cue, [cue] * bool(cue), label=lines[timing], notes=notes)
        self.tail = text[done:]


def _sentences(cues: Sequence[Entry]) -> Iterator[list[Entry]]:
    """Those that share one. Without an end in sight, as in lyrics, each cue stays by itself."""
    run: list[Entry] = []
    for cue in cues:
        run = [*run, cue] if run and _goes_on(run[-1], cue) else [cue]
        if 1 < len(run) <= _MOST_CUES and compiled(_ENDED).search(cue.source.strip()):
            yield run
            run = []


def _goes_on(cue: Entry, following: Entry) -> bool:
    first, second = cue.source.strip(), following.source.strip()
    return bool(
        compiled(_UNENDED).search(first)
        and compiled(_GOING_ON).match(second)
        and not compiled(_NOT_PLAIN).search(f"{first}\n{second}")
        and 0 <= _seconds(following, 1) - _seconds(cue, 2) <= _LONGEST_PAUSE
    )


def _seconds(cue: Entry, which: int) -> float:
    time = (_TIMING.match(cue.label) or [""] * 3)[which]
    whole, _, fraction = time.replace(",", ".").partition(".")
    parts = reversed(re.findall(r"\d+", whole))
    seconds = sum(int(each[:9]) * 60**i for i, each in zip(range(3), parts, strict=False))
    return seconds + float("0." + re.sub(r"\D", "", fraction))
