"""Telling writing systems apart."""

import unicodedata


def is_chinese(character: str) -> bool:
    return unicodedata.name(character, "").startswith(("CJK UNIFIED", "CJK COMPATIBILITY IDEO"))
