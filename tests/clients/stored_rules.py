"""What export/js/lib must do with a file that takes ids: apply the file's patterns, here by `re`.

The package's own rules for sentences and terms are others, so they cannot be the reference.
"""

import json
import re

import onnx

import keras_seq2seq as ks
from tests.clients.examples import Answer

BREAK = "\ufdd2"
SEED_STEP = 1_000_003


def metadata(path, key):
    return json.loads({each.key: each.value for each in onnx.load(path).metadata_props}[key])


class StoredRules:
    def __init__(self, patterns, glossary=None):
        self.patterns, self.glossary = patterns, glossary or {}
        self.protected = re.compile(patterns["protected"], re.ASCII)

    def apply(self, name, text):
        for pattern, replacement in self.patterns[name]:
            text = re.sub(pattern, replacement, text)
        return text

    def unless_blank(self, text):
        return "" if re.fullmatch(self.patterns["white"] + "*", text) else text

    def split(self, text):
        parts = self.apply("split", self.unless_blank(text)).split(BREAK)
        return [[self.apply("sentence", part), self.apply("gap", part)] for part in parts]

    def join(self, parts):
        return self.apply("join", "".join(text + BREAK + gap for text, gap in parts))

    def spans(self, text):
        return self.protected.findall(text)

    def words(self, text):
        return self.apply("words", text.lower()).split(" ")

    def glossary_ids(self, text):
        words = self.words(self.protected.sub(" ", text))
        found = [
            (start, start + len(term.split(" ")), ids)
            for start in range(len(words))
            for term, ids in self.glossary.items()
            if words[start : start + len(term.split(" "))] == term.split(" ")
        ]
        return [
            ids
            for start, end, ids in found
            if not any(a <= start and end <= b and b - a > end - start for a, b, _ in found)
        ]


def answers_by_stored_rules(path, texts, **options):
    """Python only searches: it gets each sentence as ids, with the terms as constraints."""
    generator, defaults = ks.OnnxGenerator(path, threads=1), metadata(path, "defaults")
    rules = StoredRules(metadata(path, "text_rules"), defaults["glossary"])
    split, protect = (options.pop(name, defaults[name]) for name in ("split_sentences", "protect"))

    def search(text, index):
        ids = generator.tokenizer.encode(rules.unless_blank(text))
        terms = rules.glossary_ids(text) + (rules.spans(text) if protect else [])
        (result,) = generator.search(
            [ids], constraints=[terms], first_index=index * SEED_STEP, **options
        )
        return Answer(generator.tokenizer.decode(result.hypotheses[0].ids), result.status)

    def by_sentence(text):
        sentences, gaps = zip(*rules.split(text), strict=True)
        answers = [search(sentence, index) for index, sentence in enumerate(sentences)]
        joined = rules.join(zip((each.text for each in answers), gaps, strict=True))
        return Answer(joined, max(each.status for each in answers))

    return [by_sentence(text) if split else search(text, 0) for text in texts]
