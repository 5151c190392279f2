"""Verdicts on a paper's claims, computed from our results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Claim:
    """A claim, with one check for each case that it covers.

    >>> Claim("4.5", "PPNW raises L_Tail", [True, False], "up in one of two rows").verdict
    'partly holds'
    >>> Claim("4.5", "PPNW raises L_Tail", [True, True, False, False], "", ["GMF", "CMN", "CMN", "NGCF"]).where
    'Holds for GMF; in part for CMN (1 of 2); fails for NGCF'
    """

    section: str
    claim: str
    checks: list[bool]
    evidence: str
    #: A name for each check, such as its model or dataset. Checks with one name are counted together.
    cases: Sequence[str] = ()

    @property
    def verdict(self) -> str:
        if len(self.checks) == 0:
            return "not tested"
        return "holds" if all(self.checks) else "partly holds" if any(self.checks) else "does not hold"

    @property
    def where(self) -> str:
        """The named cases in which a claim that partly holds does, and does not."""
        if self.verdict != "partly holds" or len(self.cases) == 0:
            return ""
        found: dict[str, list[str]] = {"holds": [], "in part": [], "fails": []}
        for case, checks in pd.Series(self.checks, list(self.cases)).groupby(level=0, sort=False):
            outcome = "holds" if checks.all() else "in part" if checks.any() else "fails"
            found[outcome].append(f"{case} ({checks.sum()} of {len(checks)})" if outcome == "in part" else str(case))
        text = "; ".join(f"{outcome} for {', '.join(cases)}" for outcome, cases in found.items() if cases)
        return text[0].upper() + text[1:]


def span(values: Iterable[float], form: str = "{:+z.1f}%") -> str:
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
            "evidence": ". ".join(filter(None, [claim.where, claim.evidence])),
        }
        for claim in claims
    )
