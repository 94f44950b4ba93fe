"""M2M100, NLLB and mBART-50: variants of BART whose sources and targets start with a language."""

from collections.abc import Sequence
from functools import partial

from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.pretrained import bart
from keras_seq2seq.pretrained.checkpoint import Checkpoint
from keras_seq2seq.pretrained.family import Family
from keras_seq2seq.pretrained.tokenizer_files import Pieces, read_pieces, vocabulary_of
from keras_seq2seq.runtime.options import Task
from keras_seq2seq.text.languages import FORCED_TOKEN
from keras_seq2seq.text.sides import Side, Sides
from keras_seq2seq.text.tokenizer import Tokenizer

_FILE = "sentencepiece.bpe.model"
_SPECIAL = ("<s>", "<pad>", "</s>", "<unk>")  # fairseq's, in place of SentencePiece's first three
_BOS_ID, _PAD_ID, _EOS_ID = range(3)

# Each family's languages in the order of their ids, which its first files do not record.
_M2M100 = """
    af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha
    he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne
    nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo
    xh yi yo zh zu
"""
_WMT21 = "en ha is ja cs ru zh de"
_MBART_50 = """
    ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV
    my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID
    ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA
    ur_PK xh_ZA gl_ES sl_SI
"""
_NLLB = """
    ace_Arab ace_Latn acm_Arab acq_Arab aeb_Arab afr_Latn ajp_Arab aka_Latn amh_Ethi apc_Arab
    arb_Arab ars_Arab ary_Arab arz_Arab asm_Beng ast_Latn awa_Deva ayr_Latn azb_Arab azj_Latn
    bak_Cyrl bam_Latn ban_Latn bel_Cyrl bem_Latn ben_Beng bho_Deva bjn_Arab bjn_Latn bod_Tibt
    bos_Latn bug_Latn bul_Cyrl cat_Latn ceb_Latn ces_Latn cjk_Latn ckb_Arab crh_Latn cym_Latn
    dan_Latn deu_Latn dik_Latn dyu_Latn dzo_Tibt ell_Grek eng_Latn epo_Latn est_Latn eus_Latn
    ewe_Latn fao_Latn pes_Arab fij_Latn fin_Latn fon_Latn fra_Latn fur_Latn fuv_Latn gla_Latn
    gle_Latn glg_Latn grn_Latn guj_Gujr hat_Latn hau_Latn heb_Hebr hin_Deva hne_Deva hrv_Latn
    hun_Latn hye_Armn ibo_Latn ilo_Latn ind_Latn isl_Latn ita_Latn jav_Latn jpn_Jpan kab_Latn
    kac_Latn kam_Latn kan_Knda kas_Arab kas_Deva kat_Geor knc_Arab knc_Latn kaz_Cyrl kbp_Latn
    kea_Latn khm_Khmr kik_Latn kin_Latn kir_Cyrl kmb_Latn kon_Latn kor_Hang kmr_Latn lao_Laoo
    lvs_Latn lij_Latn lim_Latn lin_Latn lit_Latn lmo_Latn ltg_Latn ltz_Latn lua_Latn lug_Latn
    luo_Latn lus_Latn mag_Deva mai_Deva mal_Mlym mar_Deva min_Latn mkd_Cyrl plt_Latn mlt_Latn
    mni_Beng khk_Cyrl mos_Latn mri_Latn zsm_Latn mya_Mymr nld_Latn nno_Latn nob_Latn npi_Deva
    nso_Latn nus_Latn nya_Latn oci_Latn gaz_Latn ory_Orya pag_Latn pan_Guru pap_Latn pol_Latn
    por_Latn prs_Arab pbt_Arab quy_Latn ron_Latn run_Latn rus_Cyrl sag_Latn san_Deva sat_Beng
    scn_Latn shn_Mymr sin_Sinh slk_Latn slv_Latn smo_Latn sna_Latn snd_Arab som_Latn sot_Latn
    spa_Latn als_Latn srd_Latn srp_Cyrl ssw_Latn sun_Latn swe_Latn swh_Latn szl_Latn tam_Taml
    tat_Cyrl tel_Telu tgk_Cyrl tgl_Latn tha_Thai tir_Ethi taq_Latn taq_Tfng tpi_Latn tsn_Latn
    tso_Latn tuk_Latn tum_Latn tur_Latn twi_Latn tzm_Tfng uig_Arab ukr_Cyrl umb_Latn urd_Arab
    uzn_Latn vec_Latn vie_Latn war_Latn wol_Latn xho_Latn ydd_Hebr yor_Latn yue_Hant zho_Hans
    zho_Hant zul_Latn
"""


def _m2m100_or_nllb(checkpoint: Checkpoint) -> Tokenizer:
    kind, settings = checkpoint.tokenizer_class("M2M100Tokenizer"), checkpoint.tokenizer_config
    if checkpoint.find("tokenization_small100.py"):  # it frames a source in a way of its own
        raise _unsupported(checkpoint, "SMALL100Tokenizer", language_last=False)
    if kind == "M2M100Tokenizer":
        ids = checkpoint.json("vocab.json")
        codes = {"m2m100": _M2M100, "wmt21": _WMT21}[settings.get("language_codes", "m2m100")]
        languages = [f"__{code}__" for code in codes.split()]
        tokens = {i: token for token, i in ids.items()} | dict(enumerate(languages, len(ids)))
        pieces = read_pieces(checkpoint, _FILE, lambda _: tokens)
        return _tokenizer(checkpoint, pieces, "en", form="__{}__")
    if kind != "NllbTokenizer" or settings.get("legacy_behaviour"):
        raise _unsupported(checkpoint, kind, language_last=kind == "NllbTokenizer")
    return _tokenizer(checkpoint, _pieces(checkpoint, _NLLB.split()), "eng_Latn")


def _mbart(checkpoint: Checkpoint) -> Tokenizer:
    if (kind := checkpoint.tokenizer_class("MBartTokenizer")) != "MBart50Tokenizer":
        raise _unsupported(checkpoint, kind, language_last=kind == "MBartTokenizer")
    return _tokenizer(checkpoint, _pieces(checkpoint, _MBART_50.split()), "en_XX")


def _unsupported(checkpoint: Checkpoint, kind: str, language_last: bool) -> InputError:
    cause = "puts the language after the text" if language_last else "cannot be read"
    return InputError(
        f"{checkpoint.name}'s tokenizer, {kind}, {cause}. Choose a model with the tokenizer of "
        "M2M100, NLLB or mBART-50, which put the language first."
    )


def _pieces(checkpoint: Checkpoint, languages: Sequence[str]) -> Pieces:
    return read_pieces(
        checkpoint, _FILE, lambda own: dict(enumerate([*_SPECIAL, *own[3:], *languages, "<mask>"]))
    )


def _tokenizer(checkpoint: Checkpoint, pieces: Pieces, english: str, form: str = "{}") -> Tokenizer:
    """`form` makes a language's token from its code in the tokenizer's settings."""
    languages = {token: i for i, token in pieces.tokens.items() if FORCED_TOKEN.fullmatch(token)}
    ids = checkpoint.config.get("pad_token_id", _PAD_ID), checkpoint.end_id(_EOS_ID)
    start = checkpoint.start_id(_EOS_ID)
    if ids != (_PAD_ID, _EOS_ID) or start in languages.values():
        raise InputError(
            f"{checkpoint.name} pads with id {ids[0]}, ends with {ids[1]} and starts with {start}. "
            f"Only the usual {_PAD_ID}, {_EOS_ID} and a start that is no language can be read."
        )
    vocabulary = vocabulary_of(checkpoint, pieces, [*_SPECIAL[:3], "<mask>", *languages])

    def side(setting: str) -> Side:
        code = checkpoint.tokenizer_config.get(setting) or english
        if form.format(code) not in languages:
            notify(f"{checkpoint.name} has no language {code}, its {setting}. That is passed over.")
            code = english
        return Side(vocabulary, prefix_ids=(languages[form.format(code)],), suffix_ids=(_EOS_ID,))

    sides = Sides(side("src_lang"), side("tgt_lang"))
    return Tokenizer(sides, _PAD_ID, _BOS_ID if start == _EOS_ID else start, _EOS_ID)


M2M100 = Family(
    _m2m100_or_nllb,
    partial(
        bart.make_model,
        defaults={"activation_function": "relu", "scale_embedding": True},
        positions="sinusoidal_fairseq",
        normalize_first=True,
    ),
    bart.links,
    1e-4,
    unused=r".*\.embed_positions\.weights",  # a stored copy of the sinusoids
    task=Task.TRANSLATE,
)
MBART = Family(
    _mbart,
    partial(bart.make_model, positions="learned", normalize_first=True, normalize_inputs=True),
    bart.links,
    3e-5,
    task=Task.TRANSLATE,
)
