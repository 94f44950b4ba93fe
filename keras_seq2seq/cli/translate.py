"""Write the same file with its translations filled in."""

import argparse
import shutil
from typing import Any

from keras_seq2seq.atomic import atomic_path, output_file
from keras_seq2seq.cli import arguments, data_arguments
from keras_seq2seq.cli.console import log
from keras_seq2seq.cli.streaming import Window, progress_bar
from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.places import Place
from keras_seq2seq.corpus.reading import Reading
from keras_seq2seq.documents.codes import MARKS
from keras_seq2seq.documents.direction import Direction
from keras_seq2seq.documents.document import Job
from keras_seq2seq.documents.formats import FORMATS, format_of, read_document
from keras_seq2seq.documents.translating import Translation
from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.generators.base import Generator
from keras_seq2seq.runtime.loading import open_generator
from keras_seq2seq.runtime.notices import LineNotices
from keras_seq2seq.runtime.options import Status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_any_model(parser)
    parser.add_argument(
        "file", metavar="FILE", help="PO, POT, XLIFF, keyed JSON, CSV, TSV, xlsx, SRT or plain text"
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="the file to write")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace existing translations too"
    )
    data_arguments.add_table_flags(parser, list(FORMATS))
    arguments.add_search_options(parser)


def run(args: argparse.Namespace) -> None:
    targets = () if args.target is None else (args.target,)
    reading = Reading(targets=targets, **data_arguments.reading_options(args))
    out = output_file("--out", args.out, [args.model, args.glossary])
    file, job = DataFile(args.file), Job(reading, out, args.overwrite)
    format = format_of(file, job)
    if (args.n_best or 1) > 1:
        raise InputError("A file holds one translation of each source. Leave --n-best out.")

    generator = open_generator(args.model, args.workers)
    generator.keeps_going = True
    direction = Direction(generator.manifest, arguments.search_options(args))
    job = direction.with_languages(job, file)
    document = read_document(format, file, job)
    options = direction.options(file.name, document, job)

    translation = Translation(document, protect=args.protect is not False)
    with atomic_path(job.out) as draft:  # an --out that cannot be written fails before the work
        _search(generator, translation, options, args.batch_size)
        content, done, failures = translation.finish()
        file.check_unchanged()
        draft.write_bytes(content)
        if job.out.exists():
            shutil.copymode(job.out, draft)

    for place, cause in failures:
        log(f"{place} is not translated. {cause}")
    hint = " --overwrite replaces them." if document.kept and not done else ""
    log(f"Wrote {job.out}: {done:,} translated, {document.kept:,} kept as they were.{hint}")
    if failures:
        raise InputError(f"{len(failures):,} of {done + len(failures):,} stayed untranslated.")


def _search(
    generator: Generator, translation: Translation, options: dict[str, Any], batch_size: int
) -> None:
    def answer(rows: list[tuple[str, Place]]) -> None:
        for has_codes in (False, True):  # those stay, even with --no-protect
            places = {text: place for text, place in rows if bool(MARKS.search(text)) == has_codes}
            own = options | {"protect": True} if has_codes and can_protect else options
            results = generator.search(places, batch_size=batch_size, progress=bar.update, **own)
            translation.add(dict(zip(places, results, strict=True)))
            for result, place in zip(results, places.values(), strict=True):
                if result.status == Status.FINISHED:  # the others are listed as failures
                    notices.add(result, place)

    notices, can_protect = LineNotices(), generator.manifest.can_protect
    with progress_bar(len(translation.sources)) as bar:
        Window(answer, 64 * batch_size).feed(translation.sources.items())
    notices.report()
