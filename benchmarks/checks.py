"""What the checks and repairs cost, and whether any number still changes in silence.

    python benchmarks/checks.py t5.onnx newstest2014.en newstest2014.de

It compares digits by an expression of its own, and not by the package's rules.
"""

import argparse
import random
import re
import time
import warnings
from collections import Counter
from pathlib import Path
from unittest import mock

import sacrebleu
from cpu import cpu_name

import keras_seq2seq as ks
from keras_seq2seq.runtime.generator import Generator

UNCHECKED = {"protect": False, "repair": False}
FRAMES = [
    "The invoice number is {}.",
    "We sold {} tickets last year.",
    "Please call {} before noon.",
    "Order {} has been shipped to the customer.",
    "The city has {} inhabitants.",
]


def seeded_numbers(count=200):
    """Of 3 to 10 digits, and a third of them with separators."""
    draw = random.Random(0)
    numbers = (draw.randrange(10 ** (2 + i % 8), 10 ** (3 + i % 8)) for i in range(count))
    return [draw.choice(FRAMES).format(x if i % 3 else f"{x:,}") for i, x in enumerate(numbers)]


def has_changed_number(source, output):
    numbers = (re.sub(r"\D", "", each) for each in re.findall(r"\d+(?:[.,]\d+)*", source))
    wanted = (r"(?<!\d)" + r"[.,\s]?".join(x) + r"(?!\d)" for x in numbers if len(x) >= 3)
    return not all(re.search(each, output) for each in wanted)


def checked(generator, sources):
    """The results, and the time of all else as a share of the first search's.

    Both times come from one call, since two runs of the same work can differ by more than that.
    """
    search, seconds = Generator._searched, []

    def timed(*arguments):
        began, found = time.perf_counter(), search(*arguments)
        seconds.append(time.perf_counter() - began)
        return found

    with mock.patch.object(Generator, "_searched", timed):
        start, results = time.perf_counter(), generator.search(sources)
    return results, (time.perf_counter() - start) / seconds[0] - 1


def report(generator, name, sources, references, show):
    with_checks, share = checked(generator, sources)
    print(f"{name}: {len(sources):,} lines. All but the first search adds {share:.1%}.", flush=True)
    results = generator.search(sources, **UNCHECKED), with_checks
    outputs = [[each.hypotheses[0].text for each in own] for own in results]
    for label, own, texts in zip(("without", "with"), results, outputs, strict=True):
        silent = [
            (source, text)
            for source, text, result in zip(sources, texts, own, strict=True)
            if not result.status and has_changed_number(source, text)
        ]
        statuses = dict(Counter(each.status.name for each in own if each.status))
        bleu = references and f", BLEU {sacrebleu.corpus_bleu(texts, [references]).score:.2f}"
        print(f"  {label}: {len(silent)} with other digits and status 0, {statuses}{bleu or ''}")
    changed = [each for each in zip(sources, *outputs, strict=True) if each[1] != each[2]]
    print(f"  {len(changed)} outputs differ")
    for texts in [*changed, *silent] if show else ():
        print("", *texts, sep="\n    ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="an ONNX file")
    parser.add_argument("sources", type=Path)
    parser.add_argument("references", type=Path)
    parser.add_argument("--show", action="store_true", help="print the outputs that differ")
    args = parser.parse_args()

    warnings.simplefilter("ignore")
    print(cpu_name())
    generator = ks.OnnxGenerator(args.model, workers=2)
    sources, references = zip(*ks.read_pairs(args.sources, args.references), strict=True)
    generator.generate(sources[:64])
    report(generator, "Seeded numbers", seeded_numbers(), None, args.show)
    report(generator, args.sources.name, sources, references, args.show)
