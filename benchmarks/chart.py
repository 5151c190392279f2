"""How many times faster we are than the fastest peer, on the large inputs."""

from pathlib import Path

from benchmarks.results import latest
from ppnw_lib.files import atomic_path
from ppnw_lib.plots.theme import BLUE, GREY, ORANGE, panels, plain_log


def draw_chart(shown: set[tuple[str, str]], path: Path) -> None:
    """``shown`` holds pairs of a feature and an input."""
    bars = []
    for (feature, data, work), measure in sorted(latest().items()):
        leads = [(measure.lead_over(value), peer) for peer, value in measure.peers.items() if value]
        if leads and (feature, data) in shown and measure.unit != "GB":
            bars.append((f"{work}, {data}", *min(leads)))
    if not bars:
        raise SystemExit("There is nothing to draw: no large input has been timed beside a peer.")
    labels, leads, peers = zip(*sorted(bars, key=lambda bar: bar[1]), strict=True)
    figure, (axes,) = panels(width=8, height=0.8 + 0.21 * len(bars))
    drawn = axes.barh(labels, [lead - 1 for lead in leads], left=1, color=[BLUE if x >= 1 else ORANGE for x in leads])
    for bar, lead, peer in zip(drawn, leads, peers, strict=True):
        text = f"{lead:,.0f}× {peer}" if lead >= 10 else f"{lead:#.2g}× {peer}"
        axes.annotate(
            text, (max(lead, 1), bar.get_center()[1]), (3, 0), textcoords="offset points", va="center", size=8
        )
    plain_log(axes.xaxis)
    axes.axvline(1, color=GREY, linewidth=0.8)
    axes.set(xlabel="Our speed over the fastest peer's (one thread, log scale)", ylim=(-0.7, len(bars) - 0.3))
    axes.set_xlim(min(*leads, 1) / 1.3, 4 * max(*leads, 1))
    with atomic_path(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:] or "png", dpi=130)
