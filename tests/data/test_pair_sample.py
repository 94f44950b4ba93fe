import random

import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli.demo_data import date_pairs
from keras_seq2seq.data.pair_sample import PairSample
from tests.data.toy_language import CHINESE, WORDS, toy_pairs

SENTENCES = toy_pairs(200)
SOURCES = [source for source, _ in SENTENCES]
THAI = str.maketrans("bdfgkaeioulmnr", "บดฟกคาเโไะลมนร")
NAMES = [" ".join(random.Random(i).sample(WORDS, 3)).title() for i in range(100)]

CASES = {
    "sentences": (SENTENCES, "translate"),
    "phrases": ([(x[:-1], y[:-1]) for x, y in SENTENCES], "translate"),
    "short sentences": ([(f"{x}!", f"{x[::-1]}!") for x in WORDS], "translate"),
    "from Chinese": (
        [(y[:-1], x) for x, y in toy_pairs(99, translate=lambda x: CHINESE[x][0], space="")],
        "translate",
    ),
    "from Thai": ([(x[:-1].translate(THAI).replace(" ", ""), x) for x in SOURCES], "translate"),
    "numbers that stay": ([(f"{x} 120", f"{y} 120") for x, y in SENTENCES], "translate"),
    "summaries": ([(" ".join(SOURCES[i : i + 8]), SOURCES[i]) for i in range(99)], "summarize"),
    "numbers spelt out": ([(f"{x} 100", f"{y} cent") for x, y in SENTENCES], "map"),
    "dates": (date_pairs(100), "map"),
    "dates in words": ([pair[::-1] for pair in date_pairs(100)], "map"),
    "phonemes": ([(x, " ".join(x.upper())) for x in SOURCES], "map"),
    "replies": ([(3 * f"{x} ", 3 ** (i % 3) * f"{x} ") for i, x in enumerate(SOURCES)], "map"),
    "words": ([(word, word[::-1]) for word in WORDS], None),
    "names": ([(name, name.lower().translate(THAI)) for name in NAMES], None),
}


@pytest.mark.parametrize("case", CASES)
def test_the_task_follows_from_the_pairs(case):
    pairs, task = CASES[case]
    assert PairSample(pairs, tagged=False).task() == task


@pytest.mark.parametrize(
    ("files", "options", "task"),
    [
        (["multi30k/raw/val.en", "multi30k/raw/val.de"], {}, "translate"),
        (["multi30k/tok/val.en", "multi30k/tok/val.de"], {}, "translate"),
        (["tatoeba/cmn.txt"], {"format": "tsv", "source": 2, "target": 1}, "translate"),
        (["formats/de_DE.csv"], {}, "translate"),
        (["formats/af-pootle.po"], {}, "translate"),
        (["dialogsum/dev.jsonl"], {"source": "dialogue", "target": "summary"}, "summarize"),
        (["cmudict/dev.dic"], {"delimiter": "  "}, "map"),
        (["sigmorphon2021/medium/kor_dev.tsv"], {}, "map"),
    ],
)
@pytest.mark.filterwarnings("ignore::keras_seq2seq.errors.Notice")
def test_real_corpora(corpora, files, options, task):
    pairs = list(ks.read_pairs(*(corpora / file for file in files), **options))
    sample = PairSample(pairs[:: len(pairs) // 2000 + 1], tagged=False)
    assert sample.task() == task
    assert sample.is_escaped == ("/tok/" in files[0])
    assert sample.has_paragraphs == (task == "summarize")
