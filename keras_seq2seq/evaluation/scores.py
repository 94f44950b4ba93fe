"""The scores that the metrics give: what to call each, and which way is better."""

from typing import NamedTuple


class Score(NamedTuple):
    label: str
    metric: str  # its name in `evaluate --metrics`
    sign: int = 1  # what makes more better


SCORES = {
    "bleu": Score("BLEU", "bleu"),
    "chrf": Score("chrF", "chrf"),
    "exact_match": Score("exact match", "exact_match"),
    "word_error_rate": Score("word error rate", "word_error_rate", -1),
    "token_error_rate": Score("token error rate", "token_error_rate", -1),
    "character_error_rate": Score("character error rate", "character_error_rate", -1),
    "wer": Score("WER", "wer", -1),
    "cer": Score("CER", "cer", -1),
    "rouge1": Score("ROUGE-1", "rouge"),
    "rouge2": Score("ROUGE-2", "rouge"),
    "rougeL": Score("ROUGE-L", "rouge"),
}
# A run logs them under these names.
VALIDATION_SCORES = {f"val_{name}": score for name, score in SCORES.items()}


def score_name(typed: str) -> str:
    """In any letter case, and with hyphens. ROUGE alone is ROUGE-L. An unknown name stays."""
    spellings = {name.lower().replace("_", ""): name for name in SCORES} | {"rouge": "rougeL"}
    return spellings.get(typed.lower().replace("_", "").replace("-", ""), typed)


def sentence_score_name(name: str) -> str:
    """The score that ranks single outputs in its place. On one, these are mostly 0 or 100."""
    return "chrf" if name in ("bleu", "exact_match", "word_error_rate") else name
