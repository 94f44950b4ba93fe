"""The public methods by which a model, or a file exported from it, generates."""

from collections.abc import Iterable
from typing import Any, Unpack

from keras_seq2seq.docstrings import filled
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.runtime.jobs import BATCH_SIZE, Job, Progress, as_list, score_job, search_job
from keras_seq2seq.runtime.notices import notices_by_index
from keras_seq2seq.runtime.option_help import takes_options
from keras_seq2seq.runtime.options import Options
from keras_seq2seq.runtime.results import Result
from keras_seq2seq.runtime.rows import TooManyTerms

_ARGUMENTS = """
    sources: Texts, lists of ids, or [length, features] arrays of vectors.
    prefixes: For each source, how its output starts: a text, ids or None.
    constraints: For each source, a list of texts or lists of ids that its output needs.
    truncate: Cut a source that is too long, and flag its result, instead of refusing it.
    batch_size: How many sources are searched at once. It does not change the outputs.
    first_index: Where the sources start in a longer stream, since a sample depends on it.
    progress: Called after each batch with the number of sources done in it.
"""


class SourceError(InputError):
    """Says which source is at fault, so that a caller can name its file and line instead."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(f"sources[{index}]: {cause}")
        self.index = index
        self.cause = cause


class SearchArguments(Options, total=False):
    prefixes: Iterable[Any] | None
    constraints: Iterable[Any] | None
    truncate: bool
    batch_size: int
    first_index: int
    progress: Progress | None


class Generating:
    """What a `Seq2Seq` and an opened export have in common."""

    def _generator(self, workers: int | None = 1) -> Any:
        raise NotImplementedError

    @takes_options(like=search_job)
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
        generator, sources = self._generator(), as_list("sources", sources)
        job = search_job(generator.manifest, sources, **options)
        results = _finish_or_raise(generator, job)
        for notice in notices_by_index(results):
            notify(notice)
        outputs = []
        for source, result in zip(sources, results, strict=True):
            gave_ids = generator.manifest.sources.tokenized and not isinstance(source, str)
            found = [x.ids if gave_ids or x.text is None else x.text for x in result.hypotheses]
            outputs.append(found if job.maker.options.n_best > 1 else found[0])
        return outputs

    @takes_options(like=search_job)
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
        generator = self._generator()
        return _finish_or_raise(generator, search_job(generator.manifest, sources, **options))

    def score(
        self,
        pairs: Iterable[Any],
        *,
        length_penalty: float = 1.0,
        batch_size: int = BATCH_SIZE,
        max_memory: float | None = None,
        progress: Progress | None = None,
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
        generator = self._generator()
        given = dict(
            source_language=source_language, target_language=target_language, prefix=prefix
        )
        job = score_job(
            generator.manifest,
            pairs,
            length_penalty,
            batch_size,
            progress,
            max_memory=max_memory,
            **given,
        )
        return [result.hypotheses[0].score for result in _finish_or_raise(generator, job)]


def _finish_or_raise(generator: Any, job: Job) -> list[Result]:
    """Spans that cannot be forced are not the caller's mistake, and cost only their own output."""
    for index, source in enumerate(job.sources):
        if source.error and not isinstance(source.error, TooManyTerms):
            raise SourceError(index, str(source.error))
    results = generator.finish(job)
    for index, (source, result) in enumerate(zip(job.sources, results, strict=True)):
        if result.error and not (source.error or any(row.forced for row in source.rows)):
            raise SourceError(index, result.error)
    return results


def generator_of(model: Generating, workers: int | None = 1) -> Any:
    """An export keeps the workers with which it was opened."""
    return model._generator(workers)
