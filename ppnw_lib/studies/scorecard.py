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
