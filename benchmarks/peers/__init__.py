"""Peers that need an environment of their own. Each has a script here, which that environment's Python runs."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import ppnw_lib as ppnw

#: Each peer's Python, if the command line names one.
PYTHONS: dict[str, Path | None] = {}


def ask(peer: str, train: ppnw.Interactions, *request: Any) -> Any:
    """What the peer's script answers, or None without its Python. It finds the training pairs in pairs.npy."""
    if (python := PYTHONS.get(peer)) is None:
        return None
    script = Path(__file__).absolute().with_name(f"{peer.lower()}_side.py")
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "pairs.npy"), np.column_stack(train.positives.nonzero()))
        printed = subprocess.check_output(
            [python, "-W", "ignore", script], input=json.dumps(request), cwd=folder, text=True
        )
    return json.loads(printed.splitlines()[-1])
