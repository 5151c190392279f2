"""Base of the models that begin as a fitted GMF and learn what to add to it."""

from dataclasses import field

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.models.gmf import GMF
from ppnw_lib.models.neural import NeuralRecommender
from ppnw_lib.recommending.parts import fit_part
from ppnw_lib.settings import Count

# The start has the model's own objective, or a weighted model would spend its few epochs undoing it.
SHARED_WITH_START = ("factors", "weighting", "loss", "negatives", "seed", "device", "progress")


class WarmStarted(NeuralRecommender):
    """A model whose ``_warm_start`` copies from ``fitted_start``.

    Parameters
    ----------
    start
        The GMF to begin from. Its epochs, optimiser, learning rate, regularisation and batch size are used
        as given. Everything else, the weighting and the loss included, is this model's.
    """

    factors: Count = 50
    start: GMF = field(default_factory=GMF)

    def start_settings(self) -> GMF:
        """The unfitted GMF that this model begins from: the baseline that shows what the model adds."""
        return self.start.but(**{name: getattr(self, name) for name in SHARED_WITH_START})

    def fitted_start(self, train: Interactions) -> GMF:
        """That GMF, fitted on ``train``. Stored runs train it once for all the models that share it."""
        return fit_part(self.start_settings(), train)
