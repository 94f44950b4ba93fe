"""Languages: their names and tags, locales in paths, and plural rules.

The list is short on purpose, since it decides whether a first row is a header or a pair. To Babel
and langcodes "id", "to" and "my" are languages, and to langcodes "cat", "man" and "key" are too.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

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
_CODES = {name: names.split()[0] for names in _NAMES.split(",") for name in names.split()}
_DETAIL = re.compile(r"(-\w{2,4}| ?\([^()]*\)|[ -](text|sentences?|translation))*$")
_LOCALE = re.compile(r"(?:^|[._-])(?=([a-z]{2,3}(?:[_-](?:[A-Za-z]{2}|[A-Z][a-z]{3}|\d{3}))*)$)")
PLURAL_CATEGORIES = ("zero", "one", "two", "few", "many", "other")


def normal_tag(tag: str) -> str:
    return tag.strip().casefold().replace("_", "-")


def base_language(tag: str) -> str:
    return normal_tag(tag).partition("-")[0]


def named_language(name: str) -> str | None:
    """The code of a common language that a header's cell names, as "German" and "de-AT" do."""
    return _CODES.get(_DETAIL.sub("", normal_tag(name))) if len(name) < 40 else None


def matching_tags(wanted: str, tags: Iterable[str]) -> list[str]:
    """The exact tag if it is there; else "en-US" for "en", and "en" for "en-US"."""
    wanted = normal_tag(wanted)
    forms = {tag: normal_tag(tag) for tag in tags}
    return [tag for tag, form in forms.items() if form == wanted] or [
        tag
        for tag, form in forms.items()
        if form.startswith(f"{wanted}-") or wanted.startswith(f"{form}-")
    ]


def split_locale(path: Path, wanted: Collection[str] = ()) -> tuple[str, str]:
    """A path with * for its locale, and that: "de" in de.po, app_de.arb or de/LC_MESSAGES/app.po.

    The locale is "" unless it is one of `wanted` or has a common language's two-letter code.
    """
    for head, tag, tail in _locale_places(path):
        language, *details = re.split("[_-]", tag)
        if any(each in _CODES and each != language for each in details):
            continue  # a direction, as in fr-en.po
        if (len(language) == 2 and language in _CODES) or matching_tags(tag, wanted):
            return f"{head}*{tail}", tag
    return str(path), ""


def _locale_places(path: Path) -> Iterator[tuple[str, str, str]]:
    """Cuts a path round each part that is shaped like a locale."""
    for found in _LOCALE.finditer(path.stem):
        yield f"{path.parent}/{path.stem[: found.end()]}", found[1], path.suffix
    folder = path.parent.parent if path.parent.name == "LC_MESSAGES" else path.parent
    if (whole := _LOCALE.match(folder.name)) and whole[1] == folder.name:
        yield f"{folder.parent}/", folder.name, f"/{path.relative_to(folder)}"


def language_tag(name: str) -> str:
    """Gives "de" for "German", "deu_Latn" or ">>de<<", and "pt-BR" for "pt_BR"."""
    import langcodes

    code = name.strip("<>_ ").removeprefix("2").partition("@")[0]
    if code and langcodes.tag_is_valid(code):
        return langcodes.standardize_tag(code, macro=True)
    return named_language(name) or ""


def same_language(one: str, other: str) -> bool:
    """Whatever their regions and scripts."""
    bases = {base_language(language_tag(each) or each) for each in (one, other)}
    return len(bases) == 1 or bases == {"nb", "no"}


def gettext_plural_rule(language: str) -> str | None:
    """A value for the Plural-Forms of a PO header."""
    from babel.messages.plurals import get_plural

    return str(get_plural(locale)) if (locale := _locale(language)) else None


def plural_categories(language: str) -> list[str]:
    """Those that CLDR gives the language, besides "other"."""
    tags = locale.plural_form.tags if (locale := _locale(language)) else ()
    return [each for each in PLURAL_CATEGORIES[:-1] if each in tags]


def _locale(language: str) -> Any:
    import babel

    tag = language_tag(language)
    for each in (tag, base_language(tag)):
        with suppress(ValueError, babel.UnknownLocaleError):
            return babel.Locale.parse(each, sep="-")
    return None
