"""Which language `translate` writes, and how the output declares it."""

import dataclasses
import json
from pathlib import Path

import polib
import pytest

import keras_seq2seq as ks
from keras_seq2seq.languages import language_tag, output_locale, same_language
from keras_seq2seq.runtime.prompts import with_prefix
from keras_seq2seq.runtime.provenance import Imported, Provenance, Trained
from keras_seq2seq.text.listed import WordVocabulary
from keras_seq2seq.text.sides import Side, Sides
from keras_seq2seq.text.vocabulary import SPECIAL_TOKENS

TEMPLATE = 'msgid "a"\nmsgstr ""\n'
XLIFF = """<xliff version="1.2"><file source-language="en"><body>
<trans-unit id="1"><source>a</source></trans-unit></body></file></xliff>"""
CONTENTS = {".pot": TEMPLATE, ".arb": '{"@@locale": "en", "a": "a"}', ".xlf": XLIFF}
CONTENTS |= {".json": '{"a": "a"}', ".csv": "a,\n", ".txt": "a\n"}


def catalogue(language):
    return f'msgid ""\nmsgstr "Language: {language}\\n"\n\n{TEMPLATE}'


@pytest.fixture
def into(translate):
    """Translates a file of the format of `out`."""

    def into(out, *flags):
        suffix = Path(out).suffix.replace(".po", ".pot")
        return translate(f"source{suffix}", CONTENTS[suffix], *flags, out=out)

    return into


def give_words(model, words, prefix=""):
    pairs = [(f"{word} a", "b") for word in words.split()]
    tokenizer = with_prefix(ks.Tokenizer.train(pairs, source_tokens="word"), prefix)
    model.manifest = dataclasses.replace(model.manifest, newer_options=()).with_tokenizer(tokenizer)


@pytest.fixture
def german(model):
    prefix = "translate English to German: "
    give_words(model, prefix, prefix)


@pytest.fixture
def several(model):
    codes = "deu fra ind mya por pob srp_Cyrl srp_Latn cmn_Hans cmn_Hant"
    give_words(model, " ".join(f">>{code}<<" for code in codes.split()))


def pairs_in(text):
    return [each.split("=") for each in text.split()]


@pytest.mark.parametrize(
    "out, locale",
    pairs_in("""
        id.json=id sq.po=sq sq.txt=sq app_id.arb=id app_my.arb=my app_fil.arb=fil ast.po=ast
        po/my.po=my my_MM.txt=my_MM sr@latin.po=sr@latin zh_TW.po=zh_TW zh-hans.json=zh-hans
        app_zh_Hant_HK.arb=zh_Hant_HK es-419.json=es-419 fr-ca.json=fr-ca en-de.txt=de
        film.no.srt=no de/app.json=de de/LC_MESSAGES/tr.po=de sr@latin/LC_MESSAGES/a.po=sr@latin
        app.json= new.po= to.csv= my.txt= my.po= my.json= to.json= out.mt.txt= user_id.csv=
        order_no.csv= as_is.txt= hi.txt= ml/out.txt= app_new.arb= my_file.json= no_name.po=
        preise_ch.csv= bericht_mai.txt= my_DE.txt= locale/app.po= ui.json= ts/out.json=
    """),
)
def test_locales_are_told_from_words(out, locale):
    assert output_locale(Path(out), Path("source.pot")) == locale


@pytest.mark.parametrize(
    "source, out, locale",
    [
        ("a.en.txt", "a.no.txt", "no"),
        ("en.json", "my.json", "my"),
        ("en.json", "new.json", ""),
        ("locales/en/id.json", "locales/de/id.json", "de"),
        ("en/a.txt", "en/b.txt", ""),
        ("de.csv", "de.csv", ""),
    ],
)
def test_the_sources_path_shows_where_the_locale_stands(source, out, locale):
    assert output_locale(Path(out), Path(source)) == locale


def test_codes_of_models_and_of_gettext_become_tags():
    expected = pairs_in("""
        fr_XX=fr ar_AR=ar deu_Latn=de kor_Hang=ko swh_Latn=sw ind_Latn=id tgl_Latn=tl Indonesian=id
        zho_Hant=zh-Hant >>cmn_Hans<<=zh-Hans srp_Latn=sr-Latn >>pob<<=pt-BR __ns__=nso <2de>=de
        sr_RS.UTF-8@latin=sr-Latn-RS ca@valencia=ca-valencia de_DE@euro=de-DE pt-br=pt-BR
        Portuguese_BR=pt-BR zh-TW_text=zh-TW Serbian(Latin)=sr-Latn de-x-formal=de-x-formal
        tl=tl fil=fil iw=iw no=no kmr=kmr zh-yue=yue LANGUAGE= und= ll_CC= @= =
    """)
    assert [[name, language_tag(name)] for name, _ in expected] == expected


def test_two_codes_may_mean_one_language():
    same = pairs_in("tl=fil iw=he_IL no=nb_NO in=Indonesian sr=sr@latin zh_TW=cmn pob=pt")
    assert all(same_language(*pair) for pair in same)
    assert not any(same_language(*pair) for pair in pairs_in("nb=nn zh=yue id=ms de= xx=yy"))


@pytest.mark.parametrize("out", ["fr.po", "id.json", "sq.po", "app_id.arb", "fr.xlf", "a.fr.txt"])
def test_a_name_for_another_language_than_the_models_is_refused(into, model, german, out):
    done = into(out)
    assert done.status == 2 and "but the model writes de" in done.log
    assert not done.path.exists() and not model.seen
    assert into(out, "--target-language", "de").status == 0


@pytest.mark.parametrize("out", ["app.json", "new.po", "to.csv", "my.txt", "de_AT.po"])
def test_other_names_pass_without_a_word(into, german, out):
    done = into(out)
    assert done.status == 0 and "language" not in done.log


@pytest.mark.parametrize(
    "name, content, flags",
    [
        ("a.po", catalogue("fr"), []),
        ("fr.po", TEMPLATE, []),
        ("a.xlf", XLIFF.replace('"en"', '"en" target-language="fr-CA"'), []),
        ("a.csv", "English,French\na,\n", ["--target", "French"]),
        ("a.txt", "a", ["--target-language", "fr"]),
    ],
)
def test_so_is_a_file_or_a_flag_for_another(translate, german, name, content, flags):
    done = translate(name, content, *flags)
    assert done.status == 2 and "but the model writes de" in done.log and not done.path.exists()


def test_a_templates_placeholder_is_no_language(translate, german):
    done = translate("a.pot", catalogue("LANGUAGE"), out="a.po")
    assert polib.pofile(done.path).metadata["Language"] == "de"


def test_sources_in_another_language_than_the_models_are_told_of(translate, german):
    done = translate("a.xlf", XLIFF.replace('"en"', '"es"'))
    assert "sources in es, but the model reads en" in done.log


@pytest.mark.parametrize(
    "events, status",
    [
        ([Imported("Helsinki-NLP/opus-mt-en-de")], 2),
        ([Imported("opus-mt-tc-big-en-it")], 2),
        ([Imported("Helsinki-NLP/opus-mt-tc-big-en-fr")], 0),
        ([Imported("Helsinki-NLP/opus-mt-en-de"), Trained()], 0),
    ],
)
def test_the_name_of_an_untuned_opus_model_gives_its_language(into, model, events, status):
    model.manifest = dataclasses.replace(model.manifest, provenance=Provenance(tuple(events)))
    assert into("fr.po").status == status


@pytest.mark.parametrize(
    "out, code",
    pairs_in("""
        sr@latin.po=srp_Latn sr.po=srp_Cyrl zh_TW.po=cmn_Hant zh.json=cmn_Hans pt_BR.po=pob
        pt.po=por id.json=ind app_my.arb=mya zh-TW.csv=cmn_Hant
    """),
)
def test_a_model_of_several_languages_is_told_the_locale(into, model, several, out, code):
    assert into(out).status == 0 and model.options["a"]["target_language"] == code


def test_a_locale_that_it_lacks_is_refused(into, several):
    done = into("sq.po")
    assert done.status == 2 and "sq.po is named for sq. This model has no language" in done.log


def test_a_file_and_an_output_for_different_languages_are_refused(translate, several):
    done = translate("a.po", catalogue("fr_CA"), out="de.po")
    assert done.status == 2 and "is for fr_CA, but" in done.log and not done.path.exists()


def test_the_declared_script_counts_before_that_of_the_name(translate, model, several):
    translate("a.po", catalogue("sr@latin"), out="sr_RS.po")
    assert model.options["a"]["target_language"] == "srp_Latn"


@pytest.mark.parametrize(
    "out, asked, declared",
    [
        ("sr@latin.po", "", "sr@latin"),
        ("sr@latin.po", "srp_Latn", "sr@latin"),
        ("a.po", "sr@latin", "sr@latin"),
        ("zh_TW.po", "zho_Hant", "zh_TW"),
        ("pt-br.po", "", "pt_BR"),
        ("no.po", "nob_Latn", "no"),
        ("a.po", "fr_XX", "fr"),
        ("app_tl.arb", "", "tl"),
        ("app_tl.arb", "fil", "tl"),
        ("app_fil.arb", "tgl_Latn", "fil"),
        ("app_iw.arb", "", "iw"),
        ("app_pt.arb", "pt-BR", "pt"),
        ("a.arb", "sr@latin", "sr_Latn"),
        ("a.pt_BR.xlf", "", "pt-BR"),
        ("a.xlf", "sr@latin", "sr-Latn"),
    ],
)
def test_the_output_spells_its_language_as_its_tools_do(into, out, asked, declared):
    done = into(out, *["--target-language", asked] * bool(asked))
    if out.endswith(".po"):
        assert polib.pofile(done.path).metadata["Language"] == declared
    elif out.endswith(".arb"):
        assert json.loads(done.text)["@@locale"] == declared
    else:
        assert f'target-language="{declared}"' in done.text


def test_an_xliff_file_named_as_for_gettext_gets_a_tag(translate):
    assert 'target-language="pt-BR"' in translate("pt_BR.xlf", XLIFF).text


@pytest.mark.parametrize("code, declared", pairs_in("fr_XX=fr de_DE=de zh_CN=zh_CN"))
def test_mbarts_regions_stay_out_of_headers(into, model, code, declared):
    words = WordVocabulary([*SPECIAL_TOKENS, "a", "en_XX", code])
    sides = (Side(words, False, tuple(words.encode(each)), (2,)) for each in ("en_XX", code))
    tokenizer = ks.Tokenizer(Sides(*sides))
    model.manifest = dataclasses.replace(model.manifest, newer_options=()).with_tokenizer(tokenizer)
    assert polib.pofile(into("a.po").path).metadata["Language"] == declared


def test_a_blank_catalogue_takes_the_language_that_is_asked_for(translate):
    header = "Language: de\\nPlural-Forms: nplurals=2; plural=n != 1;\\n"
    text = f'msgid ""\nmsgstr "{header}"\nmsgid "a"\nmsgstr ""\n'
    done = translate("a.po", text, "--target-language", "ja")
    assert "Language: ja" in done.text and "nplurals=1" in done.text
