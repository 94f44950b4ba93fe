"""Reading (source, target) pairs from files, folders and data in memory, and a glossary's terms."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.corpus.clips import TEST, TRAINING
from keras_seq2seq.corpus.corpus import Corpus, Pair
from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats import format_of
from keras_seq2seq.corpus.in_memory import checked_pairs
from keras_seq2seq.corpus.parts import IN_MEMORY, Part, file_part, is_path
from keras_seq2seq.corpus.reading import Column, Place, Reading, Skipped
from keras_seq2seq.corpus.table import TOO_FEW_COLUMNS
from keras_seq2seq.errors import InputError, notify

__all__ = ["Corpus", "Pair", "Place", "Skipped", "placed_pairs", "read_pairs", "read_sources"]


def read_pairs(
    *data: Any,
    source: Column | None = None,
    target: Column | Sequence[Column] | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    header: bool | int | None = None,
    quotes: str | None = None,
    sheet: int | str | None = None,
    format: str | None = None,
) -> Corpus:
    """Reads aligned text files, TSV, CSV, xlsx, JSON Lines, Parquet, TMX, XLIFF and PO.

    Everything is checked at once. Rows that give no pair are skipped, with a notice that gives
    the cause and their numbers. The result acts as a list, but a large one stays on disk.
    For speech, it reads a table of audio files and transcripts, or clips with a .txt file each.
    Such a source is the `Path` of its file.

    Args:
        *data: Files, which may be gzipped, and folders; or a list of tuples or dicts, a pandas
            frame, a Hugging Face dataset or a `tf.data.Dataset`.
        source: The source's column (a name, or a number from 1) or language.
        target: The target's. Several give a pair each.
        delimiter: What stands between a table's columns.
        encoding: That of text files without a byte-order mark, if it is not UTF-8 or declared.
        header: Whether a table has a header, or the number of its line.
        quotes: "csv" if quotes enclose a table's cells, or "text" if they are ordinary characters.
        sheet: A workbook's sheet: a name, or a number from 1.
        format: "text", "tsv", "csv", "xlsx", "jsonl", "parquet", "tmx", "xliff" or "po".

    Returns:
        The (source, target) pairs of texts, in the order of `data`. They have a length, indices,
        slices, `+` and `==`. Each index into a large corpus reads up to its pair, so iterate.

    Raises:
        ValueError: If the data cannot be read or holds no pairs. It names the cause and the place.

    Example:
        >>> import keras_seq2seq as ks
        >>> with open("words.csv", "w") as file:
        ...     print("id,English,German", "1,dog,Hund", "2,cat,Katze", sep="\\n", file=file)
        >>> pairs = ks.read_pairs("words.csv", source="en", target="de")
        >>> list(pairs)
        [('dog', 'Hund'), ('cat', 'Katze')]
        >>> ks.read_pairs([{"translation": {"de": "Maus", "en": "mouse"}}], source="en")[0]
        ('mouse', 'Maus')
    """
    targets = _targets(target)
    reading = Reading(source, targets, delimiter, encoding, header, quotes, sheet, format)
    return _checked_corpus(data, reading, TRAINING)


def _targets(target: Column | Sequence[Column] | None) -> tuple[Column, ...]:
    return (target,) if isinstance(target, int | str) else tuple(target or ())


def _checked_corpus(data: Sequence[Any], reading: Reading, split: Sequence[str]) -> Corpus:
    if not data:
        raise InputError("Give one file of pairs, or a file of sources and a file of targets.")
    corpus = Corpus.read(data, reading, split)
    if not corpus:
        names = " and ".join(str(each) if is_path(each) else "the data" for each in data)
        causes = "".join(f" Skipped {tally}." for tally in corpus.skipped.tallies[:5])
        raise InputError(f"There are no pairs in {names}.{causes}")
    corpus.skipped.report()
    explained = {tally.name for tally in corpus.skipped.tallies}
    for part in corpus.parts:
        if not part.count and part.name not in explained:
            notify(f"There are no pairs in {part.name}.")
    return corpus


READING_OPTIONS = tuple(read_pairs.__kwdefaults__ or ())


def as_corpus(data: Any, **options: Any) -> Corpus:
    """Test data: a list of files, one argument of `read_pairs`, or what that returned."""
    if isinstance(data, Corpus) and all(each is None for each in options.values()):
        return data
    are_files = isinstance(data, list | tuple) and data and all(map(is_path, data))
    reading = Reading(targets=_targets(options.pop("target", None)), **options)
    return _checked_corpus(data if are_files else [data], reading, TEST)


def placed_pairs(pairs: Iterable[Any]) -> Iterator[tuple[Any, Any, Place]]:
    """Yields each pair with where it came from. Nothing is skipped or converted."""
    if isinstance(pairs, Corpus):
        return pairs.placed()
    numbered = enumerate(checked_pairs(pairs), start=1)
    return ((source, target, Place(IN_MEMORY, "pair", n)) for n, (source, target) in numbered)


def file_names(pairs: Iterable[Any]) -> list[str]:
    """Those of the files that the pairs were read from, without their folders."""
    parts = pairs.parts if isinstance(pairs, Corpus) else ()
    return [Path(file.name).name for each in parts for file in each.files]


def read_sources(
    path: PathLike, unreadable: dict[Place, str] | None = None, **options: Any
) -> Iterator[tuple[str, Place]]:
    """Streams the source of every row, an empty one too. Plain text gives each line whole.

    Takes the options of `read_pairs` other than `target`. A row that cannot be read is an error,
    unless `unreadable` is given: then its source is empty, and the error's text is put there.
    """
    reading = Reading(**options, sources_only=True)
    file = DataFile(path)
    as_table = reading.source is not None or reading.delimiter or reading.header
    format = format_of(file, reading) or ("tsv" if as_table else "text")
    return _sources(file_part(format, file, reading), unreadable)


def _sources(part: Part, unreadable: dict[Place, str] | None) -> Iterator[tuple[str, Place]]:
    for number, cells in part.rows():
        place = part.place(number)
        if isinstance(cells, str):
            cause = (
                f"The source cannot be read from a row with {cells}. Mend the row, or "
                "give --format text to take each line whole."
            )
            if unreadable is None:
                raise InputError(f"{place}: {cause}")
            unreadable[place], cells = cause, [""]
        yield cells[0], place


def read_glossary(path: PathLike) -> list[tuple[str, str, Place]]:
    """Each pair of terms with its place. It may be any file of pairs."""
    try:
        pairs = Corpus.read([path], Reading(notes=True))
    except InputError as error:
        if "--" not in str(error):
            raise
        raise InputError(
            f"{error} A glossary takes no such flags, so give them to `keras-seq2seq inspect "
            f"{path} --dump > terms.jsonl`, and use that file."
        ) from None
    for tally in pairs.skipped.tallies:
        if tally.cause == TOO_FEW_COLUMNS:
            raise InputError(
                f"{Place(tally.name, tally.unit, tally.numbers[0])}: expected a source term, a tab "
                "or the file's other delimiter, and a target term."
            )
    pairs.skipped.report()
    if not pairs:
        notify(f"There are no terms in {path}.")
    return list(pairs.placed())
