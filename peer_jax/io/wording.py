"""How users' text and counts appear in messages."""

import unicodedata
from collections.abc import Iterable


def fold(text: str) -> str:
    """What is left of a name when case, surrounding spaces and Unicode form are set aside."""
    return unicodedata.normalize("NFC", text).strip().lower()


def quoted(text: str, width: int = 60) -> str:
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def listed(names: Iterable[str], most: int = 8) -> str:
    names = list(names)
    shown = ", ".join(quoted(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
