"""Sets of rows that are never split between training and validation."""

import numpy as np
from scipy.sparse import coo_array, csgraph


def linked_groups(first: np.ndarray, second: np.ndarray, rows: int) -> np.ndarray:
    """A number for each row, shared by those that a chain of links joins."""
    links = coo_array((np.ones(len(first), bool), (first, second)), (rows, rows))
    return csgraph.connected_components(links, directed=False)[1]


def join_groups(*groupings: np.ndarray | None) -> np.ndarray:
    """Groups in which two rows are together if any grouping, or a chain of them, joins them.

    >>> join_groups(np.array([7, 7, 8, 9]), None, np.array([0, 1, 1, 2])).tolist()
    [0, 0, 0, 1]
    """
    given = [np.unique(own, True, True)[1:] for own in groupings if own is not None]
    rows, firsts = len(given[0][1]), np.concatenate([first[group] for first, group in given])
    return linked_groups(np.arange(len(firsts)) % rows, firsts, rows)
