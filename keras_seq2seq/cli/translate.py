"""Write the same file with its translations filled in."""

import argparse

from keras_seq2seq.cli import arguments
from keras_seq2seq.cli.console import log
from keras_seq2seq.corpus.formats import TRANSLATED
from keras_seq2seq.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_any_model(parser)
    parser.add_argument(
        "file", metavar="FILE", help="PO, POT, XLIFF, keyed JSON, CSV, TSV, xlsx, SRT, VTT or text"
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="the file to write")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace people's translations too"
    )
    column = dict(type=arguments.column, metavar="COLUMN")
    help = "the column of the {}: its name, or its number from 1"
    arguments.add_reading_flags(
        parser,
        source=dict(column, help=help.format("sources")),
        target=dict(column, help=help.format("translations, which may be new")),
        format=dict(choices=list(TRANSLATED), help="its format (default: by its suffix)"),
    )
    arguments.add_search_options(parser)


def run(args: argparse.Namespace) -> None:
    from keras_seq2seq.documents.translating import translate_file  # needs more than `generate`

    options = arguments.values(args, "overwrite", "batch_size", "workers")
    options |= arguments.reading_options(args) | arguments.search_options(args)
    done, kept, failed, stale = translate_file(args.model, args.file, args.out, **options)
    to_review = f" Review the {len(stale):,} whose source has changed." if stale else ""
    hint = to_review or " --overwrite replaces them." * bool(kept and not done)
    log(f"Wrote {args.out}: {done:,} translated, {kept:,} kept as they were.{hint}")
    if failed:
        raise InputError(f"{len(failed):,} of {done + len(failed):,} stayed untranslated.")
