"""From the windows' tokens to each recording's text, segments, language, score and status."""

from typing import NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import NO_SCORE, Status
from keras_seq2seq.runtime.sources.audio import POSITIONS_A_SECOND
from keras_seq2seq.runtime.transcribing import RUNS_ON, SETTLED
from keras_seq2seq.search.ops import gather_rows
from keras_seq2seq.speech_graph.windows import Recordings
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.speech import SpeechTokens
from keras_seq2seq.text_graph import arrays, tokenizer, utf8
from keras_seq2seq.text_graph.arrays import Ranges, earlier, ints, places_of
from keras_seq2seq.text_graph.characters import is_in
from keras_seq2seq.text_graph.stream import BLANK, END, Stream


class Searched(NamedTuple):
    """Windows and their outputs, with a row for each."""

    starts: Tensor
    ends: Tensor
    ids: Tensor  # [windows, length]
    lengths: Tensor
    scores: Tensor
    status: Tensor
    language: Tensor
    language_probability: Tensor
    best_probability: Tensor
    no_speech_probability: Tensor

    @classmethod
    def nothing_at(cls, starts: Tensor) -> "Searched":
        zeros, floats = tf.zeros_like(starts), tf.zeros(tf.shape(starts))
        heard = zeros - 1, floats, floats, floats + 1
        return cls(starts, starts, zeros[:, None], zeros, floats, zeros, *heard)


def transcripts(
    searched: Searched, recordings: Recordings, valid: Tensor, manifest: Manifest
) -> dict[str, Tensor]:
    """Each recording has at least one window among those `searched`, which may be empty."""
    order = arrays.descending(tf.reduce_max(searched.starts) - searched.starts)
    searched = gather_rows(searched, order)
    texts, windows, starts, ends = _segments(searched, manifest)
    owners = recordings.owners(searched.starts)
    outputs, sizes, segments = _joined(texts, tf.gather(owners, windows))
    origins = tf.gather(recordings.starts, tf.gather(owners, windows))
    times = [tf.cast(_by_row(x - origins, *segments), tf.float32) for x in (starts, ends)]
    weights = tf.cast(_by_row(sizes, *segments), tf.float32)
    score = tf.reduce_sum(weights * tf.gather(searched.scores, _by_row(windows, *segments)), 1)
    score /= tf.maximum(tf.reduce_sum(weights, 1), 1)

    # [recordings, windows], in which a short row repeats its last window
    firsts, counts = _runs(owners)
    offsets = tf.minimum(tf.range(tf.reduce_max(counts)), counts[:, None] - 1)
    own = gather_rows(searched._replace(ids=0.0), firsts[:, None] + offsets)  # no ids
    status = tf.where(valid, tf.reduce_max(own.status, 1), int(Status.INVALID_INPUT))
    for worse in (Status.HIT_LENGTH_LIMIT, Status.INVALID_INPUT):
        found = tf.reduce_max(ints(tf.equal(own.status, int(worse))), 1) > 0
        status = tf.where(found, int(worse), status)

    # The language is that of the first window that settles it, or else of the first with speech.
    rank = ints(own.lengths > 0) * (1 + ints(own.language_probability > SETTLED))
    best, places = tf.math.top_k(tf.cast(rank, tf.float32), 1)
    told, has_speech = gather_rows(searched, firsts + places[:, 0]), best[:, 0] > 0
    return outputs | {
        "segment_times": tf.stack(times, 2) / float(POSITIONS_A_SECOND),
        "language": _codes(told.language, has_speech, manifest),
        "language_probability": tf.where(has_speech, told.language_probability, 0.0),
        "no_speech_probability": tf.reduce_min(own.no_speech_probability, 1),
        "score": tf.where(tf.equal(status, int(Status.INVALID_INPUT)), NO_SCORE, score),
        "status": tf.cast(status, tf.int64),
    }


def _segments(searched: Searched, manifest: Manifest) -> tuple[Stream, Tensor, Tensor, Tensor]:
    """The text before each timestamp, with its window, its start and its end.

    Every window gets a timestamp for its own start and its end. So most texts are empty.
    """
    windows, offsets = arrays.repeated(searched.lengths + 2)
    start, end, length = gather_rows((searched.starts, searched.ends, searched.lengths), windows)
    ids = tf.pad(searched.ids, [[0, 0], [1, 1]], constant_values=manifest.first_timestamp)
    ids = tf.gather(tf.reshape(ids, [-1]), windows * tf.shape(ids)[1] + offsets)
    last = offsets > length
    times = tf.minimum(start + ids - manifest.first_timestamp, end)
    stream = Stream(tf.where(last | (ids >= manifest.first_timestamp), END, ids))
    ends = tf.gather(tf.where(last, end, times), stream.ends)

    order = arrays.descending(tf.reduce_max(ends) - ends)  # a window may fill another's gap
    texts = tokenizer.decode(manifest.text_tokenizer(), Stream.of(stream.ranges.take(order)))
    texts = texts.stripped(_is_blank(texts))
    texts = texts.keep(~_is_blank(texts) | (texts.counts_in_row(~_is_blank(texts)) > 0))
    windows, starts = tf.gather(windows, stream.ends), earlier(ends, 0)
    return texts, tf.gather(windows, order), tf.gather(starts, order), tf.gather(ends, order)


def _is_blank(texts: Stream) -> Tensor:
    return is_in(r"[\s\x00]", texts.symbols)


def _joined(
    texts: Stream, owners: Tensor
) -> tuple[dict[str, Tensor], Tensor, tuple[Tensor, Tensor]]:
    """Each recording's texts as one, each text's bytes, and the segments' places and counts."""
    firsts, counts = _runs(owners)
    kept = texts.totals(is_in(r"[\p{L}\p{N}]", texts.symbols)) > 0

    def earlier_in_recording(values: Tensor) -> Tensor:
        before = arrays.counts_before(values)
        return before[:-1] - tf.gather(tf.gather(before, firsts), owners)

    runs_on = is_in(RUNS_ON, tf.gather(texts.symbols, texts.starts))
    spaces = arrays.symbol_where(kept & (earlier_in_recording(kept) > 0) & ~runs_on, BLANK)
    octets = utf8.encode(texts).ranges.only(kept)
    sizes = spaces.lengths + octets.lengths
    segments = places_of(kept), arrays.run_sums(kept, counts)
    text = _rows(arrays.interleaved(spaces, octets), arrays.run_sums(sizes, counts))
    ends = _by_row(earlier_in_recording(sizes) + sizes, *segments)
    outputs = {"output_text": tf.cast(text, tf.uint8), "segment_ends": tf.cast(ends, tf.int64)}
    return outputs, octets.lengths, segments


def _runs(owners: Tensor) -> tuple[Tensor, Tensor]:
    """Where each run of equal numbers starts, and its length."""
    firsts = places_of(owners != earlier(owners, -1))
    return firsts, tf.concat([firsts[1:], tf.shape(owners)], 0) - firsts


def _by_row(values: Tensor, places: Tensor, lengths: Tensor) -> Tensor:
    return _rows(tf.gather(values, places), lengths)


def _rows(values: Tensor, lengths: Tensor) -> Tensor:
    starts = tf.cumsum(lengths, exclusive=True)
    return Ranges(tf.concat([values, [0]], 0), starts, lengths).padded(0)


def _codes(ids: Tensor, has_speech: Tensor, manifest: Manifest) -> Tensor:
    tokens = SpeechTokens.of(manifest.text_tokenizer())
    codes = tokens.languages or {tokens.language or "": -1}
    places = tf.where(tf.equal(ids[:, None], list(codes.values())), tf.range(len(codes)), 0)
    return tf.cast(
        Ranges.constant(codes, tf.reduce_max(places, 1)).only(has_speech).padded(0), tf.uint8
    )
