"""The PPNW paper's own figures, and ours set beside them."""

from pathlib import Path

import pandas as pd

from ppnw_lib.experiments.tables.results import LABELS, PAPER_METRICS


def published(number: int | None = None) -> pd.DataFrame:
    """The figures of Lo and Ishigaki's Tables 3, 4, 5 and 7, or of one of them."""
    figures = pd.read_csv(Path(__file__).with_name("published_results.csv"))
    return figures if number is None else figures[figures["table"] == number].reset_index(drop=True)


def beside_paper(ours: pd.DataFrame, number: int) -> pd.DataFrame:
    """Our rows in the layout of ``published``, then our other columns, then the paper's as ``paper_hr``, ..."""
    paper = published(number)
    if number == 4:
        # Its "HR" is very probably recall, so that takes the name, and the share of users with a hit is kept.
        ours = ours.drop(columns=ours.filter(like="sacrifice").columns)
        hits = ours.filter(regex="^hr($|_)").columns
        ours = ours.rename(columns={name: name.replace("hr", "any_hit") for name in hits})
        ours = ours.assign(**{name: ours[name.replace("hr", "recall")] for name in hits})
    theirs = paper.set_index(LABELS)[PAPER_METRICS].add_prefix("paper_")
    table = ours.assign(table=number).join(theirs, on=LABELS)
    return table[[*paper.columns, *table.columns.drop(paper.columns)]]
