"""Segments as SRT and WebVTT subtitles, in cues that a viewer can read.

A model times only its segments. Within one, a cue gets time by its share of the text.
"""

import html
import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from unicodedata import category, east_asian_width

from keras_seq2seq.runtime.results import Segment
from keras_seq2seq.text.characters import compiled

LINE_WIDTH = 42  # and a cue has two lines, as broadcasters ask
_LONGEST_CUE = 7  # seconds. A single line may stay longer.
_SHORTEST_CUE = 100  # milliseconds

_WIDE = r"[\p{East_Asian_Width=W}--\p{Script=Hangul}]"
_GAP = rf" |(?<={_WIDE}|[，！？；：])(?=[{_WIDE}&&\p{{L}}])"
_CUE_COST = 30
# How much of that a mark before the cut takes off.
_PULLS = dict.fromkeys(",;:，、；：،", 18) | dict.fromkeys(".!?…。！？।؟", 28)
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
    """The cheapest way to cut it: into few cues of like length, which end at punctuation."""
    start, end, text = segment
    if not text:
        return
    widths = [0, *accumulate(map(_width, text))]
    pace = (end - start) / max(widths[-1], 1)
    gaps = [(0, 0), *_gaps(text, widths), (len(text), len(text))]
    ends, starts = ([widths[place] for place in side] for side in zip(*gaps, strict=True))
    pulls = [_pull(text[max(place - 5, 0) : place]) for place, _ in gaps]
    last = len(gaps) - 1
    # The furthest gap at which a line from each may end.
    reach = [min(max(bisect(ends, x + LINE_WIDTH) - 1, i + 1), last) for i, x in enumerate(starts)]

    def cost(i: int, j: int) -> float:
        width = ends[j] - starts[i]
        overtime = max(width * pace - _LONGEST_CUE, 0) * (j > reach[i])
        return _CUE_COST * (1 + overtime + (1 - width / (2 * LINE_WIDTH)) ** 2) - pulls[j]

    best = {last: (0.0, last)}  # from each gap on: the cost, and where its first cue ends
    for i in reversed(range(last)):
        best[i] = min((cost(i, j) + best[j][0], j) for j in range(i + 1, reach[reach[i]] + 1))

    def lines(i: int, j: int) -> str:
        fitting = [m for m in range(i + 1, reach[i] + 1) if m < j <= reach[m] and j > reach[i]]
        middle = (starts[i] + ends[j]) / 2
        cuts = sorted(fitting, key=lambda m: abs(ends[m] - middle) - pulls[m] / 2)[:1]
        return "\n".join(text[gaps[a][1] : gaps[b][0]] for a, b in pairwise([i, *cuts, j]))

    i = 0
    while i < last:
        j = best[i][1]
        yield Segment(start + pace * ends[i], start + pace * ends[j], lines(i, j))
        i = j


def _gaps(text: str, widths: list[int]) -> Iterator[tuple[int, int]]:
    """Where a line may end and the next start. A word that fills more than a line is cut too."""
    spans = [gap.span() for gap in compiled(_GAP).finditer(text)]
    for (_, first), gap in pairwise([(0, 0), *spans, (len(text), len(text))]):
        if widths[gap[0]] - widths[first] > LINE_WIDTH:
            letters = compiled(r"\X").finditer(text, first, gap[0])
            yield from ((x.start(), x.start()) for x in letters if x.start() > first)
        if gap[0] < len(text):
            yield gap


def _pull(before: str) -> int:
    is_abbreviation = re.search(r"\b([A-Z][a-z]{0,2}|[a-z]|\d+)\.$", before)
    return -10 if is_abbreviation else _PULLS.get(before.rstrip("\"'”»)」")[-1:], 0)


def _width(character: str) -> int:
    return 0 if category(character) == "Mn" else 1 + (east_asian_width(character) in "WF")
