"""The noise matrix as shapes for the page to draw, readable from 2 classes to thousands."""

from typing import NamedTuple

import numpy as np

from peer_jax.report.findings import Findings

MAX_CLASSES = 100
_SIDE = 900  # Pixels.
_FAINT = 0.005  # Smaller entries are left white.


class Cell(NamedTuple):
    row: int
    column: int
    true: int
    given: int
    share: float
    strength: float  # Of its colour, from 0 to 1.


class HeatMap(NamedTuple):
    classes: list[int]
    cells: list[Cell]
    step: float  # A cell's side.
    font: float
    margin: float  # Room for class names.
    darkest: float  # The share of mistakes that gets the full colour.


def heat_map(findings: Findings) -> HeatMap:
    """Lays out every class, or the `MAX_CLASSES` that are involved in the most mistakes."""
    wrong = findings.wrong_rows()
    shown = np.sort(np.argsort(-wrong.sum(0) - wrong.sum(1), kind="stable")[:MAX_CLASSES])
    shares = findings.audit.transition[np.ix_(shown, shown)]
    correct = np.eye(len(shown), dtype=bool)
    # Mistakes get their own scale: on the diagonal's, most would be too pale to see.
    darkest = max(0.1, float(shares[~correct].max()))
    strengths = np.where(correct, shares, shares / darkest)
    cells = [
        Cell(row, column, shown[row], shown[column], shares[row, column], strengths[row, column])
        for row, column in np.argwhere(shares >= _FAINT)
    ]
    step = min(_SIDE / len(shown), max(52, 220 / len(shown)))
    font = min(13, step)
    longest = min(20, max(len(findings.classes[at]) for at in shown))
    return HeatMap(shown.tolist(), cells, step, font, 30 + 0.62 * font * longest, darkest)
