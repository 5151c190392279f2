"""Small builders that several test files share."""

import numpy as np
import pandas as pd
import pytest

import ppnw_lib as ppnw
from ppnw_lib.experiments.cache import device_of


def frame_of(histories):
    """From {user: items}; a string stands for its letters."""
    return pd.DataFrame(
        [(user, item) for user, items in histories.items() for item in items], columns=["user_id", "item_id"]
    )


def interactions_of(histories):
    return ppnw.Interactions.from_frame(frame_of(histories))


def pairs_of(frame):
    return set(zip(frame["user_id"], frame["item_id"], strict=True))


class Fixed(ppnw.Recommender):
    """Gives every user the same scores, by item id; unnamed items get ``others``."""

    scores: dict
    others: object = 0.0

    def _fit(self, train):
        self.row_ = np.array([self.scores.get(item, self.others) for item in train.items.values], float)

    def score_catalogue(self, user_idx):
        return np.tile(self.row_, (len(user_idx), 1))


def check_contract(model, planted, folder, found=0.9):
    """What every model and re-ranker promises, on the ``planted`` fixture."""
    with pytest.raises(ppnw.NotFittedError):
        model.recommend()
    assert model.fit(planted.train) is model
    lists = model.recommend(k=3)
    assert list(lists.columns) == ["user_id", "item_id", "score", "rank"]
    assert lists.groupby("user_id")["item_id"].nunique().tolist() == [3] * planted.train.n_users
    assert len(pairs_of(lists) & pairs_of(planted.test.to_frame())) >= found * len(planted.test), "misses the answer"

    everything = model.recommend(k=1000)
    assert not pairs_of(everything) & pairs_of(planted.train.to_frame()), "shows seen items"
    assert len(everything) == planted.train.n_users * planted.train.n_items - len(planted.train)

    if model.is_built_in():
        model.save(folder / "model.npz")
        pd.testing.assert_frame_equal(ppnw.load(folder / "model.npz").recommend(k=3), lists)

    model.fit(ppnw.holdout(planted.train, seed=1).train)
    again = model.fit(planted.train).recommend(k=3)
    if device_of(model) == "cpu":
        pd.testing.assert_frame_equal(again, lists)
    else:  # CUDA adds gradients in any order, so near-ties may swap.
        assert len(pairs_of(again) & pairs_of(lists)) >= 0.9 * len(lists)
