"""What is wrong with a window's output: it is invented, it loops, or it leaves something out."""

import tensorflow as tf

from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.sources.audio import POSITIONS_A_SECOND
from keras_seq2seq.search.ops import count, gather_each
from keras_seq2seq.speech_graph.transcripts import Searched
from keras_seq2seq.speech_graph.windows import Windows
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.speech import SpeechTokens
from keras_seq2seq.text_graph.arrays import ints

_LONG = 8 * POSITIONS_A_SECOND
_UNSURE = 0.6  # the likeliest language has less than this for music
_USUAL = 0.7  # it stands in for that probability where it tells nothing
_DOUBT = 0.1  # likewise, a model of one language finds music likelier than this to be no speech
_NEVER, _CERTAIN = 1e-4, 0.95
_FLUENT_SCORE, _FLUENT_TOKENS = -0.3, 20  # an invented text is shorter, or less likely
_UNLIKELY_SCORE = -0.5
_SLOWEST_TOKEN = 2 * POSITIONS_A_SECOND // 3  # speech has several tokens a second
_FEWEST_REPEATS = 16  # runs of four tokens, in a loop
_ONSET = POSITIONS_A_SECOND // 5  # less voice than this may be a click
_UNSAID = POSITIONS_A_SECOND  # this much voice outside the segments may be more speech


def has_speech(
    found: Searched, loud: Tensor, voiced: Tensor, faulty: Tensor, manifest: Manifest
) -> Tensor:
    """Whisper seldom finds a long window of music silent, but it cannot tell its language.

    A model without timestamps was trained here, where it has learnt what is no speech.
    """
    silent = found.no_speech_probability
    if not manifest.audio.timestamps:
        return silent < 0.5
    if SpeechTokens.of(manifest.text_tokenizer()).languages:
        sure = found.best_probability
        unsure = (sure < _UNSURE) | (2 * silent > sure * sure)
        # A few words do not tell a language either.
        sure = tf.maximum(sure, tf.where(found.ends - found.starts < _LONG, _USUAL, 0.0))
    else:
        unsure, sure = silent > _DOUBT, _USUAL
    # What it invents for music is one unlikely phrase.
    few = _are_few(found.lengths, count(loud))
    invented = few & unsure & (found.scores < _UNLIKELY_SCORE)
    # large-v3 and turbo never find anything silent, but for speech they are certain of a language.
    blind = (silent < _NEVER) & (found.best_probability < _CERTAIN)
    invented |= blind & (few | (count(voiced) < _ONSET))
    fluent = (found.scores > _FLUENT_SCORE) & (found.lengths >= _FLUENT_TOKENS) & ~faulty
    return (silent < sure * sure) & ~invented | fluent


def loops(found: Searched, first_timestamp: int) -> Tensor:
    """Whether most of an output repeats what came before, whatever its timestamps."""
    ids = tf.pad(tf.minimum(found.ids, first_timestamp), [[0, 0], [3, 0]])
    runs = ids[:, 3:] + 7 * ids[:, 2:-1] + 61 * ids[:, 1:-2] + 499 * ids[:, :-3]  # a hash
    places = tf.range(tf.shape(runs)[1])
    seen = count(tf.equal(runs[:, :, None], runs[:, None, :]) & (places < places[:, None])) > 0
    repeats = count(seen & (places < found.lengths[:, None]))
    return (repeats >= _FEWEST_REPEATS) & (2 * repeats > found.lengths)


def left_out(found: Searched, voiced: Tensor, first_timestamp: int) -> Windows:
    """The stretches between segments, and after the last, in which something seems to be said."""
    times, size = _times(found, first_timestamp), (found.ends - found.starts)[:, None]
    before = tf.pad(times, [[0, 0], [1, 0]], constant_values=-1)[:, :-1]
    is_last = tf.equal(tf.range(tf.shape(times)[1]), found.lengths[:, None] - 1)
    until = tf.where(is_last, size, tf.pad(times, [[0, 0], [0, 1]], constant_values=-1)[:, 1:])
    # An output that ends by opening a segment says itself that there is more.
    opens = is_last & (before >= 0) & (until - times >= _UNSAID // 2)
    unsaid = (times >= 0) & (until >= 0) & ((_between(voiced, times, until) >= _UNSAID) | opens)
    return _parts(found, times, until, unsaid & _is_shorter(times, until, size))


def sparse_segments(found: Searched, loud: Tensor, first_timestamp: int) -> tuple[Tensor, Windows]:
    """Those with few words for their sound: the model has skipped speech there, or invented some.

    Returns flags for their tokens, and their stretches.
    """
    times, size = _times(found, first_timestamp), (found.ends - found.starts)[:, None]
    places = tf.range(tf.shape(times)[1])
    is_text = (times < 0) & (places < found.lengths[:, None])
    numbers, later = tf.cumsum(ints(times >= 0), axis=1), places > places[:, None]
    tokens = count(tf.equal(numbers[:, :, None], numbers[:, None]) & is_text[:, None])
    starts = tf.reduce_max(tf.where(later, -1, times[:, None]), 2)
    ends = tf.reduce_min(tf.where(later & (times >= 0)[:, None], times[:, None], size[:, None]), 2)
    sparse = (starts >= 0) & (tokens > 0) & _are_few(2 * tokens, _between(loud, starts, ends))
    sparse &= _is_shorter(starts, ends, size)
    return sparse & is_text, _parts(found, starts, ends, sparse & (times >= 0))


def with_true_start(found: Searched, voiced: Tensor, first_timestamp: int) -> Tensor:
    """The ids. A first timestamp must be early, so here it moves on to just before the voice."""
    times = _times(found, first_timestamp)
    lead = count(tf.cumsum(ints(voiced), axis=1) < _ONSET)[:, None] - _UNSAID // 2
    is_first = tf.range(tf.shape(times)[1]) < 1
    end = tf.reduce_min(tf.where(~is_first & (times >= 0), times, 2**20), 1, keepdims=True)
    end = tf.minimum(end, (found.ends - found.starts)[:, None])
    moves = is_first & (times >= 0) & (lead > times) & (lead + _UNSAID // 2 < end)
    return tf.where(moves, first_timestamp + lead, found.ids)


def _are_few(tokens: Tensor, positions: Tensor) -> Tensor:
    return (positions >= _LONG) & (tokens * _SLOWEST_TOKEN < positions)


def _times(found: Searched, first_timestamp: int) -> Tensor:
    """Each timestamp's position in its window, and a negative number for any other token."""
    times = tf.minimum(found.ids - first_timestamp, (found.ends - found.starts)[:, None])
    return tf.where(tf.range(tf.shape(times)[1]) < found.lengths[:, None], times, -1)


def _between(flags: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    counts = tf.cumsum(tf.pad(ints(flags), [[0, 0], [1, 0]]), axis=1)
    return gather_each(counts, tf.maximum(ends, 0)) - gather_each(counts, tf.maximum(starts, 0))


def _is_shorter(starts: Tensor, ends: Tensor, size: Tensor) -> Tensor:
    """Only then is a stretch searched again, so that the searches come to an end."""
    return ends - starts <= size - _UNSAID // 2


def _parts(found: Searched, starts: Tensor, ends: Tensor, wanted: Tensor) -> Windows:
    starts, ends = (tf.reshape(found.starts[:, None] + x, [-1]) for x in (starts, ends))
    return Windows.between(starts, ends).where(tf.reshape(wanted, [-1]))
