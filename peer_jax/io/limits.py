"""Sizes beyond which input is refused at once, rather than after memory has run out."""

LIMITS = {
    "rows": 10_000_000,
    "classes": 10_000,
    "rows × classes": 1_000_000_000,
    "rows × features": 2_000_000_000,
    "bytes of data": 16_000_000_000,
    "characters in a line": 32_000_000,
    "cells in a sheet": 100_000_000,
    "pixels in an image array": 1024 * 1024,
}


def check_limit(source: object, what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise ValueError(f"{source} exceeds the limit of {LIMITS[what]:,} {what}.")
