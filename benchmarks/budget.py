"""The accuracy budget on the bundled sample, over ten test sets that share no row.

    python benchmarks/budget.py

The sample's latest rows are the same for every seed, so new seeds hardly make a new test. This goes back in time
instead: each round tests on each user's latest rows, and the next round does without them.
"""

import pandas as pd

import ppnw_lib as ppnw
from ppnw_lib.data.datasets import SAMPLE
from ppnw_lib.discovery.calibrated.validation import validation_split

ROUNDS = 10


def losses(split: ppnw.Split, objective: str, seed: int) -> dict[str, float]:
    """The expected and the measured loss of NDCG@10, in percent."""
    auto = ppnw.NovelRecommender(objective=objective, seed=seed, progress=False).fit(split.train)
    ndcg = ppnw.evaluate({"chosen": auto, "accurate": auto.most_accurate()}, split)["ndcg"]
    expected = auto.frontier_.loc[auto.frontier_["chosen"], "accuracy_loss"].item()
    return {"expected": 100 * expected, "test": 100 * (1 - ndcg["chosen"] / ndcg["accurate"])}


def main() -> None:
    data, rows = ppnw.load_dataset(SAMPLE), {}
    for turn in range(ROUNDS):
        split = validation_split(data, seed=turn)
        rows |= {(objective, turn): losses(split, objective, seed=turn) for objective in ("novelty", "long_tail")}
        data = split.train
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["objective", "round"])
    print(table.unstack("objective").round(1), end="\n\n")
    print(table.groupby("objective").agg(["mean", "sem"]).round(2))


if __name__ == "__main__":
    main()
