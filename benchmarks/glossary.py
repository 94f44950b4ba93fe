"""Asks for reference words that a model's own output misses, and counts how many then appear.

    python benchmarks/glossary.py en-de.onnx test2016.en test2016.de
    python benchmarks/glossary.py en-de.onnx test2016.en test2016.de --aligned train.en train.de

A sentence's glossary has up to --terms of those words, drawn at random. By default each is entered
under an arbitrary word of the source, which is the worst that a glossary can be. With --aligned it
is entered under the source words that it translates, as in a real glossary.
"""

import argparse
import random
import re

import sacrebleu

import keras_seq2seq as ks


def words(text):
    return list(dict.fromkeys(re.findall(r"[^\W\d_]+", text)))


def occurs_once(phrase, source):
    return len(re.findall(rf"\b{re.escape(phrase)}\b", source.lower())) == 1


def arbitrary_glossary(source, missing, terms, draw):
    once = [word for word in words(source.lower()) if occurs_once(word, source)]
    return dict(zip(once, draw.sample(missing, min(terms, len(missing))), strict=False))


def aligned_glossary(source, missing, terms, draw, translations):
    entries = [(s, t) for s, t in translations if t in missing and occurs_once(s, source)]
    return dict(draw.sample(entries, min(terms, len(entries))))


def word_translations(pairs):
    """For each pair, its (source words, target words) that translate each other."""
    from keras_seq2seq.data.word_alignment import align

    return {
        (source, target): [(source[slice(*s)].lower(), target[slice(*t)]) for s, t, _ in links]
        for _, source, target, links in align(pairs)
    }


def best(generator, source, **options):
    return generator.search([source], **options)[0].hypotheses[0].text


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="an ONNX file")
    parser.add_argument("data", nargs="+")
    parser.add_argument("--terms", type=int, default=2)
    parser.add_argument("--limit", type=int, help="use only the first N pairs")
    parser.add_argument(
        "--aligned", nargs="*", metavar="DATA", help="more pairs make the word alignment better"
    )
    parser.add_argument("--show", type=int, default=0, help="print the first N outputs")
    args = parser.parse_args()

    generator, draw = ks.OnnxGenerator(args.model, threads=1), random.Random(0)
    pairs = list(ks.read_pairs(*args.data))
    if args.aligned is not None:
        more = list(ks.read_pairs(*args.aligned)) if args.aligned else []
        if not (translations := word_translations(pairs + more)):
            parser.error("These pairs are too few to align. Name more after --aligned.")
    sources, references = zip(*pairs[: args.limit], strict=True)
    free = [result.hypotheses[0].text for result in generator.search(sources)]
    forced, asked, found = [], 0, 0
    for source, reference, output in zip(sources, references, free, strict=True):
        missing = [word for word in words(reference) if word not in words(output)]
        if args.aligned is None:
            glossary = arbitrary_glossary(source, missing, args.terms, draw)
        else:
            links = translations.get((source, reference), [])
            glossary = aligned_glossary(source, missing, args.terms, draw, links)
        forced.append(best(generator, source, glossary=glossary) if glossary else output)
        asked += len(glossary)
        found += sum(term in words(forced[-1]) for term in glossary.values())
        if len(forced) <= args.show:
            print(source, glossary, output, forced[-1], sep="\n  ")
    before, after = (sacrebleu.corpus_bleu(each, [references]).score for each in (free, forced))
    longer = sum(len(new) > 1.5 * len(old) for old, new in zip(free, forced, strict=True))
    print(f"{found:,} of {asked:,} terms appear as whole words. BLEU {before:.1f} -> {after:.1f}")
    print(f"{longer / len(free):.1%} of the outputs have over 1.5 times the characters they had.")
