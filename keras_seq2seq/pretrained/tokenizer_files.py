"""What a checkpoint's files say of its tokens, in any of the layouts that Transformers has had.

The tokenizer.json of Hugging Face's tokenizers is read as the SentencePiece model it stands for.
"""

import base64
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from keras_seq2seq.errors import InputError, first_few, notify
from keras_seq2seq.pretrained.checkpoint import Checkpoint
from keras_seq2seq.text import piece_models
from keras_seq2seq.text.subwords import SubwordVocabulary

Description = dict[str, Any]  # a tokenizer.json, or a part of one

_RUN_OF_SPACES = " {2,}"
_SPACE_PATTERNS = {_RUN_OF_SPACES, " ", r"\A +| +\z", r"\A▁", r"\n"}
_FOLLOWED = {"Precompiled", "NFKC", "Nmt", "Strip", "Prepend", "Metaspace", "WhitespaceSplit"}


class Pieces(NamedTuple):
    model: bytes  # SentencePiece's, which cuts the text
    tokens: dict[int, str]  # by the network's ids
    added: list[str]  # those of them that Transformers looks for before it cuts


def added_tokens(checkpoint: Checkpoint, described: Description) -> dict[int, str]:
    """`described` is its tokenizer.json, or empty."""
    if described:
        return {each["id"]: each["content"] for each in described.get("added_tokens", [])}
    if listed := checkpoint.tokenizer_config.get("added_tokens_decoder"):
        return {int(i): each["content"] for i, each in listed.items()}
    return {i: token for token, i in checkpoint.json("added_tokens.json", optional=True).items()}


def read_pieces(
    checkpoint: Checkpoint, file: str, numbering: Callable[[list[str]], Mapping[int, str]]
) -> Pieces:
    """Reads the SentencePiece `file`, unless a tokenizer.json stands alone or has other tokens.

    `numbering` gives the family's tokens, from the pieces in that file.
    """
    described = checkpoint.json("tokenizer.json", optional=True)
    added = added_tokens(checkpoint, described)
    names = set(added.values())

    def with_added(tokens: Mapping[int, str]) -> dict[int, str]:
        return {i: token for i, token in tokens.items() if token not in names} | added

    listed = with_added(_numbered_tokens(described)) if described else {}
    if not described or checkpoint.find(file):
        model = sentencepiece_model(checkpoint, file)
        tokens = with_added(numbering(piece_models.own_tokens(model)))
        if listed.items() <= tokens.items():
            return Pieces(model, listed or tokens, list(added.values()))
    return Pieces(_piece_model(checkpoint.name, described), listed, list(added.values()))


def sentencepiece_model(checkpoint: Checkpoint, file: str) -> bytes:
    path = checkpoint.path(file)
    if not piece_models.is_model(model := path.read_bytes()):
        raise InputError(f"{path} is damaged, or is not a SentencePiece model. Get it again.")
    return model


def vocabulary_of(
    checkpoint: Checkpoint, pieces: Pieces, control: Iterable[str], whole: Iterable[str] = ()
) -> SubwordVocabulary:
    """Added tokens that the model lacks are `whole` too; `piece_models.renumbered` has the rest."""
    tokens, spare = filled(pieces.tokens, checkpoint.config["vocab_size"])
    if twice := [token for token, count in Counter(tokens).items() if count > 1]:
        raise InputError(f"{checkpoint.name}'s tokenizer has two ids for {first_few(twice, 3)}.")
    hidden, own = {*control, *spare}, set(piece_models.own_tokens(pieces.model))
    new = (token for token in pieces.added if token not in own and len(token) > 1)
    wanted = [token for token in dict.fromkeys([*whole, *new]) if token not in hidden]
    plain = [token for token in wanted if "▁" + token in own]  # no two pieces may be spelt alike
    notify_plain_text(checkpoint, plain)
    return piece_models.renumbered(pieces.model, tokens, hidden, set(wanted) - set(plain))


def notify_plain_text(checkpoint: Checkpoint, added: list[str]) -> None:
    if added:
        notify(f"{checkpoint.name}'s added tokens, such as {added[0]}, are read as ordinary text.")


def filled(tokens: Mapping[int, str], size: int) -> tuple[list[str], list[str]]:
    """A token for each row of the embedding, and those of them that only fill a gap."""
    spare = {i: f"<unused {i}>" for i in range(size) if i not in tokens}
    return [spare.get(i) or tokens[i] for i in range(size)], list(spare.values())


def _numbered_tokens(described: Description) -> dict[int, str]:
    """Without those that were only added."""
    vocabulary = described["model"]["vocab"]
    if isinstance(vocabulary, dict):
        return {i: token for token, i in vocabulary.items()}
    return {i: token for i, (token, _) in enumerate(vocabulary)}


def byte_pair_files(
    checkpoint: Checkpoint, described: Description
) -> tuple[dict[str, int], list[list[str]]]:
    """The ids and the merges of a byte-level BPE. `described` is its tokenizer.json, or empty."""
    if described:
        return described["model"]["vocab"], merge_pairs(described["model"]["merges"])
    lines = checkpoint.path("merges.txt").read_text(encoding="utf-8").split("\n")
    merges = [line for line in lines if line and not line.startswith("#version")]
    return checkpoint.json("vocab.json"), merge_pairs(merges)


def merge_pairs(lines: list[Any]) -> list[list[str]]:
    """Older files have a space between the two halves."""
    return [each.split(" ") if isinstance(each, str) else each for each in lines]


def _piece_model(name: str, described: Description) -> bytes:
    """`name` is the checkpoint's, for messages."""
    model = described["model"]
    steps = [*_steps(described.get("normalizer")), *_steps(described.get("pre_tokenizer"))]
    kind = model.get("type", "BPE" if "merges" in model else "Unigram")
    if kind == "BPE" and any(step["type"] == "ByteLevel" for step in steps):
        kind = "byte-level BPE"
    elif model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
        kind += " with marked word parts"
    if kind not in ("Unigram", "BPE"):
        raise InputError(
            f"{name}'s tokenizer.json is of type {kind}. With this family of models, only "
            "SentencePiece's Unigram and BPE can be read."
        )
    others = [x["type"] for x in steps if _pattern(x) not in _SPACE_PATTERNS]
    if others := [each for each in others if each not in _FOLLOWED]:
        notify(
            f"The tokenizer cannot follow these steps of {name}'s tokenizer.json: "
            f"{', '.join(others)}. Its ids may differ from those of Transformers."
        )

    tokens = _numbered_tokens(described)
    if kind == "BPE":
        scores = piece_models.merge_scores(tokens.values(), merge_pairs(model["merges"]))
        unknown = model.get("unk_token")
    else:
        scores, unknown = dict(model["vocab"]), tokens.get(model.get("unk_id"))
    # Transformers writes T5's id for the unknown token even where that is another, as in MADLAD.
    unknown = "<unk>" if "<unk>" in tokens.values() else unknown
    if unknown is None:
        raise InputError(f"{name}'s tokenizer.json has no unknown token, and one is needed.")
    return piece_models.assembled(scores, unknown, _normalizer(steps), bpe=kind == "BPE")


def _steps(step: Description | None) -> Iterator[Description]:
    if step and step["type"] == "Sequence":
        for inner in step.get("normalizers") or step.get("pretokenizers") or []:
            yield from _steps(inner)
    elif step:
        yield step


def _pattern(step: Description) -> str | None:
    """What a `Replace` step looks for."""
    return next(iter(step["pattern"].values())) if step["type"] == "Replace" else None


def _normalizer(steps: list[Description]) -> piece_models.Normalizer:
    by_type, patterns = {step["type"]: step for step in steps}, set(map(_pattern, steps))
    if compiled := by_type.get("Precompiled", {}).get("precompiled_charsmap"):
        table = base64.b64decode(compiled)
    elif "NFKC" in by_type:
        table = piece_models.named_table("nmt_nfkc" if "Nmt" in by_type else "nfkc")
    elif "WhitespaceSplit" in by_type:
        table = piece_models.blanking_table(filter(str.isspace, map(chr, range(sys.maxunicode))))
    else:
        table = piece_models.blanking_table("\n") if r"\n" in patterns else b""
    metaspace = by_type.get("Metaspace", {"add_prefix_space": False})
    adds = metaspace.get("add_prefix_space", True) and metaspace.get("prepend_scheme") != "never"
    return piece_models.Normalizer(
        table,
        adds_space=adds or "Prepend" in by_type,
        squeezes="WhitespaceSplit" in by_type or _RUN_OF_SPACES in patterns,
    )
