"""Pairs whose word alignment is known: a source word's translation is the word spelt backwards."""

import random

WORDS = [a + b + c for a in "bdfgk" for b in "aeiou" for c in "lmnr"]
CHINESE = {word: chr(0x4E00 + 2 * i) + chr(0x4E01 + 2 * i) for i, word in enumerate(WORDS)}


def toy_pairs(count, seed=0, translate=lambda word: word[::-1], space=" "):
    """The second and third word change places."""
    draw, pairs = random.Random(seed), []
    for _ in range(count):
        words = draw.sample(WORDS, draw.randint(3, 8))
        moved = [words[0], words[2], words[1], *words[3:]]
        pairs.append((" ".join(words) + ".", space.join(map(translate, moved)) + "."))
    return pairs


def toy_sentences(count, **options):
    """They start with a capital, as prose does."""
    return [tuple(map(str.capitalize, pair)) for pair in toy_pairs(count, **options)]
