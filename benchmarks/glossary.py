"""Forces reference words that a model's own output misses, and counts how many then appear.

    python benchmarks/glossary.py en-de.onnx test2016.en test2016.de

A sentence's glossary has up to --terms of those words, drawn at random. Each is entered under a
different word of the source, since only the target term affects the search.
"""

import argparse
import random
import re

import sacrebleu

import keras_seq2seq as ks


def words(text):
    return list(dict.fromkeys(re.findall(r"[^\W\d_]+", text)))


def best(generator, source, **options):
    return generator.search([source], **options)[0].hypotheses[0].text


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="an ONNX file")
    parser.add_argument("data", nargs="+")
    parser.add_argument("--terms", type=int, default=2)
    args = parser.parse_args()

    generator, draw = ks.OnnxGenerator(args.model, threads=1), random.Random(0)
    sources, references = zip(*ks.read_pairs(*args.data), strict=True)
    free = [result.hypotheses[0].text for result in generator.search(sources)]
    forced, asked, found = [], 0, 0
    for source, reference, output in zip(sources, references, free, strict=True):
        missing = [word for word in words(reference) if word not in words(output)]
        lowered = words(source.lower())
        once = [word for word in lowered if len(re.findall(rf"\b{word}\b", source.lower())) == 1]
        glossary = dict(
            zip(once, draw.sample(missing, min(args.terms, len(missing))), strict=False)
        )
        forced.append(best(generator, source, glossary=glossary) if glossary else output)
        asked += len(glossary)
        found += sum(term in words(forced[-1]) for term in glossary.values())
    before, after = (sacrebleu.corpus_bleu(each, [references]).score for each in (free, forced))
    print(f"{found:,} of {asked:,} terms appear as whole words. BLEU {before:.1f} -> {after:.1f}")
