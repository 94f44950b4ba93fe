"""Learn to read dates, export both formats, and test the exported files."""

import argparse
import shlex
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import keras_seq2seq as ks
from keras_seq2seq.atomic import atomic_path, output_file
from keras_seq2seq.backend.choice import start_keras
from keras_seq2seq.cli.demo_data import date_pairs
from keras_seq2seq.corpus.pairs import Pair
from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.file_names import MODEL_FILE
from keras_seq2seq.training.status import Status

_HELD_OUT = 1000
_HELD_OUT_FILE = "held-out-dates.tsv"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", default="demo", metavar="DIR", help="default: demo")
    parser.add_argument("--steps", type=int, default=1500, metavar="N", help="default: 1500")


def run(args: argparse.Namespace) -> None:
    check_positive(steps=args.steps)
    out = Path(args.out)
    written = [out / name for name in (MODEL_FILE, "model.onnx", "saved_model")]
    if any(path.exists() for path in written) and not (out / _HELD_OUT_FILE).exists():
        raise InputError(f"{out} holds a model that is not the demo's. Choose another --out.")
    output_file("--out", written[0], [], [".keras"])
    pairs = date_pairs(40_000 + _HELD_OUT)
    held_out, pairs = pairs[:_HELD_OUT], pairs[_HELD_OUT:]
    with atomic_path(out / _HELD_OUT_FILE) as draft:
        draft.write_text("".join(f"{s}\t{t}\n" for s, t in held_out), encoding="utf-8")

    with Status() as status:
        status.begin(f"Training a small Transformer on {len(pairs):,} dates")
        model = _trained_model(pairs, args.steps, status)
        status.begin("Exporting both formats and checking them")
        model.save(written[0])
        ks.export_onnx(model, written[1])
        ks.export_saved_model(model, written[2])

    sources = [source for source, _ in held_out]
    _report(written[1], held_out, ks.OnnxGenerator(written[1]).generate(sources))
    _report(written[2], held_out, _saved_model_outputs(written[2], sources))
    command = shlex.join([sys.executable, "-m", "keras_seq2seq", "generate", str(written[1])])
    print(f'Try your own:  echo "March 3rd, 2031" | {command}')


def _trained_model(pairs: Sequence[Pair], steps: int, status: Status) -> "ks.Seq2Seq":
    start_keras("tensorflow")
    import keras

    from keras_seq2seq.training.recipe import Recipe, train

    keras.utils.set_random_seed(0)
    tokenizer = ks.Tokenizer.train(pairs)
    model = ks.Seq2Seq(
        ks.TransformerEncoder(num_layers=2, hidden_dim=64, intermediate_dim=128, dropout=0.0),
        ks.TransformerDecoder(num_layers=2, hidden_dim=64, intermediate_dim=128, dropout=0.0),
        tokenizer,
    )
    with tempfile.TemporaryDirectory() as folder:
        run = ks.Run(folder, model, pairs, hold_out=0, batch_tokens=1024, max_shapes=1, pack=False)
        train(model, run, Recipe(steps=steps), status)
    return model


def _saved_model_outputs(path: Path, sources: list[str]) -> list[str]:
    """Through the text signature, as a server would."""
    from keras_seq2seq.runtime.engines.saved_model import SavedModelGenerator

    return [text.decode() for text in SavedModelGenerator(path).serve({"text": sources})["text"]]


def _report(path: Path, held_out: Sequence[Pair], outputs: Sequence[str]) -> None:
    right = sum(output == target for output, (_, target) in zip(outputs, held_out, strict=True))
    print(f"{path}: {right / len(outputs):.1%} exact match on {len(outputs):,} unseen dates")
    for (source, _), output in zip(held_out[:5], outputs, strict=False):
        print(f"  {source:32} -> {output}")
