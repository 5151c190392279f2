"""Prints the least CPU seconds of two fits of a cornac model. Given a seed, cornac uses one thread."""

import json
import sys
import time

import cornac
import numpy as np


def fit_seconds(name: str, settings: dict, data: cornac.data.Dataset) -> float:
    model = getattr(cornac.models, name)(verbose=False, **settings)
    started = time.process_time()
    model.fit(data)
    return time.process_time() - started


if __name__ == "__main__":
    request = json.load(sys.stdin)
    data = cornac.data.Dataset.from_uir([(user, item, 1.0) for user, item in np.load("pairs.npy").tolist()])
    print(min(fit_seconds(*request, data) for _ in range(2)))
