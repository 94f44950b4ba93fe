"""The public methods by which a model, or a file exported from it, generates."""

from collections.abc import Callable, Iterable
from typing import Any, Unpack

from keras_seq2seq.docstrings import filled
from keras_seq2seq.runtime.generators.base import BATCH_SIZE, Generator
from keras_seq2seq.runtime.option_help import takes_options
from keras_seq2seq.runtime.options import Options
from keras_seq2seq.runtime.results import Result
from keras_seq2seq.text.tokenizer import Tokenizer

_ARGUMENTS = """
    sources: Texts, lists of ids, or [length, features] arrays of vectors.
    prefixes: For each source, how its output starts: a text, ids or None.
    constraints: For each source, a list of texts or lists of ids that its output needs.
    truncate: Cut a source that is too long, and flag its result, instead of refusing it.
    batch_size: How many sources are searched at once. It does not change the outputs.
    first_index: Where the sources start in a longer stream, since a sample depends on it.
    progress: Called after each batch with the number of sources done in it.
"""


class SearchArguments(Options, total=False):
    prefixes: Iterable[Any] | None
    constraints: Iterable[Any] | None
    truncate: bool
    batch_size: int
    first_index: int
    progress: Callable[[float], object] | None


class Generating:
    """What a `Seq2Seq` and an opened export have in common."""

    def _generator(self, workers: int | None = 1) -> Generator:
        raise NotImplementedError

    @takes_options(like=Generator.search)
    @filled(arguments=_ARGUMENTS)
    def generate(self, sources: Iterable[Any], **options: Unpack[SearchArguments]) -> list[Any]:
        """Translates each source: a text into a text, and ids into ids.

        >>> import keras_seq2seq as ks
        >>> model = ks.load_model("model.keras")  # from the example in help(ks.Seq2Seq)
        >>> model.generate(["dog", "cat"], beam_size=2)
        ['Hund', 'Katze']

        Args:
            {arguments}

        {options}

        Returns:
            An output for each source, or with `n_best` above 1 a list of them, best first.
            Outputs are ids if the sources are, or if there is no tokenizer.
        """
        return self._generator().generate(sources, **options)

    @takes_options(like=Generator.search)
    @filled(arguments=_ARGUMENTS)
    def search(self, sources: Iterable[Any], **options: Unpack[SearchArguments]) -> list[Result]:
        """Like `generate`, but returns ids, scores and status too.

        >>> import keras_seq2seq as ks
        >>> model = ks.OnnxGenerator("model.onnx")  # from the example in help(ks.export_onnx)
        >>> (result,) = model.search(["dog"], n_best=2)
        >>> best, second = result.hypotheses
        >>> best.text, len(best.ids), best.score > second.score, result.status.name
        ('Hund', 4, True, 'FINISHED')

        Args:
            {arguments}

        {options}

        Returns:
            A result for each source, with `hypotheses` (best first), `status`, `truncated`,
            `lost_text`, `shortened` and `error`. A hypothesis has `text`, `ids`, `token_scores`
            and `score`.
        """
        return self._generator().search(sources, **options)

    def score(
        self,
        pairs: Iterable[Any],
        *,
        length_penalty: float = 1.0,
        batch_size: int = BATCH_SIZE,
        max_memory: float | None = None,
        progress: Callable[[float], object] | None = None,
        source_language: str | None = None,
        target_language: str | None = None,
        prefix: str | None = None,
    ) -> list[float]:
        """Says how likely the model finds each pair's target, given its source.

        >>> import keras_seq2seq as ks
        >>> model = ks.OnnxGenerator("model.onnx")  # from the example in help(ks.export_onnx)
        >>> right, wrong = model.score([("dog", "Hund"), ("dog", "Katze")])
        >>> wrong < right < 0
        True

        Args:
            pairs: (source, target) pairs. A side is a text or a list of ids.
            length_penalty: A score is the summed log-probability over length ** this. So 1 gives
                the mean over the target's tokens and its end, and 0 their sum.
            batch_size: How many pairs are scored at once.
            max_memory: GiB that a batch may take beside the weights.
            progress: Called after each batch with the number of pairs done in it.
            source_language, target_language, prefix: As for `generate`.

        Returns:
            For each pair, the score that a search would give its target.
        """
        return self._generator().score(
            pairs,
            length_penalty=length_penalty,
            batch_size=batch_size,
            max_memory=max_memory,
            progress=progress,
            source_language=source_language,
            target_language=target_language,
            prefix=prefix,
        )


class Export(Generating):
    """An exported file, with `generate`, `search` and `score` like its model's."""

    def __init__(self, generator: Generator) -> None:
        self._opened = generator

    @property
    def tokenizer(self) -> Tokenizer | None:
        """The file's tokenizer, or None if its model had none."""
        return self._opened.tokenizer

    def _generator(self, workers: int | None = 1) -> Generator:
        return self._opened


def generator_of(model: Generating, workers: int | None = 1) -> Generator:
    """An export keeps the workers with which it was opened."""
    return model._generator(workers)
