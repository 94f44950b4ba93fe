"""Tokens of a user's own: they stay whole, and nothing hides them from the model."""

import json

import pytest

import keras_seq2seq as ks
from keras_seq2seq.data.copying import PairRewriter
from keras_seq2seq.data.word_alignment import AlignedPair, Link
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.rewriting import Rewriter, Rules
from keras_seq2seq.text.terms import Glossary, TermStyle
from keras_seq2seq.text.tokenizer import describe_tokenizer, sides_of

PAIRS = [("<2de> A dog X1", "Ein Hund"), (">>pt_BR<< A dog <sep> a cat", "Um cão <sep> um gato")]
TOKENS = ["<2de>", ">>pt_BR<<", "<sep>"]
KINDS = ["sentencepiece", "char", "word"]


def train(kind="sentencepiece", pairs=PAIRS, special_tokens=TOKENS, **options):
    return ks.Tokenizer.train(
        pairs, source_tokens=kind, target_tokens=kind, special_tokens=special_tokens, **options
    )


@pytest.mark.parametrize("lowercase", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_tag_is_one_token_before_the_ids_of_the_text(kind, lowercase, tmp_path):
    train(kind, lowercase=lowercase).save(tmp_path / "tokenizer.json")
    tokenizer = ks.Tokenizer.load(tmp_path / "tokenizer.json")
    languages = Languages.of(tokenizer)
    for tag, code in ("<2de>", "de"), (">>pt_BR<<", "pt-BR"):
        first, *rest = tokenizer.encode(f"{tag} A dog")
        assert rest == tokenizer.encode("A dog")
        asked = languages.with_defaults(None, languages.resolve(code))
        assert asked.encode("A dog") == [first, *rest]
    ids = tokenizer.encode("um <sep> gato", "target")
    assert "<sep>" in [token.lstrip("▁") for token in tokenizer.tokens(ids)]
    assert tokenizer.decode(ids) == "um <sep> gato"


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize("token", ["<sep>", 'a,"b', "|", "語"])
def test_it_stays_whole_inside_a_word(kind, token):
    tokenizer = train(kind, [(f"dog{token}cat", "Hund")], token)
    ids = tokenizer.encode(f"dog{token}{token}cat")
    assert tokenizer.tokens(ids).count(token) == 2
    assert tokenizer.decode(ids) == f"dog{token}{token}cat"


def test_a_small_vocabulary_drops_other_words_first():
    with pytest.warns(UserWarning, match="rarest"):
        tokenizer = train("word", vocab_size=8)
    assert tokenizer.tokens(range(4, 8)) == [*TOKENS, "A"]


def test_subword_sampling_does_not_cut_one():
    tokenizer = train()
    assert tokenizer.encode("<2de>")[0] not in sides_of(tokenizer).source.vocabulary.halves()


def test_only_such_a_tokenizer_has_the_newer_format():
    plain = describe_tokenizer(train(special_tokens=[]))
    assert plain["format_version"] == 1 and "special" not in json.dumps(list(plain))
    assert describe_tokenizer(train())["format_version"] == 2


@pytest.mark.parametrize(("kind", "text"), [("sentencepiece", "<2DE> a"), ("word", "<2de>a")])
def test_one_that_never_occurs_gets_a_warning(kind, text):
    with pytest.warns(UserWarning, match="No pair has the special token <2de>, so"):
        train(kind, [(text, "b <sep>")], ["<2de>", "<sep>"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"special_tokens": ["<2de> <2fr>"]}, "no space"),
        ({"special_tokens": [""]}, "1 to 100"),
        ({"special_tokens": [3]}, "Expected a str"),
        ({"special_tokens": ["<UNK>"], "lowercase": True}, "built in"),
        ({"special_tokens": ["<0x41>"]}, "built in"),
        ({"vocab_size": 275}, "at least 278"),
        ({"kind": "word", "vocab_size": 7}, "above 7"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        train(**options)


@pytest.mark.parametrize("kind", KINDS)
def test_neither_protect_nor_a_glossary_hides_one(kind):
    rewriter = Rewriter(train(kind, lowercase=True), TermStyle.REPLACED)
    glossary = Glossary({"sep": "um", "pt _ br": "um"})
    source = ">>pt_BR<< a <SEP> dog <b>"
    rewritten = rewriter.rewrite(source, rewriter.kinds(source), Rules(glossary, protect=True))
    assert rewritten.text.startswith(">>pt_BR<< a <SEP> dog ")
    assert [span.text for span in rewritten.spans] == ["<b>"]
    assert rewriter.source.lost_text("<2de> a dog") == ""


def test_pairs_that_teach_copying_keep_the_tag_whole_and_first():
    links = [Link((1, 4), (0, 3), 0.001), Link((8, 11), (4, 8), 0.001)]
    pair = AlignedPair(0, "<2de> A dog", "Ein Hund", links)
    rewriter = PairRewriter([pair], train(), TermStyle.ANNOTATED, seed=0)
    sources = {each.source for _ in range(500) if (each := rewriter.rewrite(pair))}
    assert len(sources) > 10
    assert all(source.startswith("<2de> ") for source in sources)
