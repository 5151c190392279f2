"""Base of the models that begin as a fitted GMF and learn what to add to it."""

from dataclasses import field
from typing import cast

import torch

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.models.gmf import GMF
from ppnw_lib.models.neural import NeuralRecommender
from ppnw_lib.recommender import fit_part
from ppnw_lib.settings import RUNTIME_FIELDS, Count
from ppnw_lib.training.network import DotProduct, Network

# The start has the model's own objective, or a weighted model would spend its few epochs undoing it.
SHARED_WITH_START = ("factors", "weighting", "loss", "negatives", "seed")


class WarmNetwork(Network):
    """The network of a ``WarmStarted`` model."""

    def begin_from(self, start: DotProduct) -> None:
        """Set starting values, in place, from a fitted GMF with as many factors."""
        raise NotImplementedError


class WarmStarted(NeuralRecommender):
    """A model that first trains a GMF, and whose ``_network`` is a ``WarmNetwork`` that begins from it.

    Parameters
    ----------
    start
        How to train that GMF: its epochs, optimiser, learning rate, regularisation and batch size. Its factors,
        weighting, loss, negatives and seed are this model's, and changing them on ``start`` alone is an error.
    """

    factors: Count = 50
    start: GMF = field(default_factory=GMF)

    def __post_init__(self) -> None:
        super().__post_init__()
        given, own, unchanged = self.start.spec(), self.spec(), GMF().spec()
        for name in SHARED_WITH_START:
            # The start may name the kind of loss that it was tuned for, while the model varies that loss's settings.
            same_kind = name == "loss" and type(self.start.loss) is type(self.loss)
            if given[name] not in (own[name], unchanged[name]) and not same_kind:
                kind = type(self).__name__
                raise ValueError(
                    f"{kind} trains its start with its own {name}, {getattr(self, name)!r}, but the start has "
                    f"{getattr(self.start, name)!r}. Give {name} to {kind} and not to the start."
                )

    def start_settings(self) -> GMF:
        """The unfitted GMF that this model begins from: the baseline that shows what the model adds."""
        return self.start.but(**{name: getattr(self, name) for name in SHARED_WITH_START + RUNTIME_FIELDS})

    def _starting_network(self, train: Interactions) -> Network:
        network = cast(WarmNetwork, self._network(train))
        # Stored runs train the start once for all the models that share it.
        start = cast(DotProduct, fit_part(self.start_settings(), train).network)
        with torch.no_grad():
            network.begin_from(start)
        return network
