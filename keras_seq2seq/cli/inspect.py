"""Show what is read from data files and what looks wrong in them, or what a model is."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from keras_seq2seq.cli import data_arguments
from keras_seq2seq.cli.streaming import json_line
from keras_seq2seq.corpus.places import Tally
from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime import loading
from keras_seq2seq.runtime.summary import summary_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "In the place of DATA it takes one model, of any kind that `generate` takes."
    data_arguments.add_data(parser)
    parser.add_argument("--valid", nargs="+", metavar="DATA", help="count its overlap with DATA")
    parser.add_argument(
        "--dump", action="store_true", help='write the pairs as {"source", "target"} JSON lines'
    )
    parser.add_argument("--json", action="store_true", help="write the report as one JSON object")


def run(args: argparse.Namespace) -> None:
    flags = (
        args.valid,
        args.dump or None,
        args.target,
        *data_arguments.reading_options(args).values(),
    )
    alone = len(args.data) == 1 and all(each is None for each in flags)
    named = [each for each in args.data if loading.is_model(each)]
    if named and alone:
        summary = loading.summarize(named[0])
        print(json.dumps(summary) if args.json else "\n".join(summary_lines(summary)))
    elif files := [each for each in named if not Path(each).is_dir()]:  # a folder may have data too
        raise InputError(f"{files[0]} is a model. Inspect it alone, with no flag but --json.")
    else:
        _inspect_data(args)


def _inspect_data(args: argparse.Namespace) -> None:
    if args.dump and (args.valid or args.json):
        raise InputError("--dump writes the pairs and no report. Leave out --valid and --json.")
    corpus = data_arguments.read_data(args.data, args)
    if args.dump:
        for source, target in corpus:
            print(json_line({"source": source, "target": target}))
        return

    from keras_seq2seq.corpus.inspection import inspect_corpus

    valid = data_arguments.read_data(args.valid, args) if args.valid else None
    report = inspect_corpus(corpus, valid)
    if args.json:
        print(json_line(report))
    else:
        print("\n".join(_report_lines(report)))


def _report_lines(report: dict[str, Any]) -> Iterator[str]:
    yield _count("pairs", report["pairs"])
    yield from (f"  {each['pairs']:,} in {each['name']}" for each in report["files"])
    yield _count("skipped", report["skipped"]["count"])
    yield from _findings(report["skipped"])
    yield _count("distinct sources", report["distinct_sources"])
    yield _count("duplicate pairs", report["duplicates"]["count"])
    yield from _findings(report["duplicates"])
    yield _count("target equals source", report["copies"]["count"])
    yield from _findings(report["copies"])
    yield _count("suspicious length ratios", report["suspicious_ratios"]["count"])
    yield from _findings(report["suspicious_ratios"])

    yield ""
    yield f"{'lengths':20}" + "".join(f"{n:>9}" for n in report["lengths"]["source_words"])
    for name, lengths in report["lengths"].items():
        yield f"{name.replace('_', ' '):20}" + "".join(f"{n:>9,}" for n in lengths.values())

    if "valid" in report:
        yield ""
        yield _count("validation pairs", report["valid"]["pairs"])
        yield _count("also in training", report["valid"]["shared_pairs"]["count"])
        yield from _findings(report["valid"]["shared_pairs"])
        yield _count("source in training", report["valid"]["shared_sources"]["count"])
        yield from _findings(report["valid"]["shared_sources"])
    yield ""
    yield f"first source  {report['first']['source']!r:.200}"
    yield f"first target  {report['first']['target']!r:.200}"


def _count(label: str, count: int) -> str:
    return f"{label:26}{count:>12,}"


def _findings(findings: dict[str, Any]) -> Iterator[str]:
    return (f"  {each['name']}: {Tally(**each)}" for each in findings["causes"])
