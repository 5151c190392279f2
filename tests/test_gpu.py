"""The GPU's code: its logic on the CPU and on torch's ``meta`` device everywhere, and on CUDA where there is one."""

import os
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import ppnw_lib as ppnw
from paper_settings import MODELS
from ppnw_lib.models import neural
from ppnw_lib.models.warm import WarmStarted
from ppnw_lib.training import devices, examples
from ppnw_lib.training.loop import TorchLoop

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
every_model = pytest.mark.parametrize("kind", MODELS.values())
aten = torch.ops.aten


def brief(kind, epochs, **settings):
    """A model that uses Adam on every device, and so does its start."""
    start = {"start": ppnw.GMF(epochs=epochs, optimizer="adam")} if issubclass(kind, WarmStarted) else {}
    return kind(**{"epochs": epochs, "optimizer": "adam", "progress": False} | start | settings)


@given(st.integers(1, 6), st.integers(1, 9), st.floats(0, 1), st.integers(0, 1000))
def test_ranks_map_to_exactly_the_items_that_each_user_lacks(n_users, n_items, density, seed):
    has = np.random.default_rng(seed).random((n_users, n_items)) < density
    users, lacked = np.nonzero(~has)
    ranks = (~has).cumsum(1)[users, lacked] - 1
    sampler = examples.DeviceSampler(csr_array(has), 1, torch.device("cpu"))
    assert sampler.lacked_item(torch.tensor(users), torch.tensor(ranks)).tolist() == lacked.tolist()


def test_keys_do_not_overflow_when_users_times_items_passes_32_bits():
    size = 70_000
    positives = csr_array(([1, 1], (np.int32([0, size - 1]), np.int32([5, 1]))), shape=(size, size))
    sampler = examples.DeviceSampler(positives, 1, torch.device("cpu"))
    assert sampler.lacked_item(torch.tensor([size - 1]), torch.tensor([0, 1, size - 2])).tolist() == [0, 2, size - 1]


def test_batch_norm_keeps_its_group_size_in_a_devices_long_runs(sample, monkeypatch):
    monkeypatch.setattr(devices, "_HOST_TYPES", ())
    table = torch.randint(600, (2**16, 5), generator=torch.Generator().manual_seed(0))
    [(_, weights)] = examples.weighted_batches(table, ppnw.PPNWBatchNorm(group_size=2).fit(sample))
    # Two numbers standardise to −1 and 1, or to 0 if they are equal. No larger group does that.
    assert (weights - weights.round()).abs().quantile(0.99) < 0.001
    assert weights.round().unique().tolist() == [0, 1, 2]


class Crossings(TorchDispatchMode):
    """Counts what passes between the host and the ``meta`` device, and answers each read with zeros.

    Meta tensors hold no values, so a shape that depends on values, or a call of ``numpy()``, raises by itself.
    """

    def __init__(self):
        super().__init__()
        self.seen = Counter()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, torch.Tensor)]
        from_device, target = any(tensor.is_meta for tensor in tensors), kwargs.get("device", torch.device("meta")).type
        if from_device and operation is aten._local_scalar_dense.default:
            self.seen["read"] += 1
            return 0.0
        if from_device and operation is aten._to_copy.default and target == "cpu":
            self.seen["read"] += 1
            return torch.zeros(args[0].shape, dtype=args[0].dtype)
        if from_device and operation is aten.copy_.default and args[0].is_cpu:
            self.seen["read"] += 1
            return args[0]
        result = operation(*args, **kwargs)
        on_device = from_device or (isinstance(result, torch.Tensor) and result.is_meta)
        # A kernel takes a host scalar as an argument, but copying one waits like any other copy.
        is_copy = operation in (aten.copy_.default, aten._to_copy.default)
        if on_device and any(tensor.is_cpu and (tensor.ndim or is_copy) for tensor in tensors):
            self.seen[f"host tensor in {operation}"] += 1
        if from_device:
            self.seen["operations"] += 1
        return result


@pytest.mark.parametrize(
    "model",
    [
        *(brief(kind, 2, weighting=ppnw.PPNW()) for kind in MODELS.values()),
        brief(ppnw.GMF, 2, loss=ppnw.AllRank(beta=0.9), weighting=ppnw.PPNWBatchNorm()),
        brief(ppnw.GMF, 2, optimizer="sgd"),
    ],
    ids=[*MODELS, "AllRank with PPNW-BN", "SGD"],
)
def test_an_epoch_sends_the_device_nothing_and_reads_only_its_loss_and_parameters(model, planted, monkeypatch):
    monkeypatch.setattr(neural, "resolve_device", lambda name: torch.device("meta"))
    monkeypatch.setattr("ppnw_lib.models.cmn._STEPS_IN_EPOCH", 1)
    # The fused optimisers have no meta kernels.
    for optimizer in (torch.optim.Adam, torch.optim.SGD):
        monkeypatch.setattr(optimizer, "step", lambda self: None)
    with Crossings() as crossings:
        model = model.but(batch_size=len(planted.train) // 2)
        epochs = model.fit_by_epoch(planted.train)
        next(epochs)
        crossings.seen.clear()
        # These two send values without passing through the dispatcher.
        for sender in ("tensor", "as_tensor"):
            monkeypatch.setattr(torch, sender, None)
        next(epochs)
    assert crossings.seen.pop("operations") > 50
    assert crossings.seen == {"read": 1 + len(model.parameters_)}


@every_model
def test_the_gpus_code_finds_the_planted_answer_on_the_cpu(kind, planted, monkeypatch):
    monkeypatch.setattr(devices, "_HOST_TYPES", ())
    monkeypatch.setattr(examples, "draw_examples", None)
    monkeypatch.setattr("ppnw_lib.models.cmn._STEPS_IN_EPOCH", 10)
    model = brief(kind, 20, weighting=ppnw.PPNW(), device="cpu").fit(planted.train)
    assert ppnw.evaluate({"model": model}, planted, k=3)["hr"].item() > 0.9


@needs_gpu
@every_model
def test_cuda_is_as_accurate_as_the_cpu(kind, sample_split):
    def mean_of_seeds(device):
        model = brief(kind, 5, weighting=ppnw.PPNW(), device=device).but(epochs=min(5, kind.epochs))
        fitted = {str(seed): model.but(seed=seed).fit(sample_split.train) for seed in range(3)}
        return ppnw.evaluate(fitted, sample_split, sampled_negatives=100)[["hr", "long_tail"]].mean().tolist()

    assert mean_of_seeds("cuda") == pytest.approx(mean_of_seeds("cpu"), abs=0.03)


@needs_gpu
@every_model
def test_no_step_waits_for_cuda(kind, planted, monkeypatch):
    model, step, steps = brief(kind, 2, weighting=ppnw.PPNW(), batch_size=256, device="cuda"), TorchLoop._step, []
    epochs = model.fit_by_epoch(planted.train)
    next(epochs)

    def strict_step(*arguments):
        steps.append(1)
        torch.cuda.set_sync_debug_mode("error")
        try:
            return step(*arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(TorchLoop, "_step", strict_step)
    next(epochs)
    assert len(steps) > 1


@every_model
@pytest.mark.parametrize(
    ("saved_on", "loaded_on"),
    [("cpu", "cpu"), pytest.param("cpu", "cuda", marks=needs_gpu), pytest.param("cuda", "cpu", marks=needs_gpu)],
)
def test_a_saved_model_loads_on_the_device_that_it_is_given(kind, saved_on, loaded_on, planted, tmp_path):
    model, users = brief(kind, 1, device=saved_on).fit(planted.train), np.arange(planted.train.n_users)
    model.save(tmp_path / "model.npz")
    loaded = ppnw.load(tmp_path / "model.npz")
    assert loaded.device == "auto"
    loaded.device = "cuda:99"
    with pytest.raises(ValueError, match="cuda:99"):
        loaded.recommend()
    loaded.device = loaded_on
    np.testing.assert_allclose(loaded.score_catalogue(users), model.score_catalogue(users), rtol=1e-3, atol=1e-5)
    assert next(loaded.network.parameters()).device.type == loaded_on


@needs_gpu
def test_auto_takes_cuda_and_its_model_opens_where_there_is_none(planted, tmp_path):
    model = ppnw.GMF(weighting=ppnw.PPNW(), progress=False).fit(planted.train)
    assert next(model.network.parameters()).is_cuda
    model.save(tmp_path / "model.npz")
    script = "import sys, ppnw_lib; print(ppnw_lib.load(sys.argv[1]).recommend()['score'].sum())"
    command = [sys.executable, "-c", script, tmp_path / "model.npz"]
    total = subprocess.check_output(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert float(total) == pytest.approx(model.recommend()["score"].sum(), rel=1e-3)
