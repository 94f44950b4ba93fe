"""Subtitles, as FFmpeg's readers and decoders see them."""

import io
from itertools import pairwise

import av
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_seq2seq.runtime.results import Segment
from keras_seq2seq.transcription.subtitles import srt, vtt

WRITERS = {"srt": srt, "webvtt": vtt}
SENTENCE = (
    "Printing, in the only sense with which we are at present concerned, differs from most if not "
    "from all the arts and crafts represented in the Exhibition"
)
both = pytest.mark.parametrize("format", WRITERS)


def played(format, *segments):
    """Each cue's start, end and lines."""
    content = WRITERS[format]([Segment(*each) for each in segments])
    with av.open(io.BytesIO(content.encode()), format=format) as file:
        return [
            (
                packet.pts / 1000,
                (packet.pts + packet.duration) / 1000,
                packet.decode()[0].ass.decode().split(",", 8)[8].replace("\u2060", "").split("\\N"),
            )
            for packet in file.demux()
            if packet.size
        ]


def test_the_two_formats():
    segments = [Segment(0, 1.5, "One."), Segment(2, 2, " "), Segment(3599.9996, 3661.02, "Two.")]
    times = "00:00:00,000 --> 00:00:01,500", "01:00:00,000 --> 01:01:01,020"
    assert srt(segments) == "1\n{}\nOne.\n\n2\n{}\nTwo.\n\n".format(*times)
    assert vtt(segments) == "WEBVTT\n\n{}\nOne.\n\n{}\nTwo.\n\n".format(*times).replace(",", ".")


@both
def test_a_long_segment_is_cut_at_a_comma(format):
    cues = played(format, (10, 19.6, SENTENCE))
    assert [lines for _, _, lines in cues] == [
        ["Printing, in the only sense with", "which we are at present concerned,"],
        ["differs from most if not from all the arts", "and crafts represented in the Exhibition"],
    ]
    assert (cues[0][0], cues[0][1], cues[1][1]) == pytest.approx((10, 14.3, 19.6), abs=0.05)


@both
@pytest.mark.parametrize(
    "text", ["a --> b", "<i>x</i> <y> & &amp; 1 < 2", "One\n\n2\n00:00:01,000 --> 00:00:02,000"]
)
def test_text_stays_text(format, text):
    assert played(format, (0, 1, text)) == [(0, 1, [" ".join(text.split())])]


def test_a_line_of_chinese_has_half_as_many_characters():
    text = "今天天气很好，我们一起去公园散步吧。" * 4
    lines = [line for _, _, lines in played("srt", (0, 12, text)) for line in lines]
    assert lines == ["今天天气很好，我们一起去公园散步吧。"] * 4


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 30), st.text("ab, .ก้語", max_size=300)), min_size=1))
def test_nothing_is_lost_too_wide_or_out_of_order(spoken):
    segments = [(0, 0, "a"), *((30 * i, 30 * i + x, text) for i, (x, text) in enumerate(spoken))]
    cues = played("webvtt", *segments)
    lines = [line for _, _, each in cues for line in each]
    assert "".join(lines).replace(" ", "") == "".join(x[2] for x in segments).replace(" ", "")
    assert all(len(x) + x.count("語") - x.count("้") <= 42 for x in lines)
    assert all(start < end and len(each) <= 2 for start, end, each in cues)
    assert all(one[1] <= other[0] for one, other in pairwise(cues))
