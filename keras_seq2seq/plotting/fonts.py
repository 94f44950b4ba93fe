"""Finding installed fonts that can draw a picture's labels."""

from collections.abc import Iterable

from matplotlib import font_manager

from keras_seq2seq.errors import notify

_DEFAULT_FAMILY = "DejaVu Sans"  # comes with matplotlib


def families_for(labels: Iterable[str]) -> list[str]:
    """Returns font families to try in turn, and gives notice of characters that none has."""
    families = [_DEFAULT_FAMILY]
    missing = _not_in(font_manager.findfont(_DEFAULT_FAMILY), set("".join(labels)))
    # matplotlib's own list is a cache, which lacks fonts installed after it was made.
    paths = font_manager.findSystemFonts() if missing else []
    for path in sorted(paths, key=lambda path: ("regular" not in path.lower(), path)):
        try:
            still_missing = _not_in(path, missing)
            if still_missing != missing and "lastresort" not in path.lower():
                font_manager.fontManager.addfont(path)
                families.append(font_manager.get_font(path).family_name)
                missing = still_missing
        except (OSError, RuntimeError):  # a bitmap or damaged font
            continue
        if not missing:
            break
    if missing:
        notify(
            f"No installed font has {' '.join(sorted(missing)[:10])}, so boxes stand in. For "
            "Chinese, Japanese or Korean install a CJK font, such as Debian's fonts-noto-cjk."
        )
    return families


def _not_in(path: str, characters: set[str]) -> set[str]:
    font = font_manager.get_font(path)
    return {character for character in characters if not font.get_char_index(ord(character))}
