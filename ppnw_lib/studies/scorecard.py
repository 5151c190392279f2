"""Verdicts on a paper's claims, computed from our results."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Claim:
    """A claim, with one check for each case that it covers.

    >>> Claim("4.5", "PPNW raises L_Tail", [True, False], "up in one of two rows").verdict
    'partly holds'
    """

    section: str
    claim: str
    checks: list[bool]
    evidence: str

    @property
    def verdict(self) -> str:
        if len(self.checks) == 0:
            return "not tested"
        return "holds" if all(self.checks) else "partly holds" if any(self.checks) else "does not hold"


def span(values: Iterable[float], form: str = "{:+.1f}%") -> str:
    """The least and greatest of some figures, for a claim's evidence.

    >>> span([3.0, float("nan"), -1.25])
    '-1.2% to +3.0%'
    """
    known = pd.Series(values, dtype=float).dropna()
    ends = [form.format(end) for end in (known.min(), known.max())]
    return " to ".join(dict.fromkeys(ends)) if len(known) else "none"


def scorecard(claims: Iterable[Claim]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "section": claim.section,
            "claim": claim.claim,
            "verdict": claim.verdict,
            "cases that hold": f"{sum(claim.checks)} of {len(claim.checks)}",
            "evidence": claim.evidence,
        }
        for claim in claims
    )
