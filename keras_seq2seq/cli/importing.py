"""Turn a Hugging Face checkpoint, such as T5, BART, NLLB or Whisper, into a .keras file."""

import argparse

import keras_seq2seq as ks
from keras_seq2seq.backend.choice import choose_backend, start_keras
from keras_seq2seq.cli import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME_OR_FOLDER", help="such as google-t5/t5-small")
    parser.add_argument("--out", required=True, metavar="MODEL", help="a .keras file, or a folder")
    arguments.add_revision(parser)
    arguments.add_search_options(parser, "the model's default search options")


def run(args: argparse.Namespace) -> None:
    out = arguments.model_file(args.out, args.glossary)
    start_keras(choose_backend())
    prompt = arguments.given_prompt(args)
    model = ks.from_pretrained(args.name, revision=args.revision, **prompt)
    model.set_search_defaults(**arguments.search_options(args) | dict.fromkeys(prompt))
    model.save(out)
    print(out)
