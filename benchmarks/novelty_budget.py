"""CPU seconds and peak memory of ``NovelRecommender`` with its defaults, on one thread.

python benchmarks/novelty_budget.py [DATASET | synthetic]
"""

import resource
import sys
import time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import ppnw_lib as ppnw


def synthetic(rows=10_000_000, n_users=200_000, n_items=100_000, clubs=200):
    """Skewed activity and popularity. Half of a user's rows come from the items of their club."""
    rng = np.random.default_rng(0)
    drawn = int(1.2 * rows)
    activity = rng.lognormal(0, 1, n_users)
    users = rng.choice(n_users, drawn, p=activity / activity.sum())
    items = (n_items * rng.random(drawn) ** 3).astype(int)
    items = np.where(rng.random(drawn) < 0.5, items, items - items % clubs + users % clubs)
    frame = pd.DataFrame({"user_id": users, "item_id": items}).drop_duplicates().head(rows)
    return ppnw.Interactions.from_frame(frame.assign(timestamp=np.arange(len(frame))))


if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else "movielens-small"
    data = synthetic() if name == "synthetic" else ppnw.load_dataset(name)
    started = time.process_time()
    with threadpool_limits(1):
        model = ppnw.NovelRecommender().fit(data)
        fitted = time.process_time()
        model.recommend()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    print(f"{name}: {data}\n{model.summary()}")
    print(f"fit {fitted - started:.0f} s, lists for everyone {time.process_time() - fitted:.0f} s, peak {peak:.1f} GiB")
