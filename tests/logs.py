"""Simulated logs whose structure is known."""

import numpy as np
import pandas as pd
from helpers import interactions_of
from scipy.special import softmax

START = pd.Timestamp("2024-01-01")


def shop(weeks=10, n_users=300, seed=0):
    """Five clubs of users, who buy baskets of their own club's items. Items are launched weekly and then fade."""
    rng = np.random.default_rng(seed)
    n_items = 25 * (weeks + 4)
    launch, club, appeal = np.arange(n_items) // 25 - 4, np.arange(n_items) % 5, rng.normal(size=n_items)
    rows = []
    for week in range(weeks):
        users = np.flatnonzero(rng.random(n_users) < 0.6)
        logits = appeal - 0.5 * (week - launch) + 3 * (club == users[:, None] % 5) - 100 * (launch > week)
        baskets = np.argsort(-logits - rng.gumbel(size=logits.shape))[:, :3]
        for user, basket in zip(users, baskets, strict=True):
            moment = START + pd.Timedelta(weeks=week, minutes=rng.integers(7 * 24 * 60))
            rows += [(f"u{user}", f"c{club[item]}-{item}", moment) for item in basket]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"])


def known_preferences():
    """Undated histories drawn from known preferences, and each user's true probabilities of their next item."""
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(1200, 4)) @ rng.normal(size=(4, 150)) * 0.7 + rng.normal(size=150)
    owned = np.argsort(-logits - rng.gumbel(size=logits.shape))[:, :20]
    np.put_along_axis(logits, owned, -np.inf, 1)
    return interactions_of(dict(enumerate(owned))), softmax(logits, axis=1)


def novelty_of(lists, data):
    return np.log(data.n_users / lists["item_id"].map(data.to_frame()["item_id"].value_counts()))
