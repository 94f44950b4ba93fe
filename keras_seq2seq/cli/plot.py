"""Draw a model's attention for one source as a heat map."""

import argparse

import keras_seq2seq as ks
from keras_seq2seq.atomic import output_file
from keras_seq2seq.runtime.loading import open_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a run folder, .keras file or checkpoint")
    parser.add_argument("source", metavar="SOURCE", help="a text, or an audio file")
    parser.add_argument("target", nargs="?", metavar="TARGET", help="default: the model's output")
    parser.add_argument("--out", default="attention.png", metavar="PATH", help=".png, .svg or .pdf")
    parser.add_argument(
        "--layer", type=int, default=-1, metavar="N", help="from 0 (default: the last)"
    )
    parser.add_argument("--head", type=int, metavar="N", help="from 0 (default: the mean of all)")


def run(args: argparse.Namespace) -> None:
    output_file("--out", args.out, [args.model], [".png", ".svg", ".pdf"])
    model = open_model(args.model, searches=args.target is None)
    ks.plot_attention(
        model, args.source, args.target, path=args.out, layer=args.layer, head=args.head
    )
    print(args.out)
