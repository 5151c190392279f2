"""A factorisation machine over the user, the item and the item's attributes."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack

from ppnw_lib._kernels.fm import fm_epoch
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.settings import Count, NonNegative, Positive, Whole
from ppnw_lib.unexpectedness.attributes import WithAttributes
from ppnw_lib.unexpectedness.predictors import RatingPredictor, Terms

# One rating in this many is set aside to choose the number of epochs.
_VALIDATION_EVERY = 10
_PATIENCE = 3


class FM(RatingPredictor, WithAttributes):
    """ŷ = μ + Σ w_j x_j + Σ_{j<l} (v_j · v_l) x_j x_l (Rendle 2010); not checked against the original paper.

    The inputs x are 1 for the user, 1 for the item, and 1 / n for each of the item's n attributes. SGD runs for
    as many epochs, up to ``epochs``, as gave the least error on a tenth of the ratings that was set aside;
    ``epochs_`` holds that number.
    """

    factors: Count = 8
    epochs: Count = 100
    learning_rate: Positive = 0.005
    regularization: NonNegative = 0.02
    seed: Whole = 0

    def _terms(self, rated: Interactions, ratings: np.ndarray) -> Terms:
        features = self.links(rated).item_features
        shares = features / np.maximum(features.sum(1), 1)[:, None]
        inputs = hstack([eye_array(rated.n_items), shares], "csr", float)
        rows, targets = np.random.default_rng(self.seed).permutation(len(rated)), ratings - self.mean_
        validation, training = np.split(rows, [len(rows) // _VALIDATION_EVERY])
        self.epochs_ = self.epochs
        if len(validation):
            models = self._train_by_epoch(rated, targets, inputs, training)
            self.epochs_ = self._best_epoch(
                models, rated.user_idx[validation], rated.item_idx[validation], targets[validation]
            )
        return next(islice(self._train_by_epoch(rated, targets, inputs, rows), self.epochs_ - 1, None))

    def _best_epoch(self, models: Iterator[Terms], users: np.ndarray, items: np.ndarray, targets: np.ndarray) -> int:
        """The epoch with the least squared error on these pairs, looking no further than ``_PATIENCE`` past it."""
        best, least = self.epochs, np.inf
        for epoch, terms in enumerate(models, start=1):
            dots = (terms.user_factors[users] * terms.item_factors[items]).sum(1)
            error = np.mean((terms.user_bias[users] + terms.item_bias[items] + dots - targets) ** 2)
            if error < least:
                best, least = epoch, error
            elif epoch >= best + _PATIENCE:
                break
        return best

    def _train_by_epoch(
        self, rated: Interactions, targets: np.ndarray, inputs: csr_array, rows: np.ndarray
    ) -> Iterator[Terms]:
        """The model after each epoch over ``rows``. ``inputs`` holds each item's own inputs."""
        rng = np.random.default_rng(self.seed)
        # The items' inputs come first, then the users.
        width, squared = inputs.shape[1], inputs.power(2)
        linear, factors = np.zeros(width + rated.n_users), rng.normal(0, 0.1, (width + rated.n_users, self.factors))
        for _ in range(self.epochs):
            order = rng.permutation(rows)
            examples = width + rated.user_idx[order], rated.item_idx[order], targets[order]
            sparse = inputs.indptr, inputs.indices, inputs.data
            fm_epoch(linear, factors, *examples, *sparse, self.learning_rate, self.regularization)
            # All that does not involve the user folds into one bias and one vector for each item.
            item_factors = inputs @ factors[:width]
            within_item = ((item_factors**2).sum(1) - squared @ (factors[:width] ** 2).sum(1)) / 2
            yield Terms(linear[width:], inputs @ linear[:width] + within_item, factors[width:], item_factors)
