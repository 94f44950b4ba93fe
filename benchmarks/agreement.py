"""Counts the texts on which a model and its two exports differ. The exports do every step.

    python benchmarks/agreement.py MODEL SAVED_MODEL TEXT_ONNX_FILE test.en

The texts are single lines, paragraphs of four lines, and the awkward inputs of the tests.
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np

import keras_seq2seq as ks
from keras_seq2seq.corpus.lines import read_lines
from keras_seq2seq.runtime.generators.onnx import OnnxFileGenerator
from keras_seq2seq.runtime.generators.saved_model import SavedModelGenerator

INPUTS = Path(__file__).parents[1] / "tests" / "inputs"
REQUEST = 200  # texts in one call


def workloads(lines, args):
    """Yields a name, texts and search options."""
    paragraphs = [
        f"{a} {b}\n\n  {c}  {d}\n" for a, b, c, d in zip(*[iter(lines[::-1])] * 4, strict=False)
    ]
    spans = [json.loads(line)["source"] for line in read_lines(INPUTS / "verbatim.jsonl")]
    sentences = [" ".join(json.loads(line)) for line in read_lines(INPUTS / "sentences.jsonl")]
    yield "lines", lines[: args.lines], {}
    yield "paragraphs", paragraphs[: args.paragraphs], {}
    yield "awkward", spans + sentences, {}
    yield "awkward, unprotected", spans + sentences, {"protect": False}
    yield "sampled paragraphs", paragraphs[: args.sampled], {"temperature": 0.8, "seed": 7}


def outputs(model, saved_model, onnx, texts, options):
    types = {bool: bool, int: "int64", float: "float32"}
    tensors = {name: np.array(value, types[type(value)]) for name, value in options.items()}
    served = saved_model.generate_text(texts, **options)["text"].numpy()[:, 0]
    from_onnx = onnx.serve([text.encode() for text in texts], **tensors)["text"]
    return model.generate(texts, **options), *(
        [x.decode() for x in xs] for xs in (served, from_onnx)
    )


def closest_call(model, source, beam_size, steps):
    """The least gap in summed log-probability between a hypothesis kept and the first one dropped.

    Runtimes round differently, by about 1e-5 over a sentence, and so may settle a smaller gap
    either way.
    """
    tokenizer = model.tokenizer
    live, sums, gaps = np.zeros((1, 0), int), np.zeros(1), []
    for _ in range(steps):
        targets = np.pad(live, [(0, 0), (0, 1)], constant_values=tokenizer.eos_id)
        logits = model([np.array([tokenizer.encode(source)] * len(live)), targets]).numpy()[:, -1]
        logits = logits.astype("float64")
        totals = sums[:, None] + logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        gaps.append(np.diff(np.sort(totals, axis=None)[-beam_size - 1 :])[0])  # which may end
        totals[:, [tokenizer.pad_id, tokenizer.bos_id, tokenizer.eos_id]] = -np.inf
        gaps.append(np.diff(np.sort(totals, axis=None)[-beam_size - 1 :])[0])  # which go on
        beams, tokens = np.divmod(np.argsort(totals, axis=None)[-beam_size:], totals.shape[1])
        live, sums = np.c_[live[beams], tokens], totals[beams, tokens]
    return min(gaps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("model", "saved_model", "onnx", "text"):
        parser.add_argument(name)
    for name, default in ("beam-size", 4), ("lines", 1000), ("paragraphs", 200), ("sampled", 25):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()

    warnings.simplefilter("ignore")
    model = ks.load_model(args.model, compile=False)
    runtimes = model, SavedModelGenerator(args.saved_model).loaded, OnnxFileGenerator(args.onnx)
    for name, texts, options in workloads(read_lines(args.text), args):
        options |= {"beam_size": args.beam_size}
        differing = []
        for start in range(0, len(texts), REQUEST):
            part = texts[start : start + REQUEST]
            rows = zip(part, *outputs(*runtimes, part, options), strict=True)
            differing += [row for row in rows if len(set(row[1:])) > 1]
        print(f"{name}: {len(differing)} of {len(texts)} differ", flush=True)
        for source, *found in differing:
            print(*map(repr, [source, *found]), sep="\n  ")
            if name == "lines":
                steps = len(model.tokenizer.encode(found[0]))
                print(f"  closest call {closest_call(model, source, args.beam_size, steps):.1e}")
