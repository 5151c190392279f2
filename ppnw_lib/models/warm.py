"""Base of the models that begin from a fitted GMF."""

from dataclasses import field
from typing import Any, ClassVar, Self, cast

import torch

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.models.gmf import GMF
from ppnw_lib.models.neural import NeuralRecommender
from ppnw_lib.recommender import fit_part
from ppnw_lib.settings import Count, spec_of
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
        weighting, loss, negatives and seed are this model's, and giving ``start`` another value is an error.
        A GMF that is already fitted on the same data is used as it is. ``None`` trains from scratch,
        with more epochs and a higher learning rate unless those are given.
    """

    factors: Count = 50
    start: GMF | None = field(default_factory=GMF)
    #: The defaults for ``start=None``. A warm start's few gentle epochs would leave the model untrained.
    from_scratch: ClassVar[dict[str, Any]] = {}

    def __post_init__(self) -> None:
        if self.start is None:
            vars(self).update({name: value for name, value in self.from_scratch.items() if name not in self._named})
        super().__post_init__()
        for name in SHARED_WITH_START:
            if self.start is not None and _would_override(self.start, name, getattr(self, name)):
                kind = type(self).__name__
                raise ValueError(
                    f"{kind} trains its start with its own {name}, {getattr(self, name)!r}, but the start has "
                    f"{getattr(self.start, name)!r}. Give {name} to {kind}, and to the start the same or none."
                )

    def start_settings(self) -> GMF | None:
        """The unfitted GMF that this model begins from: the baseline that shows what the model adds."""
        if self.start is None:
            return None
        shared = {name: getattr(self, name) for name in SHARED_WITH_START}
        device = self.device if self.start.device == "auto" else self.start.device
        return self.start.but(**shared, device=device, progress=self.progress and self.start.progress)

    def _starting_network(self, train: Interactions) -> Network:
        network, start = cast(WarmNetwork, self._network(train)), self.start_settings()
        if start is None:
            return network
        if self.start is not None and self.start.is_fitted_on(train) and self.start.spec() == start.spec():
            start = self.start
        gmf = cast(DotProduct, fit_part(start, train).network)
        with torch.no_grad():
            network.begin_from(gmf)
        return network

    @classmethod
    def _restore(cls, settings: dict[str, Any], learned: dict[str, Any], version: int) -> Self:
        if (start := settings["start"]) is not None:
            # In format 1, the start's loss could have other settings than the model's, which it was trained with.
            was_overridden = version < 2 and type(start.loss) is type(settings["loss"])
            settings["start"] = start.but(loss=settings["loss"] if was_overridden else start.loss)
        return super()._restore(settings, learned, version)


def _would_override(start: GMF, name: str, value: Any) -> bool:
    """Whether training ``start`` with this value would discard something that the caller set or fitted."""
    own = getattr(start, name)
    if start.learned():
        return spec_of(own) != spec_of(value)
    if name == "loss" and type(own) is type(value):
        # The start may name just the kind of loss that it was tuned for, while the model varies its settings.
        return any(getattr(own, setting) != getattr(value, setting) for setting in own.chosen())
    return name in start.chosen() and spec_of(own) != spec_of(value)
