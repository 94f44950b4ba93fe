"""Counts the interface strings whose placeholders come through whole, and scores them with chrF.

    python benchmarks/placeholders.py t5.onnx messages.de.po validators.de.xlf

It also times them with and without `protect` and `repair`, in turns. It finds placeholders with an
expression of its own, and not with the package's rules.
"""

import argparse
import re
import statistics
import time
import warnings
from collections import Counter
from pathlib import Path

import sacrebleu

import keras_seq2seq as ks

PRINTF = r"%[-+#]?[0-9*]*(?:\.[0-9*]+)?[lhz]*[cdfisuxX]"
PLACEHOLDER = re.compile(
    rf"\{{\{{[^{{}}]*\}}\}}|\{{[^{{}}]*\}}|%\(\w+\)[sd]|%[0-9]\$[sd]|{PRINTF}|%[1-9]|"
    r"</?[a-zA-Z][^<>]*>|&\w+;"
)


def is_whole(source, output):
    """Each as often as in the source, and the unnumbered ones and the tags in their order."""
    found = [PLACEHOLDER.findall(text) for text in (source, output)]
    ordered = [[each for each in own if re.fullmatch(f"{PRINTF}|<.*", each)] for own in found]
    return Counter(found[0]) == Counter(found[1]) and ordered[0] == ordered[1]


def pairs_of(path):
    """Of several target languages, French or else Romanian is taken."""
    for languages in [
        {},
        *({"source": s, "target": t} for s in ("en-us", "en") for t in ("fr", "ro")),
    ]:
        try:
            return ks.read_pairs(path, **languages)
        except ValueError as error:
            cause = error
    print(f"{path.name}: not read: {cause}")
    return []


def slowdown(generator, sources, rounds=5):
    def seconds(protect):
        start = time.perf_counter()
        generator.generate(sources, protect=protect, repair=protect)
        return time.perf_counter() - start

    return statistics.median(seconds(True) / seconds(False) for _ in range(rounds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="an ONNX file")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--protect", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--show", action="store_true", help="print each source and output")
    args = parser.parse_args()

    warnings.simplefilter("ignore")
    generator = ks.OnnxGenerator(args.model, threads=1)
    everything = []
    for path in args.files:
        if pairs := [pair for pair in pairs_of(path) if PLACEHOLDER.search(pair[0])]:
            sources, references = zip(*pairs, strict=True)
            everything += sources
            outputs = generator.generate(sources, protect=args.protect)
            for source, output in zip(sources, outputs, strict=True) if args.show else ():
                print(f"  {source!r}\n  {output!r}")
            whole = sum(map(is_whole, sources, outputs))
            chrf = sacrebleu.corpus_chrf(outputs, [references]).score
            print(f"{path.name}: {whole} of {len(pairs)} whole, chrF {chrf:.1f}")
    ratio = slowdown(generator, everything)
    print(f"With the checks, the {len(everything)} strings take {ratio:.2f} times as long.")
