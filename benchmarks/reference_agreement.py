"""Compares imported checkpoints with Transformers on newstest2014, English to German.

    python benchmarks/reference_agreement.py DATA/wmt --python .venv-reference/bin/python

`--python` is an interpreter with PyTorch and Transformers, such as `make reference` sets up. Its
results are kept in --out and are not computed again. Outputs have at most 128 tokens.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np
import sacrebleu

import keras_seq2seq as ks

REFERENCE = Path(__file__).parents[1] / "tests" / "pretrained" / "reference.py"
TASK = "translate English to German: "
PREFIXES = {"google-t5/t5-small": TASK, "google/flan-t5-small": TASK, "facebook/bart-base": ""}
LIMIT = 128


def reference(args, name, result, **job):
    folder = args.out / name.split("/")[1]
    if not (folder / result).exists():
        (args.out / "job.json").write_text(
            json.dumps([{"checkpoint": name, "out": str(folder), **job}])
        )
        subprocess.run([args.python, REFERENCE, args.out / "job.json"], check=True)
    path = folder / result
    return np.load(path) if path.suffix == ".npz" else json.loads(path.read_text())


def reference_outputs(args, name, label, sources, beam_size):
    texts = [PREFIXES[name] + source for source in sources]
    options = {"texts": texts, "num_beams": beam_size, "max_new_tokens": LIMIT}
    outputs = reference(args, name, f"{label}.json", generate={label: options})
    return [each["text"].strip() for each in outputs]


def outputs_of(generator, sources, beam_size, limit=LIMIT):
    as_theirs = dict(allow_unknown=True, split_sentences=False, protect=False, repair=False)
    results = generator.search(sources, beam_size=beam_size, max_length=limit, **as_theirs)
    return [result.hypotheses[0].text.strip() for result in results]


def compare(args, name, pairs):
    prefix, sources = PREFIXES[name], [source for source, _ in pairs]
    model = ks.from_pretrained(name, prefix=prefix)
    ids = reference(args, name, "ids.json", tokenize=[prefix + source for source in sources])
    same_ids = sum(model.tokenizer.encode(s) == i for s, i in zip(sources, ids, strict=True))

    batch = reference(args, name, "logits.npz", logits=[(prefix + s, t) for s, t in pairs[:8]])
    real = batch["target"] != model.tokenizer.pad_id
    ours, theirs = np.array(model([batch["source"], batch["target"]]))[real], batch["logits"][real]

    # BART's limit counts a forced start and a forced end.
    greedy = outputs_of(model, sources[:200], 1, LIMIT - 2 * ("bart" in name))
    expected = reference_outputs(args, name, "greedy", sources[:200], 1)
    print(
        f"{name}: the same ids for {same_ids:,} of {len(ids):,} sources, logits within "
        f"{np.abs(ours - theirs).max() / np.abs(theirs).max():.1e} of the largest, the same greedy "
        f"output for {sum(map(str.__eq__, greedy, expected))} of 200",
        flush=True,
    )


def compare_beam_search(args, pairs, name="google-t5/t5-small"):
    sources, targets = zip(*pairs, strict=True)
    ks.export_onnx(ks.from_pretrained(name, prefix=TASK), args.out / "t5-small.onnx")
    ours = outputs_of(ks.OnnxGenerator(args.out / "t5-small.onnx", threads=1), sources, 4)
    theirs = reference_outputs(args, name, "beam", sources, 4)
    bleu = [sacrebleu.corpus_bleu(each, [targets]).score for each in (ours, theirs)]
    print(
        f"{name}, beam 4: BLEU {bleu[0]:.2f} from ONNX and {bleu[1]:.2f} from Transformers, the "
        f"same output for {sum(map(str.__eq__, ours, theirs)):,} of {len(ours):,}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder with newstest2014.en and .de")
    parser.add_argument("--python", required=True)
    parser.add_argument("--out", type=Path, default=Path("runs/reference"))
    parser.add_argument("--only", choices=(*PREFIXES, "beam"), help="run just this check")
    args = parser.parse_args()

    args.out.mkdir(parents=True, exist_ok=True)
    pairs = ks.read_pairs(args.data / "newstest2014.en", args.data / "newstest2014.de")
    for name in PREFIXES:
        if args.only in (None, name):
            compare(args, name, pairs)
    if args.only in (None, "beam"):
        compare_beam_search(args, pairs)
