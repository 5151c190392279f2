"""Where torch runs, and on how many threads."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

# Tests empty this, to run a GPU's code on the CPU.
_HOST_TYPES = ("cpu",)


def resolve_device(name: str) -> torch.device:
    """``"auto"`` is CUDA if torch can use it, and otherwise the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() and _cuda_works() else "cpu"
    kind, _, number = name.partition(":")
    if kind not in ("cpu", "cuda") or not (number or "0").isdigit():
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N'; got {name!r}.")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device={name!r} was asked for, but torch sees {torch.cuda.device_count()} CUDA devices. "
            "Use device='auto' or 'cpu', or install a CUDA build of torch."
        )
    return torch.device(name)


@cache
def _cuda_works() -> bool:
    """torch calls a card available even if it has no kernels for it, so try one."""
    try:
        torch.ones(2, device="cuda").sum().item()
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        warnings.warn(f"Running on the CPU, because this build of torch cannot use the GPU: {cause}", stacklevel=3)
        return False
    return True


def is_host(device: torch.device) -> bool:
    """Whether compiled loops can reach tensors there. Elsewhere training is all torch, in large pieces."""
    return device.type in _HOST_TYPES


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums then add up in one order, so a seed gives one result whatever else is running."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for initial values, dropout and sampling, and give the caller's random state back afterwards."""
    on_gpu = []
    if device.type == "cuda":
        on_gpu.append(torch.cuda.current_device() if device.index is None else device.index)
    with torch.random.fork_rng(on_gpu):
        torch.default_generator.manual_seed(seed)
        for index in on_gpu:
            torch.cuda.default_generators[index].manual_seed(seed)
        yield
