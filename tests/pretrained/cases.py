"""What Transformers is asked for: one real checkpoint, and small random ones that it saves."""

PAIRS = [
    ("The house is small.", "Das Haus ist klein."),
    ("A black dog runs across the street, and the children laugh.", "Ein schwarzer Hund rennt."),
    ("Where is the station?", "Wo ist der Bahnhof? Die Kinder lachen über die Straße."),
    ("We've got 1,250 books " + "and more books " * 50, "Wir haben " + "viele Bücher und " * 12),
]
TEXTS = [source for source, _ in PAIRS[:3]]
AWKWARD = ["It's  two   spaces\n\nand ½ a naïve café: 中文, 🐕!", "ｆｕｌｌ {x} 'll 3.14", "a\tb"]

_BART = dict(d_model=16, encoder_layers=1, decoder_layers=2, max_position_embeddings=700)
_BART |= {f"{half}_attention_heads": 2 for half in ("encoder", "decoder")}
_BART |= {"encoder_ffn_dim": 24, "decoder_ffn_dim": 8}
_T5 = dict(d_model=16, d_kv=6, d_ff=24, num_layers=2, num_decoder_layers=1, num_heads=2)


def _job(extra=(), awkward=AWKWARD, **job):
    generate = {"outputs": {"texts": TEXTS}}
    return {"tokenize": [*TEXTS, *awkward, *extra], "logits": PAIRS, "generate": generate, **job}


JOBS = {
    "t5-small": _job(
        extra=["The <extra_id_0> walks in <extra_id_1> park"],
        checkpoint="google-t5/t5-small",
        generate={
            "outputs": {
                "texts": ["translate English to German: " + text for text in TEXTS],
                "num_beams": 4,
                "max_new_tokens": 40,
            }
        },
    ),
    "gated-t5": _job(
        make={
            "family": "t5",
            "tokenizer": "google-t5/t5-small",
            "config": _T5 | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False},
            "generation": {"max_new_tokens": 8, "no_repeat_ngram_size": 2},
            "dtype": "bfloat16",
        }
    ),
    "bart": _job(
        make={
            "family": "bart",
            "tokenizer": "facebook/bart-base",
            "config": _BART,
            "generation": {
                **{"num_beams": 3, "early_stopping": True, "length_penalty": 2.0},
                **{"min_length": 6, "max_length": 30, "no_repeat_ngram_size": 2},
                **{"forced_bos_token_id": 0, "eagerness_to_end": 4},
            },
        }
    ),
    "marian": _job(
        extra=[">>deu<< The house", "Straße"],
        awkward=AWKWARD[2:],  # in a run of unknown characters, we spell those that have an id
        make={
            "family": "marian",
            "tokenizer": PAIRS,
            "config": _BART | {"activation_function": "swish", "scale_embedding": True},
            "generation": {
                **{"num_beams": 3, "min_length": 5, "max_length": 30, "no_repeat_ngram_size": 1},
                "eagerness_to_end": 2,
            },
        },
    ),
}


def _variant(case, config=None, generation=None, **more):
    make = JOBS[case]["make"] | more
    make["config"] = make["config"] | (config or {})
    make["generation"] = {"num_beams": 3, "early_stopping": "never", "max_new_tokens": 12}
    make["generation"] |= {"eagerness_to_end": 0} if case != "gated-t5" else {}
    make["generation"] |= generation or {}
    return {"make": make, "generate": {"outputs": {"texts": TEXTS}}}


# Settings that no checkpoint above has. Only their outputs are compared.
VARIANTS = {
    "start-0": _variant("gated-t5", {"pad_token_id": 32099, "decoder_start_token_id": 0}),
    "own-start": _variant("bart", generation={"decoder_start_token_id": 3}),
    "renormalized": _variant(
        "marian", {"forced_eos_token_id": None}, {"renormalize_logits": True}, pad_bias=7
    ),
}
