"""RecBole's side of recbole_comparison.py, which runs this in RecBole's environment and in a scratch folder.

It trains on data/train/train.inter, and prints as JSON the CPU seconds of an epoch, extrapolated from a few batches.
"""

import json
import sys
import time
from itertools import islice

import recbole
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.trainer import Trainer
from recbole.utils import get_model

EVERY_ROW_TRAINS = {"split": {"RS": [1, 0, 0]}, "group_by": "none", "order": "RO", "mode": "full"}


def time_batches(name: str, settings: dict, batches_by_size: list[list[int]]) -> list[dict]:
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
        runs.append(
            {"size": size, "batches": count, "epoch_seconds": seconds * len(loader.dataset) / (count * resized.step)}
        )
    return runs


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(json.dumps({"version": recbole.__version__, "runs": time_batches(*json.load(sys.stdin))}))
