"""What a fit found, in the form that the summary, the CSV files and the page share."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from peer_jax.audit import Audit
from peer_jax.io.inputs import Inputs


class Confusion(NamedTuple):
    true: str
    given: str
    rows: int  # Estimated.
    share: float  # Of the true class.


class Verdicts(NamedTuple):
    """One entry an input row. A row without a label has `given` -1 and `score` NaN."""

    given: np.ndarray
    suggested: np.ndarray
    score: np.ndarray
    is_issue: np.ndarray
    confidence: np.ndarray

    @classmethod
    def of(
        cls, y: np.ndarray, audit: Audit, guesses: np.ndarray, confidence: np.ndarray
    ) -> "Verdicts":
        """Joins the audit of the labelled rows with the model's guesses for the others."""

        def joined(labelled: np.ndarray, others: Any) -> np.ndarray:
            values = np.empty(len(y), labelled.dtype)
            values[y >= 0], values[y < 0] = labelled, others
            return values

        return cls(
            y,
            joined(audit.suggested, guesses),
            joined(audit.score, np.nan),
            joined(audit.is_issue, False),
            joined(audit.confidence, confidence),
        )

    def ranking(self) -> np.ndarray:
        """Rows from most to least suspect, and then those without a label."""
        return np.argsort(-self.score, kind="stable")


class Findings(NamedTuple):
    source: str
    inputs: Inputs
    classes: Sequence[str]
    audit: Audit
    verdicts: Verdicts
    settings: Mapping[str, Any]
    history: Sequence[Mapping[str, Any]]
    test: Mapping[str, Any]  # `test_rows` and `test_accuracy`, if there were test rows.
    notes: Sequence[str]
    conflicts: Sequence[Sequence[Any]] = ()  # The rows of each set of copies whose labels differ.

    def wrong_rows(self) -> np.ndarray:
        """Estimated counts of wrong labels, by true class and given label."""
        counts = len(self.audit.given) * self.audit.class_prior[:, None] * self.audit.transition
        np.fill_diagonal(counts, 0)
        return counts

    def confusions(self, most: int) -> list[Confusion]:
        """The commonest mistakes, of those that are estimated to affect a row at least."""
        counts = self.wrong_rows()
        pairs = np.argwhere(counts >= 1 if self.audit.learnt else np.zeros_like(counts))
        pairs = pairs[np.argsort(-counts[tuple(pairs.T)], kind="stable")[:most]]
        names, shares = self.classes, self.audit.transition
        return [
            Confusion(names[i], names[j], round(counts[i, j]), float(shares[i, j]))
            for i, j in pairs
        ]

    def metrics(self) -> dict[str, Any]:
        audit = self.audit
        return {
            "rows": len(self.verdicts.given),
            "labelled_rows": len(audit.given),
            "classes": len(self.classes),
            "learnt": bool(audit.learnt),
            "noise_rate": float(audit.noise_rate) if audit.learnt else None,
            "noise_range": [float(end) for end in audit.noise_range],
            "flagged_rows": int(audit.is_issue.sum()),
            "held_out_agreement": float(audit.agreement),
            "commonest_label_share": float(np.bincount(audit.given).max() / len(audit.given)),
            **self.test,
            "class_prior": dict(zip(self.classes, audit.class_prior.tolist(), strict=True)),
            "conflicting_copies": list(self.conflicts),
            "settings": dict(self.settings),
            "notes": list(self.notes),
            "history": list(self.history),
        }
