"""Write a SavedModel or an ONNX file that generates by itself."""

import argparse

import keras_seq2seq as ks
from keras_seq2seq.cli import arguments
from keras_seq2seq.cli.console import log
from keras_seq2seq.cli.models import open_model
from keras_seq2seq.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a run folder or a .keras file")
    parser.add_argument("--format", required=True, choices=("saved_model", "onnx"))
    parser.add_argument("--out", required=True, metavar="PATH")
    parser.add_argument(
        "--text", action="store_true", help="an ONNX file from UTF-8 to UTF-8, tokenizer inside"
    )
    parser.add_argument("--quantize", choices=("int8",), help="8-bit matrices in an ONNX file")
    parser.add_argument(
        "--target", choices=("onnxruntime",), help="also use operators that only this runtime has"
    )
    parser.add_argument(
        "--next-version",
        action="store_true",
        help="write a SavedModel to the next numbered folder in PATH, for TF Serving",
    )
    arguments.add_search_options(parser, "the file's default search options")


def run(args: argparse.Namespace) -> None:
    if args.next_version and args.format == "onnx":
        raise InputError("--next-version is for --format saved_model.")
    if (args.quantize or args.target) and args.format != "onnx":
        raise InputError("--quantize and --target are for --format onnx.")
    if args.text and args.format != "onnx":
        raise InputError("--text is for --format onnx. A SavedModel takes text anyway.")
    model, defaults = open_model(args.model), arguments.search_options(args)
    log(f"Exporting {args.model} and checking the result...")
    if args.format == "onnx":
        kind = {"text": args.text, "quantize": args.quantize, "target": args.target}
        ks.export_onnx(model, args.out, **kind, **defaults)
        print(args.out)
    else:
        print(ks.export_saved_model(model, args.out, next_version=args.next_version, **defaults))
