"""Prints the CPU seconds of one epoch of RecTools' SASRec, at the eSASRec benchmark's settings for Amazon Beauty."""

import json
import sys
import time

import numpy as np
import pandas as pd
import torch
from rectools.dataset import Dataset
from rectools.models import SASRecModel

if __name__ == "__main__":
    (factors,) = json.load(sys.stdin)
    torch.set_num_threads(1)
    # The order within a history changes what is learned, but not the time that it takes.
    rows = pd.DataFrame(np.load("pairs.npy"), columns=["user_id", "item_id"])
    data = Dataset.construct(rows.assign(weight=1, datetime=pd.to_datetime(rows.index, unit="s")))
    sizes = {"n_factors": factors, "session_max_len": 50, "n_blocks": 1, "n_heads": 1, "n_negatives": 256}
    model = SASRecModel(**sizes, dropout_rate=0.2, loss="sampled_softmax", epochs=1)
    started = time.process_time()
    model.fit(data)
    print(time.process_time() - started)
