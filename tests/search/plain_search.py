"""Beam search in plain Python over the teacher-forced model. It shares no code with the package."""

import functools

import numpy as np
import tensorflow as tf

from tests.helpers import BOS, EOS, PAD, log_softmax


@functools.cache
def _traced(model):
    ids = tf.TensorSpec([1, None], tf.int32)
    return tf.function(lambda source, target: model([source, target]), input_signature=[ids, ids])


@functools.cache
def next_log_probs(model, source, output):
    return log_softmax(_traced(model)([source], [[*output, EOS]]))[0, -1]


def allowed(
    model,
    source,
    output,
    prefix=(),
    min_length=0,
    repetition_penalty=1.0,
    no_repeat_ngram_size=0,
    suppress_tokens=(),
):
    """The score of each token that may come next."""
    scores = dict(enumerate(next_log_probs(model, tuple(source), tuple(output))))
    if len(output) < len(prefix):
        return {prefix[len(output)]: scores[prefix[len(output)]]}
    for token in set(output):
        scores[token] *= repetition_penalty
    banned = {PAD, BOS, *suppress_tokens}
    if len(output) < max(min_length, 1):
        banned.add(EOS)
    if size := no_repeat_ngram_size:
        seen = {tuple(output[i : i + size]) for i in range(len(output) - size + 1)}
        banned |= {token for token in scores if (*output, token)[-size:] in seen}
    return {token: score for token, score in scores.items() if token not in banned}


def plain_search(model, source, beam_size, max_length, early_stopping=0, **rules):
    """Returns (score, ids), best first. Unless told to stop early, it runs to the limit."""
    live, finished = [(0.0, [])], []
    for length in range(1, max_length + 1):
        grown = [
            (total + score, [*ids, token])
            for total, ids in live
            for token, score in allowed(model, source, ids, **rules).items()
        ]
        grown.sort(reverse=True)
        ended = [each for each in grown[:beam_size] if each[1][-1] == EOS or length == max_length]
        finished += [(total / length, [t for t in ids if t != EOS]) for total, ids in ended]
        finished = sorted(finished, reverse=True)[:beam_size]
        live = [each for each in grown if each[1][-1] != EOS][:beam_size]
        if len(finished) == beam_size and (beam_size == 1 or early_stopping == 1):
            break
        if len(finished) == beam_size and early_stopping and live[0][0] / length <= finished[-1][0]:
            break
    return finished


def sampling_probabilities(model, source, output, temperature=1.0, top_k=0, top_p=1.0):
    scores = sorted(allowed(model, source, output).items(), key=lambda item: -item[1])
    tokens, values = zip(*scores[: top_k or None], strict=True)
    shares = np.exp(log_softmax(np.array(values) / temperature))
    count = min(int(np.searchsorted(shares.cumsum(), top_p)) + 1, len(tokens))
    return dict(zip(tokens, shares[:count] / shares[:count].sum(), strict=False))
