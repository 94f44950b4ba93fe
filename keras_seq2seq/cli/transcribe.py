"""Write down what is said in audio files and videos, as text or as subtitles."""

import argparse
import sys

import keras_seq2seq as ks
from keras_seq2seq.cli import arguments
from keras_seq2seq.cli.console import log
from keras_seq2seq.errors import InputError, first_few

_OPTIONS = ("beam_size", "length_penalty", "temperature", "seed", "max_memory", "repair")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_any_model(parser, batches_of="windows of audio")
    parser.add_argument(
        "audio", nargs="+", metavar="AUDIO", help="WAV, FLAC, MP3, Ogg, M4A, videos, or folders"
    )
    parser.add_argument(
        "--out",
        metavar="FILE",
        help=".txt, .srt, .vtt, .json or .jsonl; 'subtitles/{name}.srt' writes one for each "
        "recording (default: a line for each on stdout)",
    )
    parser.add_argument(
        "--source-language", metavar="CODE", help="the one that is spoken (default: detected)"
    )
    parser.add_argument("--target-language", metavar="CODE", help="en translates into English")
    arguments.add_options(parser.add_argument_group("search options"), *_OPTIONS)


def run(args: argparse.Namespace) -> None:
    options = arguments.values(args, "batch_size", "workers", "source_language", "target_language")
    options |= arguments.values(args, *_OPTIONS)
    found = ks.transcribe(args.model, args.audio, args.out or sys.stdout, **options)
    failed = [each.file for each in found if each.error]
    if args.out and len(failed) < len(found):
        minutes = sum(each.seconds for each in found) / 60
        log(f"Wrote {args.out}, from {minutes:,.1f} minutes of audio.")
    if failed:
        raise InputError(
            f"{len(failed):,} of {len(found):,} got no transcript: {first_few(failed)}."
        )
