"""What a benchmark yields, and the file that collects it."""

import json
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).absolute().parents[1]
RESULTS = ROOT / "output" / "benchmarks.jsonl"


@dataclass(frozen=True)
class Measure:
    """Our figure for some work, and each peer's in the same unit. A peer that was not run has None."""

    work: str
    value: float
    unit: str = "s"
    peers: dict[str, float | None] = field(default_factory=dict)
    note: str = ""

    def lead_over(self, peer: float) -> float:
        """How many times faster, or smaller, ours is."""
        return self.value / peer if self.unit.endswith("/s") else peer / self.value

    def __str__(self) -> str:
        peers = [
            f"{name}: not run" if value is None else f"{name}: {_figure(value)} ({_figure(self.lead_over(value))}x)"
            for name, value in self.peers.items()
        ]
        remarks = "; ".join(filter(None, [*peers, self.note]))
        return f"{self.work:<50} {_figure(self.value):>9} {self.unit:<14} {remarks}".rstrip()


def record(feature: str, data: str, measure: Measure) -> None:
    RESULTS.parent.mkdir(exist_ok=True)
    with RESULTS.open("a") as file:
        print(json.dumps({"feature": feature, "data": data, "measure": vars(measure)}), file=file)


def latest() -> dict[tuple[str, str, str], Measure]:
    """The last figure recorded for each feature, input and work."""
    rows = map(json.loads, RESULTS.read_text().splitlines())
    return {(row["feature"], row["data"], row["measure"]["work"]): Measure(**row["measure"]) for row in rows}


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
