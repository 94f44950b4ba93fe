"""Languages: their names and tags, locales in paths, and plural rules.

The lists are short on purpose, since they decide whether a first row is a header and whether a
file's name is a locale. To langcodes, "to", "my", "app", "new" and "key" are all languages.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

_NAMES = (
    "af afr afrikaans,ar ara arabic,be bel belarusian,bg bul bulgarian,bn ben bengali,ca catalan,"
    "cs ces czech,cy cym welsh,da dan danish,de deu ger german deutsch,el ell greek,"
    "en eng english englisch anglais inglés,eo epo esperanto,es spa spanish español spanisch,"
    "et estonian,eu eus basque,fa fas persian,fi fin finnish,"
    "fr fra french français französisch,ga gle irish,he heb hebrew,hi hin hindi,hr hrv croatian,"
    "hu hun hungarian,ind indonesian,is isl icelandic,it ita italian italiano italienisch,"
    "ja jpn japanese 日本語,ko kor korean,lt lithuanian,lv lav latvian,ml malayalam,mr marathi,"
    "ms msa malay,nb no nob norwegian,ne nep nepali,nl nld dutch nederlands,pl pol polish polski,"
    "pt por portuguese português,ro ron romanian,ru rus russian русский,sk slk slovak,"
    "sl slv slovenian,sr srp serbian,sv swe swedish,sw swa swahili,ta tam tamil,te tel telugu,"
    "th tha thai,tl tgl tagalog,tr tur turkish,uk ukr ukrainian,ur urd urdu,vi vie vietnamese,"
    "zh zho cmn chinese 中文"
)
CODES_BY_NAME = {name: names.split()[0] for names in _NAMES.split(",") for name in names.split()}
_RARER = "ceb ckb dsb fil fo gu hsb hy iw jv ka kk kmr kn ky mk mn nds nso sq szl tg uz xh yue zu"
# In the name of any file but a catalogue, these are more likely a word or an abbreviation.
_AMBIGUOUS = """
    ace ach ak am an as ast az ba be bo br bs ce chr crh csb cv dz ff fur fy gd gl gn ha haw hi hr
    ht ia id ig is kab km kok ku kw lb lg li lo mai mg mhr mi ml ms nn no oc or pa pap ps qu quz rw
    sc sd si so ti tk tt tzm ug wa wo yi yo
"""
_LOCALES = {*CODES_BY_NAME.values(), *_RARER.split(), *_AMBIGUOUS.split()} - {"ind"}
_CATALOGUES = (".arb", ".json", ".po", ".pot", ".srt", ".vtt", ".xlf", ".xliff")
_LOCALE_FOLDERS = {"i18n", "l10n", "lang", "LC_MESSAGES", "locale", "locales", "_locales", "po"}
_NO_DIRECTIONS = ("de-be", "en-ca", "es-ar", "fr-be", "fr-ca", "nl-be")  # as fr-en is one

_MODELS_CODES = {"kor_Hang": "ko", "ns": "nso", "pob": "pt-BR", "tgl": "tl", "twi": "tw"}
# What stands for a subtag in gettext's sr@latin, and in a name such as "Serbian (Latin)".
MODIFIERS = {"latin": "Latn", "latn": "Latn", "cyrillic": "Cyrl", "devanagari": "Deva"}
_QUALIFIERS = MODIFIERS | {"iqtelif": "Latn", "simplified": "Hans", "traditional": "Hant"}
_QUALIFIERS |= {"brazil": "BR", "canada": "CA", "portugal": "PT", "valencia": "valencia"}

_NOUN = "[ _-](text|sentences?|translation)"
_DETAIL = re.compile(rf"(-\w{{2,4}}| ?\([^()]*\)|{_NOUN})*$")
# mBART has fr_XX and ar_AR for no region.
_NO_PART = re.compile(rf"^<2|_XX$|(?<=^ar)_AR$|(?i:\.utf-?8|{_NOUN}$)")
_LOCALE = re.compile(
    r"(?:^|[._-])(?=([a-z]{2,3}(?:[_-](?:[A-Za-z]{2}|[A-Za-z]{4}|\d{3}))*(?:@[A-Za-z]+)?)$)"
)
PLURAL_CATEGORIES = ("zero", "one", "two", "few", "many", "other")


class Subtags(NamedTuple):
    language: str = ""  # in one spelling: "he" for "iw", and "zh" for "cmn"
    script: str = ""  # the likeliest, if none is given
    region: str = ""  # only if it is given


def normal_tag(tag: str) -> str:
    return tag.strip().casefold().replace("_", "-")


def base_language(tag: str) -> str:
    return normal_tag(tag).partition("-")[0]


def named_language(name: str) -> str | None:
    """The code of a common language that a header's cell names, as "German" and "de-AT" do."""
    return CODES_BY_NAME.get(_DETAIL.sub("", normal_tag(name))) if len(name) < 40 else None


def matching_tags(wanted: str, tags: Iterable[str]) -> list[str]:
    """The exact tag if it is there; else "en-US" for "en", and "en" for "en-US"."""
    wanted = normal_tag(wanted)
    forms = {tag: normal_tag(tag) for tag in tags}
    return [tag for tag, form in forms.items() if form == wanted] or [
        tag
        for tag, form in forms.items()
        if form.startswith(f"{wanted}-") or wanted.startswith(f"{form}-")
    ]


def language_tag(name: str) -> str:
    """Gives "de" for "German", "deu_Latn" or ">>de<<", and "sr-Latn" for "sr@latin"; else "".

    A locale keeps its own code, as "tl" and "iw" do, since tools match it with a file's name.
    """
    code, *qualifiers = re.split(r"@| ?\(", _NO_PART.sub("", name.strip()).strip("<>_)"))
    code = _MODELS_CODES.get(code.removesuffix("_Latn"), code)
    if not _parsed(code):
        word, dash, rest = normal_tag(code).partition("-")
        code = CODES_BY_NAME.get(word, word) + dash + rest
    if not _parsed(code):
        return ""
    first, found = base_language(code), _parsed(code)
    is_locale = (len(first) == 2 or first in _LOCALES) and _parsed(first).language == found.language
    language = first if is_locale else found.language
    script, region = found.script, found.territory
    # A model's code names even the only script. But Chinese needs one, and "sh" implies it.
    is_usual = script == _parsed(language).maximize().script
    if is_usual and (language == "sh" or (len(first) == 3 and language != "zh")):
        script = None
    details = [script, region, *(found.variants or ())]
    details += (_QUALIFIERS.get(each.casefold()) for each in qualifiers)
    in_order = sorted(dict.fromkeys(filter(None, details)), key=lambda each: len(each) != 4)
    return "-".join(filter(None, [language, *in_order, found.private]))


def subtags(name: str) -> Subtags:
    """What a name or code means, however it is spelt. They are empty if it is no language."""
    found = _parsed(language_tag(name))
    if not (found and found.language.isalpha()):  # not a private one, such as x-pirate
        return Subtags()
    language = "nb" if found.language == "no" else found.language
    return Subtags(language, found.maximize().script or "", found.territory or "")


def _parsed(code: str) -> Any:
    """A `langcodes.Language`, or None."""
    import langcodes

    is_valid = len(code) < 40 and langcodes.tag_is_valid(code)  # it recurses on each subtag
    found = langcodes.Language.get(code) if is_valid else None
    return found.prefer_macrolanguage() if found and found.language else None


@lru_cache(1024)
def regional_scripts(language: str) -> dict[str, str]:
    """By region, where it is not the usual one: for "zh", "HK" gives "Hant"."""
    from langcodes.data_dicts import LIKELY_SUBTAGS

    found = (x.split("-") for key, x in LIKELY_SUBTAGS.items() if key == f"{language}-{x[-2:]}")
    return {region: script for _, script, region in found}


def same_language(one: str, other: str) -> bool:
    """Whatever their regions and scripts."""
    return len({subtags(each).language or base_language(each) for each in (one, other)}) == 1


def split_locale(path: Path, wanted: Collection[str] = ()) -> tuple[str, str]:
    """A path with * for its locale, and that: "de" in de.po, app_de.arb or de/LC_MESSAGES/app.po.

    The locale is "" unless it is one of `wanted`, or likelier there than a word.
    """
    for head, tag, tail in _locale_places(path):
        if matching_tags(tag, wanted) or _is_locale(tag, path):
            return f"{head}*{tail}", tag
    return str(path), ""


def output_locale(out: Path, source: Path) -> str:
    """That in the path of a translation. Beside en.txt, even my.txt has one."""
    places = [(x, Path(f"{head}*{tail}")) for head, x, tail in _locale_places(source)]
    patterns = {pattern for tag, pattern in places if _is_locale(tag, source)}
    for head, tag, tail in _locale_places(out):
        if out != source and Path(f"{head}*{tail}") in patterns and _is_locale(tag):
            return tag
    locale = split_locale(out)[1]
    return "" if locale == split_locale(source)[1] else locale  # both may lie in a folder named en


def _locale_places(path: Path) -> Iterator[tuple[str, str, str]]:
    """Cuts a path round each part that is shaped like a locale."""
    is_gettext = path.parent.name == "LC_MESSAGES"  # then its name is a program's, such as tr
    for found in () if is_gettext else _LOCALE.finditer(path.stem):
        language, *details = re.split("[_-]", found[1])
        is_direction = any(each in CODES_BY_NAME and each != language for each in details)
        if not is_direction or normal_tag(found[1]) in _NO_DIRECTIONS:
            yield f"{path.parent}/{path.stem[: found.end()]}", found[1], path.suffix
    folder = path.parent.parent if is_gettext else path.parent
    if (whole := _LOCALE.match(folder.name)) and whole[1] == folder.name:
        yield f"{folder.parent}/", folder.name, f"/{path.relative_to(folder)}"


def _is_locale(tag: str, path: Path | None = None) -> bool:
    """Without a path, a locale is expected there."""
    code = tag.partition("@")[0]
    language = base_language(code)
    if (len(language) > 2 and language not in _LOCALES) or not _parsed(code):
        return False
    if not path or path.suffix == ".arb" or _LOCALE_FOLDERS.intersection(path.parts[-3:-1]):
        return True
    if language in _LOCALES and (path.suffix in _CATALOGUES or language not in _AMBIGUOUS.split()):
        return True
    return code.endswith(_parsed(language).maximize().territory or "?")  # as my_MM does


def gettext_plural_rule(language: str) -> str | None:
    """A value for the Plural-Forms of a PO header."""
    from babel.messages.plurals import get_plural

    return str(get_plural(locale)) if (locale := _locale(language)) else None


def plural_categories(language: str) -> list[str]:
    """Those that CLDR gives the language, besides "other"."""
    tags = locale.plural_form.tags if (locale := _locale(language)) else ()
    return [each for each in PLURAL_CATEGORIES[:-1] if each in tags]


def one_serves_others(language: str) -> bool:
    """As in Russian, where the form for 1 is that for 21 too."""
    locale = _locale(language)
    return bool(locale) and any(locale.plural_form(count) == "one" for count in range(2, 200))


def _locale(language: str) -> Any:
    import babel

    base, _, region = subtags(language)
    for each in (f"{base}-{region}", base):
        with suppress(ValueError, babel.UnknownLocaleError):
            return babel.Locale.parse(each, sep="-")
    return None
