"""What a call asks for, checked and cut into rows. Nothing here searches."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from keras_seq2seq.corpus.in_memory import checked_pairs
from keras_seq2seq.errors import InputError, check_positive, notify
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.notices import prompt_notices
from keras_seq2seq.runtime.options import GREEDY, SearchOptions
from keras_seq2seq.runtime.prompts import PROMPT
from keras_seq2seq.runtime.results import Result, join_results
from keras_seq2seq.runtime.rows import Row, RowMaker
from keras_seq2seq.text.tokenizer import sides_of

BATCH_SIZE = 32

Progress = Callable[[float], object]


class Source(NamedTuple):
    """A source's rows, or why it has none."""

    rows: Sequence[Row]
    error: Exception | None = None

    @classmethod
    def of(cls, make_rows: Callable[..., list[Row]], *arguments: Any) -> "Source":
        try:
            return cls(make_rows(*arguments))
        except (ValueError, TypeError) as error:
            return cls([], error)

    def result(self, of_rows: Sequence[Result]) -> Result:
        if self.error:
            return Result.failed(str(self.error))
        if self.rows[0].gap is None:
            return of_rows[0]
        return join_results(of_rows, [row.gap or "" for row in self.rows])


class Job(NamedTuple):
    maker: RowMaker
    sources: Sequence[Source]
    batch_size: int = BATCH_SIZE
    progress: Progress | None = None


def search_job(
    manifest: Manifest,
    sources: Iterable[Any],
    *,
    prefixes: Iterable[Any] | None = None,
    constraints: Iterable[Any] | None = None,
    truncate: bool = False,
    batch_size: int = BATCH_SIZE,
    first_index: int = 0,
    progress: Progress | None = None,
    **options: Any,
) -> Job:
    """Takes the arguments of `Generating.search`. A bad option is an error, unlike a bad source."""
    check_positive(batch_size=batch_size or 0)
    maker = RowMaker(manifest, manifest.options(options), truncate)
    sources = as_list("sources", sources)
    for name in ("glossary", "protect"):
        if options.get(name) and not all(isinstance(source, str) for source in sources):
            raise InputError(f"{name} needs sources that are texts. Give constraints instead.")
    for notice in prompt_notices(manifest, maker.options):
        notify(notice, stacklevel=4)
    given = zip(
        sources,
        _one_each("prefixes", prefixes, len(sources)),
        _one_each("constraints", constraints, len(sources)),
        strict=True,
    )
    # Its index tells a source's samples from a twin's.
    made = [Source.of(maker.rows, *each, i) for i, each in enumerate(given, first_index)]
    return Job(maker, made, batch_size, progress)


def score_job(
    manifest: Manifest,
    pairs: Iterable[Any],
    length_penalty: float = 1.0,
    batch_size: int = BATCH_SIZE,
    progress: Progress | None = None,
    **given: Any,
) -> Job:
    """Takes those of `Generating.score`. A pair's score is that of a search forced along it."""
    check_positive(batch_size=batch_size or 0)
    if manifest.transcribes:
        raise InputError("A speech model cannot score a given transcript. Use ks.evaluate.")
    if not manifest.autoregressive:
        raise InputError("This model's decoder cannot score a given target.")
    own = vars(manifest.options(given))
    kept = {name: own[name] for name in ("max_memory", *PROMPT)}
    maker = RowMaker(manifest, SearchOptions(**GREEDY, length_penalty=length_penalty, **kept))

    def rows(source: Any, target: Any) -> list[Row]:
        source = manifest.sources.prepare(source, manifest.tokenizer)  # so it stays as it stands
        if isinstance(target, str):
            target = sides_of(manifest.text_tokenizer()).target.encode_bare(target)
        ids = [
            i for i in manifest.target_ids(target) if i not in (manifest.pad_id, manifest.eos_id)
        ]
        return maker.rows(source, [*ids, manifest.eos_id])

    made = [Source.of(rows, *pair) for pair in checked_pairs(pairs)]
    return Job(maker, made, batch_size, progress)


def as_list(name: str, values: Iterable[Any]) -> list[Any]:
    if isinstance(values, str | bytes):
        raise InputError(f"Expected a list of {name}. For one text, pass [text].")
    return list(values)


def _one_each(name: str, values: Iterable[Any] | None, count: int) -> list[Any]:
    values = [None] * count if values is None else as_list(name, values)
    if len(values) != count:
        raise InputError(f"There are {count:,} sources, but {name} has {len(values):,} entries.")
    return values
