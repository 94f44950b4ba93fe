"""TMX translation memories. A unit holds any number of languages."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from xml.etree.ElementTree import Element

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats.markup import elements, inline_text, xml_text
from keras_seq2seq.corpus.reading import Reading, Row, Rows, TranslatedRows
from keras_seq2seq.errors import InputError, first_few
from keras_seq2seq.languages import base_language, matching_tags, normal_tag

_MOST_VARIANTS = 100


def rows(file: DataFile, reading: Reading) -> Rows:
    text = xml_text(file, reading)
    declared, tags = "", set[str]()
    for _, element, _ in elements(file.name, text.blocks(), {"header", "tuv"}, "tmx"):
        if element.tag == "tuv":
            tags.add(_language(element))
        else:
            declared = element.get("srclang", "")
    wanted = _languages(file.name, sorted(tags), declared, reading) if tags else []

    def read() -> Iterator[Row]:
        for line, unit, _ in elements(file.name, text.blocks(), {"tu"}):
            variants: dict[str, list[str]] = {}
            for variant in unit.iterfind("tuv"):
                variants.setdefault(_language(variant), []).append(inline_text(variant.find("seg")))
            sides = []
            for language, found in zip(wanted, _tags(tuple(wanted), tuple(variants)), strict=True):
                if len(found) > 1:
                    raise InputError(
                        f"{file.name}, line {line}: {language!r} could be {' or '.join(found)}. "
                        "Give the whole tag to --source or --target."
                    )
                sides.append(variants[found[0]] if found else [""])
            if sides and len(sides[0]) > _MOST_VARIANTS:  # each would go with every target
                yield line, f"more than {_MOST_VARIANTS} variants of the source"
            elif sides:
                targets = [target for side in sides[1:] for target in side]
                yield from ((line, [source, *targets]) for source in sides[0])

    return TranslatedRows(read, {(wanted[0], target) for target in wanted[1:]})


def _language(variant: Element) -> str:
    return normal_tag(variant.get("xml:lang") or variant.get("lang") or "")


@lru_cache(maxsize=256)
def _tags(wanted: tuple[str, ...], present: tuple[str, ...]) -> list[list[str]]:
    """The tags of a unit that may stand for each language. One side's tag is not the other's."""
    return [
        matching_tags(language, [tag for tag in present if tag == language or tag not in wanted])
        for language in wanted
    ]


def _languages(name: str, tags: Sequence[str], declared: str, reading: Reading) -> list[str]:
    listed = f"{name} holds the languages {first_few(tags, 200)}"
    for column in reading.columns:
        if not matching_tags(str(column), tags):
            raise InputError(f"{listed}, and not {column!r}. Pick with --source and --target.")
    targets = [normal_tag(str(target)) for target in reading.targets]
    source = None if reading.source is None else normal_tag(str(reading.source))
    source = source or (_only_other(tags, targets) if targets else None)
    if source is None and matching_tags(declared, tags):
        source = normal_tag(declared)
    if source and reading.sources_only:
        return [source]
    if source and not targets and (other := _only_other(tags, [source])):
        targets = [other]
    if not source or not targets or source in targets:
        flags = "one with --source" if reading.sources_only else "two with --source and --target"
        raise InputError(f"{listed}. Pick {flags}.")
    return [source, *targets]


def _only_other(tags: Collection[str], taken: Collection[str]) -> str | None:
    others = set(tags) - {tag for language in taken for tag in matching_tags(language, tags)}
    for choices in (others, {base_language(tag) for tag in others}):
        if len(choices) == 1:
            return choices.pop()
    return None
