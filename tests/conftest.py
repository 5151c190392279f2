import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import ppnw_lib as ppnw

# Seeded and quick; no deadline, because a first call compiles.
settings.register_profile("ppnw", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("ppnw")
os.environ["MPLBACKEND"] = "Agg"


def pytest_configure(config):
    # Committed figures repeat only on the CPU, so a GPU is hidden from all but `pytest -k cuda`.
    if config.option.keyword != "cuda":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session")
def sample():
    return ppnw.load_dataset("movielens-small")


@pytest.fixture(scope="session")
def sample_split(sample):
    return ppnw.leave_one_out(sample, seed=0)


@pytest.fixture(scope="session")
def planted():
    """Six clubs of 20 users, each with 12 items of its own. A user has 10 of them, and one is held out."""
    rng = np.random.default_rng(0)
    pairs = [(f"u{user}", f"i{user % 6}-{item}") for user in range(120) for item in rng.permutation(12)[:10]]
    return ppnw.leave_one_out(ppnw.Interactions.from_frame(pd.DataFrame(pairs, columns=["user_id", "item_id"])))
