"""Results as Markdown tables."""

import statistics
from collections.abc import Iterable, Sequence

NOT_MEASURED = "not measured"


def mean_and_deviation(values: Sequence[float], *, best: bool = False) -> str:
    """The mean and the sample standard deviation, and with `best` also the largest value.

    >>> mean_and_deviation([87.0, 88.0, 92.0], best=True)
    '89.00 ± 2.65 (best 92.00)'
    >>> mean_and_deviation([87.0]), mean_and_deviation([])
    ('87.00', 'not measured')
    """
    if len(values) < 2:
        return f"{values[0]:.2f}" if values else NOT_MEASURED
    summary = f"{statistics.fmean(values):.2f} ± {statistics.stdev(values):.2f}"
    return f"{summary} (best {max(values):.2f})" if best else summary


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table whose columns also line up in a terminal.

    >>> print(markdown_table(["Method", "Accuracy"], [["peer", 88.1], ["forward", 57.4]]))
    | Method  | Accuracy |
    |---------|----------|
    | peer    | 88.1     |
    | forward | 57.4     |
    """
    cells = [[str(cell).replace("|", "\\|") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells]
    lines.insert(1, "|" + "|".join("-" * (width + 2) for width in widths) + "|")
    return "\n".join(lines)
