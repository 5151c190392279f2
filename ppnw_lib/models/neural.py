"""Base of the models that are trained by gradient descent on sampled triples."""

import math
from collections.abc import Iterator
from dataclasses import field
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.sampling import positive_rows
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import Count, NonNegative, Positive, Whole
from ppnw_lib.training.devices import one_thread, resolve_device, seeded
from ppnw_lib.training.examples import sampler_for
from ppnw_lib.training.loop import FusedLoop, TorchLoop, can_fuse
from ppnw_lib.training.losses import BPR, Loss
from ppnw_lib.training.network import DotProduct, Network
from ppnw_lib.weights import Weighting

DEFAULT_RATES = {"sgd": 0.05, "adam": 0.01}


class NeuralRecommender(Recommender):
    """A ``Network`` with what trains it. A subclass fills in ``_network`` and sets its own defaults.

    Parameters
    ----------
    negatives
        Uniform negatives for each positive, drawn afresh every epoch.
    weighting
        Scales the loss of each triple. A copy is fitted on the training data and kept as ``weighting_``.
    optimizer
        ``"sgd"`` takes one step for each positive, compiled, for dot-product models with a BPR loss on the
        CPU; elsewhere it sums the gradients of a batch. ``"auto"`` is that compiled path where it applies,
        and otherwise ``"adam"``. ``optimizer_`` holds the one used.
    learning_rate
        The first step's rate, which falls linearly to 0. ``None`` is the optimiser's own default.
    regularization
        The L2 coefficient, for each triple.
    batch_size
        Positives in a step, each with its negatives. The compiled path does not use it.
    device
        ``"auto"`` is CUDA if torch can use it. It is not saved: set it on a loaded model before its first use.
    """

    epochs: Count = 30
    negatives: Count = 6
    weighting: Weighting | None = None
    loss: Loss = field(default_factory=BPR)
    optimizer: Literal["auto", "sgd", "adam"] = "auto"
    learning_rate: Positive | None = None
    regularization: NonNegative = 0.01
    batch_size: Count = 8192
    seed: Whole = 0
    device: str | torch.device = "auto"
    progress: bool = True

    def _network(self, train: Interactions) -> Network:
        """A new, untrained network on the CPU. Also called on loading, before the parameters are set."""
        raise NotImplementedError

    def _starting_network(self, train: Interactions) -> Network:
        """The network that training begins with."""
        return self._network(train)

    def _positives_in_step(self, train: Interactions) -> int:
        return self.batch_size

    def _epoch_rows(self, rows: Tensor, rng: np.random.Generator) -> Tensor:
        """The positives to train on in one epoch, sorted by user, given the users' own on the training device."""
        return rows

    def fit_by_epoch(self, train: Interactions) -> Iterator[float]:
        """``fit``, yielding each epoch's mean loss.

        The model can be evaluated and saved between epochs. Leaving the loop early keeps it as trained so far.
        """
        with self._fitting(train):
            yield from self._epochs(train)

    def _fit(self, train: Interactions) -> None:
        for _ in self._epochs(train):
            pass

    def _epochs(self, train: Interactions) -> Iterator[float]:
        device, rng = resolve_device(str(self.device)), np.random.default_rng(self.seed)
        rows = torch.from_numpy(positive_rows(train.positives)).to(device)
        with one_thread(), seeded(self.seed, device):
            self.weighting_ = None if self.weighting is None else self.weighting.but().fit(train)
            network = self._starting_network(train)
        self.network = network.to(device).eval()
        loop, draw = self._loop(train, device), sampler_for(train.positives, self.negatives, device)
        rates = np.linspace(self.learning_rate or DEFAULT_RATES[self.optimizer_], 0, self.epochs + 1).tolist()
        self.losses_: list[float] = []

        epochs = range(self.epochs)
        for epoch in tqdm(epochs, desc=type(self).__name__, unit="epoch", leave=False) if self.progress else epochs:
            with one_thread(), seeded(int(rng.integers(2**63)), device), torch.enable_grad():
                loss = loop.epoch(draw(self._epoch_rows(rows, rng), rng), rates[epoch], rates[epoch + 1])
                parameters = {name: values.cpu() for name, values in network.state_dict().items()}
                finite = math.isfinite(loss) and all(values.sum().isfinite() for values in parameters.values())
            if not finite:
                raise FloatingPointError(
                    f"Training diverged in epoch {epoch + 1}: the loss is no longer finite. "
                    f"Lower learning_rate (now {rates[0]:g}) or weaken the weighting. Settings: {self!r}"
                )
            self.losses_.append(loss)
            self.parameters_ = {name: values.numpy() for name, values in parameters.items()}
            yield loss

    def _loop(self, train: Interactions, device: torch.device) -> FusedLoop | TorchLoop:
        fuse = self.optimizer != "adam" and can_fuse(self.network, self.loss, device)
        self.optimizer_ = "sgd" if fuse or self.optimizer == "sgd" else "adam"
        if fuse:
            return FusedLoop(self.network, self.loss, self.weighting_, regularization=self.regularization)
        return TorchLoop(
            self.network,
            self.loss.prepare(train.positives, device),
            self.weighting_,
            optimizer=self.optimizer_,
            regularization=self.regularization,
            batch_size=self._positives_in_step(train),
        )

    @cached_property
    def network(self) -> Network:
        """The fitted torch module. After loading, it is rebuilt on first use."""
        with seeded(self.seed, torch.device("cpu")):
            network = self._network(self.train)
        network.load_state_dict({name: torch.from_numpy(values) for name, values in self.parameters_.items()})
        return network.to(resolve_device(str(self.device))).eval()

    @torch.no_grad()
    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        return self.network.catalogue(self._on_device(user_idx)).cpu().numpy()

    @torch.no_grad()
    def score_candidates(self, user_idx: np.ndarray, item_idx: np.ndarray) -> np.ndarray:
        # As many pairs at a time as a training step holds, which is known to fit.
        rows = max(1, self.batch_size * (1 + self.negatives) // item_idx.shape[1])
        batches = zip(self._on_device(user_idx).split(rows), self._on_device(item_idx).split(rows), strict=True)
        return torch.cat([self.network(users, items) for users, items in batches]).cpu().numpy()

    @torch.no_grad()
    def _vectors(self, user_idx: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        network = self.network
        if type(network) is not DotProduct or not network.item_factors.is_cpu:
            return None
        queries = network.user_factors[self._on_device(user_idx)] * network.output
        return queries.numpy(), network.item_factors.detach().numpy()

    def _on_device(self, idx: np.ndarray) -> Tensor:
        return torch.tensor(idx, dtype=torch.int64, device=next(self.network.parameters()).device)
