"""`ks.evaluate` and `ks.compare`."""

from collections.abc import Iterable
from typing import Any

from keras_seq2seq.atomic import PathLike, output_file
from keras_seq2seq.corpus.parts import is_path
from keras_seq2seq.docstrings import filled
from keras_seq2seq.errors import check_choice, check_positive, notify
from keras_seq2seq.evaluation.comparison import Comparison, write_report
from keras_seq2seq.evaluation.scores import SCORES, score_name, sentence_score_name
from keras_seq2seq.evaluation.systems import evaluate_systems

_ARGUMENTS = """
    pairs: A file or a list of files, or any pairs that `read_pairs` takes or returns. A source
        that is repeated has several references. Speech may also be a list of (samples, transcript).
    metrics: Besides BLEU, chrF and exact match, any of "rouge", "word_error_rate",
        "token_error_rate", "character_error_rate", "wer" and "cer". Transcripts of recordings get
        the last two, and not the first three.
    **options: The search options of `generate`, its `truncate` and `batch_size`, the number of
        `workers`, and the options of `read_pairs`.
"""


@filled(arguments=_ARGUMENTS)
def evaluate(
    model: Any, pairs: Any, *, metrics: Iterable[str] = (), worst: int | None = None, **options: Any
) -> dict[str, Any]:
    """Scores a model's outputs against references, and returns what `evaluate --json` prints.

    >>> import keras_seq2seq as ks
    >>> pairs = [("dog", "Hund"), ("cat", "Kater")]
    >>> scores = ks.evaluate("model.keras", pairs, worst=1)  # from the example in help(ks.Seq2Seq)
    >>> scores["exact_match"], scores["worst"][0]["output"]
    (50.0, 'Katze')

    Args:
        model: A model, or a path that `load` takes. Or its outputs, as a list or a file.
        {arguments}
        worst: List this many of the worst outputs, by chrF or by the first of `metrics`.
    """
    check_positive(worst=worst)
    named = _score_names(metrics)
    examples, (system,), asked = evaluate_systems({"The list": model}, pairs, named, options)
    if not worst:
        return system.summary()
    ranking, records = sentence_score_name(asked or "chrf"), []
    for index in system.worst(ranking)[:worst]:
        source, references, place = examples[index]
        record = {"file": place.name, "line": place.number, "place": str(place)}
        record |= {"source": str(source), "output": system.outputs[index], "references": references}
        records.append(record | {ranking: system.measurements[ranking].score([index])})
    return system.summary() | {"worst": records}


@filled(arguments=_ARGUMENTS)
def compare(
    a: Any,
    b: Any,
    pairs: Any,
    *,
    metrics: Iterable[str] = (),
    html: PathLike | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Says which of two models is better, and returns what `compare --json` prints.

    The first of `metrics` decides, or else BLEU, or for speech WER. The options apply to both.

    >>> import keras_seq2seq as ks
    >>> pairs = [(f"{n} dogs", f"Da sind {n} kleine Hunde") for n in range(30)]
    >>> right = [target for _, target in pairs]
    >>> found = ks.compare([each.lower() for each in right], right, pairs)
    >>> found["verdict"]
    'The outputs differ for 30 of 30 sources. B is better by BLEU (p = 0.001).'

    Args:
        a, b: Each a model, or a path that `load` takes. Or its outputs, as a list or a file.
        {arguments}
        html: Where to write a page with the scores and the outputs that differ most.
    """
    if html is not None:
        files = pairs if isinstance(pairs, list | tuple) else [pairs]
        inputs = [a, b, options.get("glossary"), *files]
        output_file("--html", html, filter(is_path, inputs), [".html", ".htm"])
    named = _score_names(metrics)
    examples, (first, second), asked = evaluate_systems({"A": a, "B": b}, pairs, named, options)
    comparison = Comparison(examples, first, second, asked)
    if comparison.has_too_few:
        notify("So few outputs differ that the p-values mean little.")
    if html is not None:
        write_report(comparison, html)
    return {
        "a": first.summary(),
        "b": second.summary(),
        "metric": comparison.decisive,
        "difference": comparison.scores(comparison.decisive).difference,
        "p_value": comparison.p_values[comparison.decisive],
        "p_values": comparison.p_values,
        "verdict": comparison.verdict(),
    }


def _score_names(metrics: Iterable[str]) -> list[str]:
    given = [metrics] if isinstance(metrics, str) else metrics
    names = [score_name(name) for each in given for name in each.split(",")]
    for name in names:
        check_choice("A metric", name, [*SCORES, "rouge"])
    return names
