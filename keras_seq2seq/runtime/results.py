"""What a search returns, and how the graph's outputs become that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from keras_seq2seq.runtime.options import NO_SCORE, Status
from keras_seq2seq.runtime.sources import from_byte_rows
from keras_seq2seq.text import sentences
from keras_seq2seq.text.checks import Failure

OUTPUTS = ("output_ids", "token_scores", "output_lengths", "scores", "status")  # of a search
SPEECH_OUTPUTS = (
    *("output_text", "segment_times", "segment_ends"),
    *("language", "language_probability", "no_speech_probability", "score", "status"),
)

# An output, and a text of several, gets the first status that applies.
STATUSES = {
    Failure.INVALID: Status.INVALID_INPUT,
    Failure.LIMIT: Status.HIT_LENGTH_LIMIT,
    Failure.SPAN: Status.MISSING_SPAN,
    Failure.LOOP: Status.REPETITIVE,
    Failure.REFRAIN: Status.REPETITIVE,
    Failure.SHORT: Status.SHORTENED,
    Failure.NUMBER: Status.CHANGED_NUMBER,
    Failure.PAST_WINDOW: Status.PAST_WINDOW,
}


def status_of(failures: int) -> Status:
    if not failures:  # the usual case, and flags are slow
        return Status.FINISHED
    return next((status for each, status in STATUSES.items() if each & failures), Status.FINISHED)


@dataclass(frozen=True)
class Hypothesis:
    """One output. `ids` and `token_scores` leave out the end token; `score` counts it."""

    text: str | None
    ids: list[int]
    token_scores: list[float]
    score: float


class Segment(NamedTuple):
    """A stretch of a recording, in seconds, and what is said in it."""

    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Result:
    """A source's outputs, best first, and what is wrong with the best one, if anything."""

    hypotheses: list[Hypothesis]
    status: Status
    truncated: bool = False  # the source was cut, as the caller allowed
    lost_text: str = ""  # what the vocabulary dropped from the source, or changed in meaning
    error: str | None = None  # why there is no output
    segments: tuple[Segment, ...] = ()  # of a recording
    language: str | None = None  # likewise: the code that was given or detected

    @property
    def shortened(self) -> bool:
        return self.status == Status.SHORTENED

    @classmethod
    def failed(cls, error: str) -> "Result":
        return cls([Hypothesis("", [], [], NO_SCORE)], Status.INVALID_INPUT, error=error)


def read_result(
    outputs: Mapping[str, np.ndarray], row: int, text_of: Callable[[list[int]], str | None]
) -> Result:
    """Different tokens can spell one text. Only its best spelling is kept."""
    hypotheses: dict[object, Hypothesis] = {}
    for rank, length in enumerate(outputs["output_lengths"][row]):
        score = float(outputs["scores"][row, rank])
        if rank == 0 or score > NO_SCORE:
            ids = outputs["output_ids"][row, rank, :length].tolist()
            token_scores = outputs["token_scores"][row, rank, :length].tolist()
            text = text_of(ids)
            key = rank if text is None else text
            hypotheses.setdefault(key, Hypothesis(text, ids, token_scores, score))
    return Result(list(hypotheses.values()), Status(outputs["status"][row]))


def better(plain: Result, shown: Result, term_margin: float) -> Result:
    """Of the outputs with forced terms, from a sentence as it stands and one that shows them.

    Summed log-probabilities decide, since their mean would reward rambling.
    """
    ours, theirs = (sum(each.hypotheses[0].token_scores) for each in (plain, shown))
    fits = plain.status == Status.FINISHED and ours + term_margin > theirs
    return plain if fits or shown.status == Status.INVALID_INPUT else shown


def join_results(parts: Sequence[Result], gaps: Sequence[str]) -> Result:
    """The nth output joins each sentence's nth, or its best where it has no more."""
    if len(parts) == 1 and not gaps[0] and parts[0].hypotheses[0].ids:
        return parts[0]
    if failed := [part for part in parts if part.error]:
        return failed[0]
    hypotheses = []
    for rank in range(max(len(part.hypotheses) for part in parts)):
        chosen = [part.hypotheses[rank if rank < len(part.hypotheses) else 0] for part in parts]
        hypotheses.append(
            Hypothesis(
                text=sentences.join([each.text or "" for each in chosen], gaps),
                ids=[i for each in chosen for i in each.ids],
                token_scores=[score for each in chosen for score in each.token_scores],
                score=fmean([each.score for each in chosen if each.ids] or [0.0]),
            )
        )
    found = {part.status for part in parts}
    status = next((each for each in STATUSES.values() if each in found), Status.FINISHED)
    lost = " ".join(part.lost_text for part in parts if part.lost_text)
    return Result(hypotheses, status, any(part.truncated for part in parts), lost)


def with_texts(outputs: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Those of an ONNX or LiteRT file, with bytes for its padded rows of them."""
    names = {"output_text": "text", "lost_text": "lost_text"}
    return {**outputs} | {names[x]: from_byte_rows(outputs[x]) for x in names if x in outputs}
