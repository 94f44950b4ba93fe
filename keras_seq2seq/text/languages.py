"""The language tokens of a multilingual tokenizer, and the codes by which users ask for them.

A model is told its target language in one of two ways. Marian, MADLAD and models trained here read
a tag at the start of the source. M2M100, NLLB and mBART-50 are forced to start the output with a
token, and their sources start with that of the source language. A side's `prefix_ids` hold the
defaults, so a tokenizer stores nothing more.
"""

import difflib
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache

from keras_seq2seq.errors import InputError, first_few
from keras_seq2seq.languages import CODES_BY_NAME, MODIFIERS, regional_scripts, subtags
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of, with_sides
from keras_seq2seq.text.vocabulary import LANGUAGE_TAG

_TAG_TOKEN = re.compile(f"▁?({LANGUAGE_TAG})")
FORCED_TOKEN = re.compile("(__[a-z]{2,3}__|[a-z]{3}_[A-Z][a-z]{3}|[a-z]{2}_[A-Z]{2})")
_WRAPPED = re.compile(">>(.+)<<|<2(.+)>|__(.+)__")
_REGION = re.compile(r"(?<=_)([^_]{2}|\d[^_]{2})$")
# Further codes for a language, or for that of which it is the main variety.
_ALSO = {"fil": "tl tgl", "he": "iw", "id": "in", "jv": "jw", "nb": "no nor", "yi": "ji"}
_ALSO |= {"fuv": "ff", "pbt": "ps", "quy": "qu", "twi": "tw"}


class Languages:
    """False if the tokenizer has no language token.

    Attributes:
        forced: Whether the target language starts the output, and not the source.
        tokens: Each language's token, by its code.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._sides = tokenizer, sides_of(tokenizer)
        lead = self._sides.target.prefix_ids
        first = self._sides.target.vocabulary.token(lead[0]) if lead else ""
        self.forced = bool(FORCED_TOKEN.fullmatch(first))
        pattern, vocabulary = (
            FORCED_TOKEN if self.forced else _TAG_TOKEN,
            self._sides.source.vocabulary,
        )
        found = {
            match[1]: i
            for i in range(len(vocabulary))
            if (match := pattern.fullmatch(vocabulary.token(i)))
        }
        self.tokens = {_code(token): token for token in found}
        self._ids = {_code(token): i for token, i in found.items()}

    @staticmethod
    @lru_cache(8)
    def of(tokenizer: Tokenizer) -> "Languages":
        return Languages(tokenizer)

    def __bool__(self) -> bool:
        return bool(self.tokens)

    @property
    def codes(self) -> list[str]:
        return sorted(self.tokens)

    @cached_property
    def ids(self) -> list[int]:
        return list(self._ids.values())

    @property
    def source(self) -> str | None:
        """The default source language, if the model is told of it."""
        return self._named_in(self._sides.source.prefix_ids) if self.forced else None

    @cached_property
    def target(self) -> str | None:
        """The default target language, if there is one."""
        return self._named_in(
            (self._sides.target if self.forced else self._sides.source).prefix_ids
        )

    @cached_property
    def before_tag(self) -> tuple[int, ...]:
        """What a text that is only a tag has before it: in some vocabularies, a space."""
        if self.forced or not self:
            return ()
        *before, last = self._sides.source.encode_bare(self.tokens[self.codes[0]])
        return tuple(before) if last in self.ids else ()

    @cached_property
    def ids_by_name(self) -> dict[str, int]:
        """The table of `codes_by_name` for an exported file, with -1 for no code."""
        return {name: self._ids.get(code, -1) for name, code in self._codes_by_name.items()}

    def resolve(self, name: str) -> str:
        """The model's own code for "de", "deu", "de-AT", "deu_Latn", ">>de<<" and the like."""
        if not self:
            raise InputError(
                f"This model has no language tokens, so it cannot be asked for {name!r:.40}. "
                "Leave the language out. A T5 model takes its task as a prefix."
            )
        if code := find_language(name, self._codes_by_name):
            return code
        wanted, names = re.split("[_@]", _normal(_code(name)))[0], self._codes_by_name
        close = difflib.get_close_matches(wanted[:40], names, len(names), cutoff=0)
        nearest = list(dict.fromkeys(names[each] for each in close if names[each]))
        raise InputError(f"This model has no language {name!r:.40}. It has {first_few(nearest)}.")

    def with_defaults(self, source: str | None, target: str | None) -> Tokenizer:
        """A copy of the tokenizer that frames every text for those of its codes."""
        sources, targets = self._sides.source.prefix_ids, self._sides.target.prefix_ids
        if self.forced and target:
            targets = (self._ids[target],)
        if tag := source if self.forced else target:
            if not self._named_in(sources):
                sources = (*self.before_tag, self._ids[tag], *sources)
            sources = tuple(self._ids[tag] if i in self.ids else i for i in sources)
        return with_sides(
            self._tokenizer,
            replace(self._sides.source, prefix_ids=sources),
            replace(self._sides.target, prefix_ids=targets),
        )

    def with_typed_tag(self, ids: list[int]) -> list[int]:
        """Lets a tag that starts a source's text take the place of the default one."""
        start = len(self._sides.source.prefix_ids)
        end = start + len(self.before_tag) + 1
        if self.forced or not self.target or end > len(ids) or ids[end - 1] not in self.ids:
            return ids
        return [ids[end - 1] if i in self.ids else i for i in ids[:start]] + ids[end:]

    def _named_in(self, ids: Iterable[int]) -> str | None:
        return next((code for code, i in self._ids.items() if i in ids), None)

    @cached_property
    def _codes_by_name(self) -> dict[str, str]:
        names = codes_by_name(self.codes)
        return names | {_normal(token): names[_normal(x)] for x, token in self.tokens.items()}


def lacks_language(tokenizer: Tokenizer | None) -> bool:
    """Whether it has several target languages, and none by default."""
    languages = tokenizer and Languages.of(tokenizer)
    return bool(languages and len(languages.ids) > 1 and not languages.target)


def codes_by_name(codes: Iterable[str]) -> dict[str, str]:
    """The code that each name means. Names are in lower case, with "_" for "-".

    "zh_" stands for any region that is not listed. One with another script, as "zh_hk", is
    listed, with "" if there is no code for it.
    """
    ranked = sorted((rank, code, _normal(name)) for code in codes for name, rank in _names(code))
    names = {name: code for _, code, name in reversed(ranked)}
    for spelling in [name[:-1] for name in names if re.fullmatch("[a-z]+_", name)]:
        for region, script in regional_scripts(subtags(spelling).language).items():
            code = names.get(_normal(f"{spelling}_{script}"), "")
            names.setdefault(_normal(f"{spelling}_{region}"), code)
    return names


def find_language(name: str, codes: dict[str, str]) -> str:
    """Looks in the result of `codes_by_name` as a graph does, and then for the standard tag."""

    def find(name: str) -> str:
        return codes.get(name, codes.get(_REGION.sub("", name), ""))

    return find(_normal(_code(name.strip()))) or find(_normal("_".join(subtags(name))))


def _names(code: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each with a rank, which is the lower the better the code fits the name."""
    import langcodes

    is_language = code[0].islower()  # MADLAD has <2RU> and <2Thai> beside <2ru> and <2th>
    yield code, (0 if is_language else 3, not code.islower())
    first, (language, script, region) = re.split("[_-]", code)[0], subtags(code)
    if not language:
        return
    standard = {language, langcodes.Language.get(language).to_alpha3()}
    is_usual = script == subtags(language).script
    # OPUS-MT learnt >>cmn<< from the few texts whose script was unclear, and >>mol<< is retired.
    fit = (not is_usual, bool(region), script not in code, first not in standard, len(code))
    rank = (1 if is_language else 4, *fit, not code.islower())
    endings = ["", f"_{script}", f"_{script}_", *["_"] * is_usual]
    endings += [f"_{region}", f"_{script}_{region}"] * bool(region)
    endings += [f"@{name}" for name, each in MODIFIERS.items() if each == script and not is_usual]
    for spelling in (*standard, first):
        yield from ((spelling + ending, rank) for ending in endings)
    for spelling in (_ALSO.get(first) or _ALSO.get(language, "")).split():
        yield from ((spelling + ending, (rank[0] + 1, *rank[1:])) for ending in endings)
    known = CODES_BY_NAME.get(first) or CODES_BY_NAME.get(language)
    yield from ((name, rank) for name, each in CODES_BY_NAME.items() if each == known)


def _code(token: str) -> str:
    wrapped = _WRAPPED.fullmatch(token)
    return wrapped[wrapped.lastindex or 0] if wrapped else token


def _normal(name: str) -> str:
    return name.lower().replace("-", "_")
