"""Segments as SRT and WebVTT subtitles, in cues that a viewer can read.

A model times only its segments. Within one, a cue gets time by its share of the text.
"""

import html
import math
import re
from collections.abc import Iterable, Iterator
from unicodedata import category, east_asian_width

from keras_seq2seq.runtime.results import Segment
from keras_seq2seq.text.characters import compiled

LINE_WIDTH = 42  # and a cue has two lines, as broadcasters ask
_LONGEST_CUE = 7  # seconds. A single line may stay longer.
_SHORTEST_CUE = 100  # milliseconds

_WIDE = r"[\p{East_Asian_Width=W}--\p{Script=Hangul}]"
_GAP = rf" |(?<={_WIDE}|[，！？；：])(?=[{_WIDE}&&\p{{L}}])"
_ANYWHERE = r"(?<=.)(?=[^\p{M}\u200d])(?<!\u200d)"
# By how many characters a mark draws a cut to itself.
_PULLS = dict.fromkeys(",;:，、；：،", 10) | dict.fromkeys(".!?…。！？।؟", 14)
# SRT has no escapes. An invisible word joiner breaks up what a player would take for its own.
_SRT_CODE = re.compile(r"--(?=>)|<(?=[^<>]*>)|\{(?=\\|\w:)|\\(?=[Nnh])|&(?=#?\w+;)")


def srt(segments: Iterable[Segment]) -> str:
    cues = enumerate(_cues(segments, ","), start=1)
    return "".join(f"{n}\n{times}\n{_srt_text(text)}\n\n" for n, (times, text) in cues)


def vtt(segments: Iterable[Segment]) -> str:
    cues = _cues(segments, ".")
    return "WEBVTT\n\n" + "".join(f"{x}\n{html.escape(text, quote=False)}\n\n" for x, text in cues)


def one_line(text: str) -> str:
    """Without line breaks, and without the control characters that a terminal would obey."""
    return re.sub(r"[\0-\x20\x7f-\x9f\u2028\u2029]+", " ", text).strip()


def _srt_text(text: str) -> str:
    return _SRT_CODE.sub("\\g<0>\u2060", text)


def _cues(segments: Iterable[Segment], point: str) -> Iterator[tuple[str, str]]:
    """Each one's times and text. None overlaps another or lasts no time, or players drop it."""
    last = 0
    for segment in segments:
        for cue in _split(segment._replace(text=one_line(segment.text))):
            start = max(round(1000 * cue.start), last)
            last = max(round(1000 * cue.end), start + _SHORTEST_CUE)
            yield f"{_clock(start, point)} --> {_clock(last, point)}", cue.text


def _clock(milliseconds: int, point: str) -> str:
    minutes, rest = divmod(milliseconds, 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest // 1000:02}{point}{rest % 1000:03}"


def _split(segment: Segment) -> Iterator[Segment]:
    start, end, text = segment
    width = _width(text)
    if width <= LINE_WIDTH:
        yield from [segment] if text else []
        return
    count = math.ceil(max(width / (2 * LINE_WIDTH), (end - start) / _LONGEST_CUE))
    if count == 1 and (lines := _cut(text, 1 / 2, LINE_WIDTH)):
        yield Segment(start, end, "\n".join(lines))
        return
    count = max(min(count, math.ceil(width / LINE_WIDTH)), 2)
    share = (count // 2) / count
    first, second = _cut(text, share, width) or _cut(text, share, width, _ANYWHERE) or (text, "")
    if not second:  # it is one character, with its marks
        yield segment
        return
    middle = start + (end - start) * _width(first) / (_width(first) + _width(second))
    yield from _split(Segment(start, middle, first))
    yield from _split(Segment(middle, end, second))


def _cut(text: str, share: float, widest: int, gaps: str = _GAP) -> tuple[str, str] | None:
    """Two parts of at most that width, of which the first has about that share."""
    aim = share * _width(text)
    cuts = ((text[: gap.start()], text[gap.end() :]) for gap in compiled(gaps).finditer(text))
    return min(
        (parts for parts in cuts if max(map(_width, parts)) <= widest),
        key=lambda parts: abs(_width(parts[0]) - aim) - _pull(parts[0]),
        default=None,
    )


def _pull(before: str) -> int:
    is_abbreviation = re.search(r"\b([A-Z][a-z]{0,2}|[a-z]|\d+)\.$", before[-5:])
    return -10 if is_abbreviation else _PULLS.get(before.rstrip("\"'”»)」")[-1:], 0)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum((east_asian_width(x) in "WF") + 1 for x in text if category(x) != "Mn")
