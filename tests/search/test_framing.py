"""A call's languages and prefix give what a tokenizer with those built in would."""

import numpy as np
import pytest
import tensorflow as tf

import keras_seq2seq as ks
from keras_seq2seq.cli import main
from keras_seq2seq.runtime.engines.onnx import OnnxFileGenerator
from keras_seq2seq.runtime.engines.saved_model import SavedModelGenerator
from keras_seq2seq.search.prompts import language_of
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.listed import WordVocabulary
from keras_seq2seq.text.sides import Side, Sides
from keras_seq2seq.text.vocabulary import SPECIAL_TOKENS
from tests.helpers import log_softmax, pad

pytestmark = pytest.mark.filterwarnings("ignore::keras_seq2seq.errors.Notice")

WORDS = [*SPECIAL_TOKENS, "a", "b", "c", "task:", "other", "job:"]
TEXTS = ["a b c", "c", "", "b b a c a"]
TAGS = ["<2de>", "<2fr>", "<2zh_Hant>"]
FORCED = ["eng_Latn", "deu_Latn", "fra_Latn"]


def tokenizer_with(languages, source="", target=""):
    words = WordVocabulary([*WORDS, *languages])
    sides = (Side(words, False, tuple(words.encode(text)), (2,)) for text in (source, target))
    return ks.Tokenizer(Sides(*sides))


def model_with(*arguments):
    """Its weights are the same for any frame."""
    tokenizer = tokenizer_with(*arguments)
    halves = ks.TransformerEncoder(1, 16, max_length=12), ks.TransformerDecoder(1, 16)
    model = ks.Seq2Seq(*halves, tokenizer)
    for weight in model.trainable_weights:
        weight.assign(np.random.default_rng(weight.numpy().size).normal(size=weight.shape) / 2)
    model.set_search_defaults(max_length=4, beam_size=2)
    return model


def assert_scored_as_framed(model, results, source, target="", texts=TEXTS):
    """By the plain forward pass, on ids that are framed here."""
    encode = WordVocabulary(model.tokenizer.tokens(range(model.tokenizer.vocab_size))).encode
    for text, result in zip(texts, results, strict=True):
        best, lead = result.hypotheses[0], encode(target)
        assert bool(best.ids) == bool(text)
        if text:
            ids = np.array([[*encode(f"{source} {text}"), 2]]), np.array([lead + best.ids])
            log_probs = log_softmax(np.array(model(ids))[0, len(lead) :])
            expected = log_probs[np.arange(len(best.ids)), best.ids]
            np.testing.assert_allclose(best.token_scores, expected, atol=1e-4)


@pytest.fixture(scope="module")
def tagged():
    return model_with(TAGS, "task:")


@pytest.fixture(scope="module")
def defaulted():
    return model_with(TAGS, "<2de> task:")


@pytest.fixture(scope="module")
def forced():
    return model_with(FORCED, "eng_Latn task:", "deu_Latn")


@pytest.mark.parametrize(
    ("options", "frame"),
    [
        ({"target_language": "fra"}, "<2fr> task:"),
        ({"target_language": "zh-TW", "prefix": "other job: "}, "<2zh_Hant> other job:"),
        ({"prefix": "", "target_language": "de"}, "<2de>"),
        ({"prefix": "<2de> job:"}, "<2de> job:"),
    ],
)
def test_a_tag_and_a_prefix_go_before_the_source(tagged, options, frame):
    assert_scored_as_framed(tagged, tagged.search(TEXTS, **options), frame)


def test_the_option_replaces_a_tag_in_the_text(tagged):
    results = tagged.search(["<2de> a b", "c"], target_language="fr", prefix="")
    assert_scored_as_framed(tagged, results, "<2fr>", texts=["a b", "c"])


@pytest.mark.parametrize(
    ("options", "source", "target"),
    [
        ({}, "eng_Latn task:", "deu_Latn"),
        ({"target_language": "fr"}, "eng_Latn task:", "fra_Latn"),
        ({"source_language": "DE", "prefix": "job:"}, "deu_Latn job:", "deu_Latn"),
    ],
)
def test_a_forced_language_starts_the_output(forced, options, source, target):
    assert_scored_as_framed(forced, forced.search(TEXTS, **options), source, target)


def test_a_typed_tag_replaces_the_models_own(defaulted):
    texts, typed = ["a b", "c"], ["<2fr> a b", "<2fr> c"]
    as_ids = list(map(defaulted.tokenizer.encode, typed))  # which the graph is left to mend
    for sources in typed, as_ids:
        assert_scored_as_framed(defaulted, defaulted.search(sources), "<2fr> task:", texts=texts)
        results = defaulted.search(sources, target_language="zh")
        assert_scored_as_framed(defaulted, results, "<2zh_Hant> task:", texts=texts)
    ((source, _), *_), *_ = ks.make_dataset([(typed[1], "a")], defaulted.tokenizer)
    assert defaulted.tokenizer.decode(source[0], "source") == "<2fr> task: c"


def test_the_models_own_tag_alone_is_blank_as_text_and_as_ids(defaulted):
    sources = ["<2de>", defaulted.tokenizer.encode("<2de>")]
    assert [each.hypotheses[0].ids for each in defaulted.search(sources)] == [[], []]


def test_no_language_at_all_is_refused(tagged, tmp_path):
    assert not tagged.search(["<2de> a", ""])[1].status
    with pytest.raises(ValueError, match=r"sources\[1\].*will not guess.*de, fr, zh_Hant"):
        tagged.search(["<2de> a", "a"])
    ks.export_onnx(tagged, tmp_path / "ids.onnx", text=False, quantize="int8")
    exported = OnnxFileGenerator(tmp_path / "ids.onnx")
    ids = {"source_ids": pad(list(map(tagged.tokenizer.encode, ["<2de> a", "a", ""])))}
    assert (exported.run(ids)["status"] == 2).tolist() == [False, True, False]
    assert 2 not in exported.run(ids | {"target_language": np.frombuffer(b"fr", "B")})["status"]


def test_a_trimmed_model_warns_of_another_language(defaulted, recwarn):
    trimmed = defaulted.trimmed([("a b", "c")])
    trimmed.search(["a"], target_language="de")
    assert not [each for each in recwarn if "was trimmed" in str(each.message)]
    with pytest.warns(UserWarning, match="was trimmed"):
        trimmed.search(["a"], target_language="fr")


def test_score_follows_them(forced):
    options = dict(target_language="fr", prefix="")
    (result,) = forced.search(["a b"], prefixes=[[4, 2]], **options)
    assert forced.score([("a b", "a")], **options) == pytest.approx([result.hypotheses[0].score])
    assert forced.score([("a b", "a")]) != pytest.approx([result.hypotheses[0].score])


def test_defaults_go_into_the_tokenizer_and_are_saved(tmp_path):
    model = model_with(TAGS, "<2de> task:")
    model.generate(["a"])
    model.set_search_defaults(target_language="fr", prefix="other job:")
    model.save(tmp_path / "model.keras")
    tokenizer = ks.load_model(tmp_path / "model.keras").tokenizer
    assert tokenizer.tokens(tokenizer.encode("a")) == ["<2fr>", "other", "job:", "a", "</s>"]
    assert_scored_as_framed(model, model.search(TEXTS), "<2fr> other job:")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target_language": "dee"}, "no language 'dee'. It has de, "),
        ({"target_language": 3}, "must be a text"),
        ({"source_language": "de"}, "by itself"),
        ({"prefix": "nonsense"}, "cannot spell the prefix"),
        ({"prefix": "a " * 9}, "Its length is 5, and the model takes at most 4"),
        ({"target_language": "de" + "-abcde" * 3000}, "no language 'de-abcde"),
        ({"prefix": "<2xx>"}, "no language '<2xx>'"),
    ],
)
def test_mistakes_are_named(tagged, options, message):
    with pytest.raises(ValueError, match=message):
        tagged.generate(["a b c"], **options)


def test_a_model_without_languages_says_so():
    with pytest.raises(ValueError, match="no language tokens"):
        model_with([]).generate(["a"], target_language="de")


NLLB = "arb_Arab arb_Latn ary_Arab deu_Latn nob_Latn pes_Arab srp_Cyrl zho_Hans zho_Hant"
MADLAD = "<2RU> <2ru> <2ru_Latn> <2nl> <2NL> <2ca> <2CA> <2Thai> <2th> <2sr> <2sh> <2fil> <2he>"
OPUS = ">>pob<< >>por<< >>mol<< >>ron<< >>cmn<< >>cmn_Hans<< >>cmn_Hant<< >>zho<< >>hbs<<"
OPUS += " >>srp_Cyrl<< >>srp_Latn<< >>tgl<< >>nob<< >>nno<<"


def languages_of(tokens):
    first = tokens.split()[0]
    frame = () if first[0] in "<>" else (first, first)
    return Languages.of(tokenizer_with(tokens.split(), *frame))


@pytest.mark.parametrize(
    ("tokens", "meanings"),
    [
        (NLLB, "de=deu_Latn DE-at=deu_Latn >>de<<=deu_Latn <2de>=deu_Latn deu_latn=deu_Latn"),
        (NLLB, "zh=zho_Hans zh-TW=zho_Hant ar=arb_Arab ary=ary_Arab fa=pes_Arab no=nob_Latn"),
        ("__de__ __zh__ __ns__ __no__", "deu_Latn=de zh-CN=zh ns=ns nso=ns __de__=de nb=no"),
        ("aka_Latn twi_Latn pbt_Arab deu_Latn", "tw=twi_Latn ps=pbt_Arab German=deu_Latn"),
        ("de_DE en_XX zh_CN", "de=de_DE en=en_XX en-GB=en_XX zho=zh_CN"),
        (">>cmn_Hant<< >>cmn_Hans<< >>yue<<", "zh=cmn_Hans zh_Hant=cmn_Hant yue=yue"),
        ("<2fr_CA> <2fr> <2translate>", "fr=fr fr-BE=fr fr-ca=fr_CA translate=translate"),
        (NLLB, "zh_HK=zho_Hant zho-TW=zho_Hant Chinese(Traditional)=zho_Hant zh-SG=zho_Hans"),
        ("kor_Hang pes_Arab prs_Arab", "ko-KR=kor_Hang fa=pes_Arab fa_AF=prs_Arab"),
        (MADLAD, "ru=ru RU=ru <2ru>=ru nl=nl NL=nl ca=ca ca@valencia=ca Russian=ru Thai=th"),
        (MADLAD, "sr=sr sr@latin=sh sr-Latn=sh tl=fil iw=he ru-Latn=ru_Latn"),
        (OPUS, "pt-BR=pob pt=por pt_PT=por pt-AO=por pob=pob ro=ron ro-MD=ron Romanian=ron"),
        (OPUS, "zh=cmn_Hans zh-CN=cmn_Hans zh_TW=cmn_Hant cmn=cmn mol=mol tl=tgl fil=tgl"),
        (OPUS, "sr=srp_Cyrl sr@latin=srp_Latn sr_RS@latin=srp_Latn no=nob nb=nob nn=nno"),
        (">>pt<< >>pt_br<< >>pt_BR<< >>pt_PT<<", "pt=pt pt-BR=pt_br pob=pt_br pt-PT=pt_PT"),
        ("<2DE> <2Formal> <2x-pirate>", "de=DE German=DE formal=Formal x-pirate=x-pirate"),
    ],
)
def test_ordinary_codes_find_the_models_own(tokens, meanings):
    languages = languages_of(tokens)
    expected = dict(each.split("=") for each in meanings.split())
    assert {name: languages.resolve(name) for name in expected} == expected


@pytest.mark.parametrize("name", ["sr-Latn", "sr@latin", "sr_ME"])
def test_another_script_is_not_taken_for_the_one_asked_for(name):
    with pytest.raises(ValueError, match="It has srp_Cyrl"):
        languages_of(NLLB).resolve(name)


@pytest.mark.parametrize("tokens", [NLLB, MADLAD, OPUS, "de_DE es_XX zh_CN tl_XX he_IL"])
def test_a_graph_takes_a_locale_as_python_does(tokens):
    languages = languages_of(tokens)
    locales = """
        de de-AT DE_ch deu es-419 ru RU nl-BE ca pt pt-BR pt_PT ro ro_MD zh zh-CN zh-HK zh_TW
        zh-Hant zh-Hant-HK zh-Hans-SG sr sr@latin sr-Latn-RS sr_ME nb no nb_NO tl fil fil-PH iw he
        German Thai xx xx-DE de-Cyrl zh-min zh_hant_hk_and_much_more
    """
    for name in [*locales.split(), *tokens.split(), *languages.codes]:
        found = language_of(octets(name + "\0\0"), languages.ids_by_name)
        try:
            expected = len(WORDS) + tokens.split().index(languages.tokens[languages.resolve(name)])
        except ValueError:
            expected = -1
        assert (name, int(found.token), bool(found.valid)) == (name, expected, expected >= 0)


def octets(text):
    return np.array(list(text if isinstance(text, bytes) else text.encode()), np.uint8)


def assert_serves(model, serve, languages):
    """`serve` takes the texts and the inputs, as texts."""
    for inputs in {}, languages, {"source_prefix": "other job: "}, {"source_prefix": " "}:
        options = {name.replace("source_prefix", "prefix"): x for name, x in inputs.items()}
        expected = [each.hypotheses[0] for each in model.search(TEXTS, **options)]
        served = serve(TEXTS, inputs)
        assert [text.decode() for text in served["text"]] == [each.text for each in expected]
        np.testing.assert_allclose(served["score"], [each.score for each in expected], atol=1e-4)
    too_long = "a " * 11
    for bad in "xx", "deu_Latn" + "x" * 50, b"\xff":
        assert set(serve(TEXTS, {"target_language": bad})["status"]) == {2}
    tags = [each for each in TAGS[:1] if each in Languages.of(model.tokenizer).tokens.values()]
    for bad in "nonsense", b"\xff", too_long, *tags:
        assert serve(TEXTS, {"source_prefix": bad})["status"][0] == 2


CASES = [
    ("forced", {"source_language": "fr", "target_language": "EN-us"}),
    pytest.param("tagged", {"target_language": "<2fr>"}, marks=pytest.mark.slow),
    pytest.param("defaulted", {"target_language": "zh"}, marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("name", "languages"), CASES)
@pytest.mark.slow
def test_one_onnx_file_serves_all_languages(name, languages, request, tmp_path, capsys):
    model, path = request.getfixturevalue(name), tmp_path / "model.onnx"
    ks.export_onnx(model, path, text=True)
    file = OnnxFileGenerator(path)

    def serve(texts, inputs):
        return file.serve([x.encode() for x in texts], **{k: octets(x) for k, x in inputs.items()})

    assert_serves(model, serve, languages)
    (tmp_path / "in.txt").write_text("\n".join(TEXTS))
    flags = ["--target-language", "fr", "--prefix", "job:"]
    assert main(["generate", str(path), str(tmp_path / "in.txt"), *flags]) == 0
    expected = model.generate(TEXTS, target_language="fr", prefix="job:")
    assert capsys.readouterr().out.splitlines() == expected


@pytest.mark.slow
@pytest.mark.parametrize(("name", "languages"), CASES)
def test_one_saved_model_serves_all_languages(name, languages, request, tmp_path):
    model = request.getfixturevalue(name)
    exported = SavedModelGenerator(ks.export_saved_model(model, tmp_path / "model"))
    names = [*languages, "source_prefix"]

    def serve(texts, inputs):
        inputs = dict.fromkeys(names, "") | inputs | {"text": texts, "split_sentences": False}
        outputs = exported.loaded.signatures["translate"](
            **{name: tf.constant(value) for name, value in inputs.items()}
        )
        return {name: each.numpy() for name, each in outputs.items()}

    assert_serves(model, serve, languages)
    options = languages | {"prefix": "job:"}
    assert exported.generate(TEXTS, **options) == model.generate(TEXTS, **options)


@pytest.mark.slow
def test_a_file_that_takes_ids_has_them_as_defaults_and_inputs(tagged, tmp_path):
    ks.export_onnx(tagged, tmp_path / "ids.onnx", text=False, target_language="fr", prefix="job:")
    file = ks.OnnxGenerator(tmp_path / "ids.onnx")
    assert_scored_as_framed(tagged, file.search(TEXTS), "<2fr> job:")
    assert_scored_as_framed(tagged, file.search(TEXTS, target_language="de"), "<2de> job:")
    ids = {"source_ids": np.array([file.tokenizer.encode("a b")]), "target_language": octets("")}
    (expected,) = tagged.search(["a b"], target_language="fr", prefix="job:")
    (score,) = OnnxFileGenerator(tmp_path / "ids.onnx").run(ids)["scores"][0]
    assert score == pytest.approx(expected.hypotheses[0].score, abs=1e-4)
