"""Prints the CPU seconds of an epoch of a RecBole model at each batch size, extrapolated from a few batches."""

import json
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.trainer import Trainer
from recbole.utils import get_model

EVERY_ROW_TRAINS = {"split": {"RS": [1, 0, 0]}, "group_by": "none", "order": "RO", "mode": "full"}


def time_batches(name: str, settings: dict, batches_by_size: list[list[int]]) -> list[float]:
    fixed = {"data_path": "data", "use_gpu": False, "eval_args": EVERY_ROW_TRAINS}
    config = Config(model=name, dataset="train", config_dict=fixed | settings)
    loader, _, _ = data_preparation(config, create_dataset(config))
    trainer = Trainer(config, get_model(name)(config, loader.dataset))
    runs = []
    for size, count in batches_by_size:
        config["train_batch_size"] = size
        resized = type(loader)(config, loader.dataset, loader._sampler, shuffle=True)
        batches = iter(resized)
        # The first batch pays for the shuffle and the optimiser's state, and is not timed.
        trainer._train_epoch(islice(batches, 1), 0)
        started = time.process_time()
        trainer._train_epoch(islice(batches, count), 0)
        seconds = time.process_time() - started
        runs.append(seconds * len(loader.dataset) / (count * resized.step))
    return runs


if __name__ == "__main__":
    rows = Path("data/train/train.inter")
    rows.parent.mkdir(parents=True)
    np.savetxt(rows, np.load("pairs.npy"), "%d", "\t", header="user_id:token\titem_id:token", comments="")
    print(json.dumps(time_batches(*json.load(sys.stdin))))
