"""Cutting a text into sentences and joining their outputs.

The rules are replacements, applied in order. They use only what Python, RE2 (TensorFlow) and
JavaScript read alike: no look-around, and no classes such as \\s or \\w.
"""

import re
from collections.abc import Iterable, Sequence

Rules = Sequence[tuple[str, str]]

# Unicode sets noncharacters aside for use inside a program.
BREAK, _NO_BREAK = "\ufdd2", "\ufdd3"

_SPACE = " \t\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000"
_NEWLINE = "\n\r\v\f\u0085\u2028\u2029"
WHITE = f"[{_SPACE}{_NEWLINE}]"
_CLOSERS = "[\"'’”»«“)\\]]*"
_WIDE_END = "[。！？][。！？’”」』）》]*"
_LOWER = "a-zß-ÿά-ώа-џ"
_ABBREVIATIONS = (
    "Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|Sra|Mme|Gen|Gov|Sen|Rep|Rev|Lt|Col|Sgt|Capt|Inc|Ltd|Co|Corp|"
    "Nr|Fig|vs|approx|bzw|ca|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sep|Sept|Oct|Nov|Dec"
)

SPLIT_RULES: Rules = (
    (f"[{BREAK}{_NO_BREAK}]", ""),
    # The dot of an abbreviation, an initial or an ordinal ends nothing.
    (f"((?:^|{WHITE}|\\()(?:(?:{_ABBREVIATIONS}|[A-Za-zА-Я]|[0-9][0-9]?)\\.)+)", f"\\1{_NO_BREAK}"),
    (f"([.!?…؟।]{_CLOSERS}[{_SPACE}]+)([^{_LOWER}{_SPACE}{_NEWLINE}])", f"\\1{BREAK}\\2"),
    (f"({_WIDE_END}{WHITE}*)", f"\\1{BREAK}"),
    (f"([{_NEWLINE}]{WHITE}*){BREAK}?", f"\\1{BREAK}"),
    (f"{_NO_BREAK}|{BREAK}$", ""),
)
# Each part ends with the white space that followed it.
SENTENCE_RULES: Rules = (
    (f"^{WHITE}+", ""),
    (f"(^|[^{_SPACE}{_NEWLINE}]){WHITE}+$", "\\1"),  # the first group keeps this linear in time
)
GAP_RULES: Rules = ((f"^[^{_NEWLINE}]+", ""),)
# They apply to each output, followed by BREAK and its gap.
JOIN_RULES: Rules = (
    (f"{BREAK}([{_NEWLINE}]|$)", "\\1"),
    (f"({_WIDE_END}){BREAK}", "\\1"),
    (BREAK, " "),
)
ALL_RULES = {"split": SPLIT_RULES, "sentence": SENTENCE_RULES, "gap": GAP_RULES, "join": JOIN_RULES}


def apply_rules(rules: Rules, text: str) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text)
    return text


def is_blank(text: str) -> bool:
    return re.fullmatch(f"{WHITE}*", text) is not None


def split(text: str) -> list[tuple[str, str]]:
    """Returns each sentence with the line breaks and indentation after it."""
    parts = apply_rules(SPLIT_RULES, "" if is_blank(text) else text).split(BREAK)
    return [(apply_rules(SENTENCE_RULES, part), apply_rules(GAP_RULES, part)) for part in parts]


def join(outputs: Iterable[str], gaps: Iterable[str]) -> str:
    parts = (output + BREAK + gap for output, gap in zip(outputs, gaps, strict=True))
    return apply_rules(JOIN_RULES, "".join(parts))


def are_single_sentences(texts: Sequence[str], or_less: bool = False) -> bool:
    """Nearly none has a second sentence, and many end like one, as words and dates do not."""
    several = sum(len(split(text.strip())) > 1 for text in texts)
    ending = re.compile(f"[.!?…؟।。！？][^{_LOWER}0-9]{{0,2}}$")
    ended = sum(ending.search(text.strip()[-3:]) is not None for text in texts)
    return several <= 0.05 * len(texts) and (or_less or ended >= 0.3 * len(texts))
