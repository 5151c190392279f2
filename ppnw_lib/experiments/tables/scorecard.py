"""Verdicts on a paper's claims, computed from our results."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

#: What one case shows. True and False count as 1 and 0, so ``np.minimum`` is "and", and ``max`` is "or".
HOLDS, UNCLEAR, FAILS = 1.0, 0.5, 0.0
VERDICTS = {
    "holds": "every case holds",
    "mostly holds": "at least three in four do",
    "mixed": "more than one in four do",
    "not shown": "fewer do, and more are unclear than fail",
    "mostly fails": "fewer do, and at least as many fail as are unclear",
    "fails": "every case fails",
    "untestable": "no case can be tested",
}


def above(limit: ArrayLike, low: ArrayLike, high: ArrayLike) -> np.ndarray:
    """Whether each interval lies above a limit. It is unclear if it contains the limit.

    >>> above(0, low=[1, -1, -2], high=[2, 1, -1]).tolist()
    [1.0, 0.5, 0.0]
    """
    return np.select([np.greater(low, limit), np.less(high, limit)], [HOLDS, FAILS], UNCLEAR)


@dataclass(frozen=True)
class Claim:
    """A claim, with one check for each case that it covers. A check of ``None`` is a case that cannot be tested.

    >>> claim = Claim("4.5", "PPNW raises L_Tail", [True, True, UNCLEAR, False], "", ["GMF", "CMN", "CMN", "NGCF"])
    >>> claim.verdict, claim.tally
    ('mixed', '2 of 4 hold, 1 unclear')
    >>> claim.where
    'Holds for GMF; in part for CMN (1 of 2); fails for NGCF'
    """

    section: str
    claim: str
    checks: Iterable[float | None]
    evidence: str
    #: A name for each check, such as its model or dataset. Checks with one name are counted together.
    cases: Iterable[str] = ()
    #: What decides a case.
    basis: str = "paired intervals"
    #: A method that the paper leaves open, if the verdict depends on how we read it.
    reading: str = ""

    @property
    def _outcomes(self) -> pd.Series:
        return pd.Series(list(self.checks), list(self.cases) or None, float)

    @property
    def verdict(self) -> str:
        """One of ``VERDICTS``."""
        tested = self._outcomes.dropna()
        holding, unclear, failing = ((tested == outcome).mean() for outcome in (HOLDS, UNCLEAR, FAILS))
        if tested.empty:
            return "untestable"
        if holding > 0.25:
            return "holds" if holding == 1 else "mostly holds" if holding >= 0.75 else "mixed"
        return "fails" if failing == 1 else "mostly fails" if failing >= unclear else "not shown"

    @property
    def tally(self) -> str:
        outcomes = self._outcomes
        others = {"unclear": (outcomes == UNCLEAR).sum(), "untestable": outcomes.isna().sum()}
        held = f"{(outcomes == HOLDS).sum()} of {outcomes.count()} hold"
        return ", ".join([held, *(f"{count} {name}" for name, count in others.items() if count)])

    @property
    def where(self) -> str:
        """The named cases in which a claim holds and those in which it does not, if they differ."""
        tested = self._outcomes.dropna()
        if tested.nunique() < 2 or not list(self.cases):
            return ""
        found: dict[str, list[str]] = {"holds": [], "in part": [], "unclear": [], "fails": []}
        for case, checks in tested.groupby(level=0, sort=False):
            holding = (checks == HOLDS).sum()
            if 0 < holding < len(checks):
                found["in part"].append(f"{case} ({holding} of {len(checks)})")
            else:
                found["holds" if holding else "fails" if checks.min() == FAILS else "unclear"].append(str(case))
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
            "cases": claim.tally,
            "judged by": claim.basis + (f", on our reading of {claim.reading}" if claim.reading else ""),
            "evidence": ". ".join(filter(None, [claim.where, claim.evidence])),
        }
        for claim in claims
    )
