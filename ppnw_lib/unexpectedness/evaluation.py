"""The unexpectedness paper's metrics, under two labelled protocols."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ppnw_lib.data.splits import Split
from ppnw_lib.errors import DataError
from ppnw_lib.evaluation import Protocol
from ppnw_lib.metrics import list_coverage, list_mean, per_user, ratio
from ppnw_lib.ranking import EMPTY, row_slices
from ppnw_lib.recommender import Recommender, fit_part
from ppnw_lib.settings import checked
from ppnw_lib.unexpectedness.embedding import NetworkEmbedding
from ppnw_lib.unexpectedness.features import feature_distances
from ppnw_lib.unexpectedness.predictors import BiasOnly, rated_rows
from ppnw_lib.unexpectedness.rating_errors import adjusted_ratings, predictor_of, rating_errors
from ppnw_lib.unexpectedness.utility import Unexpected

RELEVANT = 3.5
Among = Literal["whole catalogue", "test items"]
PROTOCOLS: tuple[Among, ...] = get_args(Among)


def evaluate_ratings(
    models: Mapping[str, Recommender],
    split: Split,
    k: int = 10,
    *,
    protocols: Among | Sequence[Among] = PROTOCOLS,
    relevant: float = RELEVANT,
    embedding: NetworkEmbedding | None = None,
) -> pd.DataFrame:
    """Measure models fitted on ``split.train`` against the ratings in ``split.test``, one row a protocol and model.

    The metrics are those of ``rating_errors`` and ``RatingProtocol.metrics``.

    Parameters
    ----------
    protocols
        ``"whole catalogue"`` ranks every unseen item. ``"test items"`` ranks only each user's own test items, as
        the authors' code does; a user with k or fewer then gets the same items from every model.
    relevant
        The least test rating that counts as a hit.
    embedding
        The one space in which all lists are measured. By default that of the first ``Unexpected`` model, or
        else a new one.
    """
    if not (isinstance(models, Mapping) and models and all(isinstance(each, Recommender) for each in models.values())):
        raise TypeError('evaluate_ratings takes a dict of names and fitted models, such as {"SVD": model}.')
    among = checked("protocols", [protocols] if isinstance(protocols, str) else protocols, tuple[Among, ...])
    if not among:
        raise ValueError(f"protocols must name at least one of {PROTOCOLS}.")
    measures = [RatingProtocol(split, among=name, k=k, relevant=relevant) for name in among]
    if checked("embedding", embedding, NetworkEmbedding | None) is None:
        hybrids = (model for model in models.values() if isinstance(model, Unexpected))
        embedding = next((model.embedding_ for model in hybrids if model.is_fitted_on(split.train)), None)
    space = fit_part(embedding or NetworkEmbedding(), split.train)

    rows = []
    for name, model in models.items():
        metrics = [protocol.metrics(model, space) for protocol in measures]
        errors = rating_errors(model, split)
        rows += [{"protocol": label, "model": name} | errors | row for label, row in zip(among, metrics, strict=True)]
    return pd.DataFrame(rows).set_index(["protocol", "model"]).loc[list(among)]


class RatingProtocol(Protocol):
    """The users who gave a relevant test rating, with their candidates."""

    def __init__(self, split: Split, *, among: Among, k: int, relevant: float) -> None:
        if not isinstance(split, Split):
            raise TypeError(f"Expected a Split, got {type(split).__name__}. Make one with k_fold(data)[0].")
        self.among, self.threshold = among, relevant
        super().__init__(with_relevant_test(split, relevant), k=k)

    @property
    def label(self) -> str:
        return self.among

    @cached_property
    def candidates(self) -> csr_array | None:
        return self.tested if self.among == "test items" else None

    def metrics(
        self, model: Recommender, embedding: NetworkEmbedding, items: np.ndarray | None = None
    ) -> dict[str, Any]:
        """Means over the users, but for ``coverage``, the share of training items in any list.

        ``items`` are the model's ``lists``, if they are at hand.

        precision, recall, ndcg
            Precision is the share of the list that is relevant. The others are as in ``per_user``.
        precision_authors, recall_authors
            Among test items only. As in the authors' code, an item counts as recommended only if its
            ``adjusted_ratings`` is relevant too, and recommending nothing has a precision of 1.
        unexpectedness, diversity
            The list's mean latent unexpectedness, and the mean distance between its items' vectors.
        serendipity
            The share of the list that is relevant and is not in the list of ``BiasOnly``.
        feature_distance, novelty, long_tail
            These do not use the vectors. The first is the mean Jaccard distance between the attributes of the
            list's items and of the user's; the others are as in ``per_user``.
        """
        items, features = self.lists(model) if items is None else items, embedding.item_features_
        hits = self.hits(items)
        obvious = (items[:, :, None] == self._primitive_lists[:, None, :]).any(2)
        from_history = feature_distances(features, self.split.train.positives, self.users, np.maximum(items, 0))
        general = per_user(items, self)
        users = {
            "precision": np.nan_to_num(list_mean(hits, items)),
            "recall": general["recall"],
            "ndcg": general["ndcg"],
            **self._authors_precision_recall(model, items, hits),
            "unexpectedness": list_mean(embedding.unexpectedness_of(self.users, items), items),
            "serendipity": np.nan_to_num(list_mean(hits & ~obvious, items)),
            "diversity": intra_list_distance(embedding.item_vectors_, items),
            "feature_distance": list_mean(from_history, items) if features.nnz else np.nan,
            "novelty": general["novelty"],
            "long_tail": general["long_tail"],
        }
        counts = {"k": self.k, "users": len(self.users), "skipped_users": self.skipped_users}
        return pd.DataFrame(users).mean().to_dict() | {"coverage": list_coverage(items, self)} | counts

    @cached_property
    def _primitive_lists(self) -> np.ndarray:
        return self.lists(fit_part(BiasOnly(), self.split.train))

    def _authors_precision_recall(self, model: Recommender, items: np.ndarray, hits: np.ndarray) -> dict[str, Any]:
        if self.among != "test items" or predictor_of(model) is None:
            return {"precision_authors": np.nan, "recall_authors": np.nan}
        train, passes = self.split.train, np.zeros(items.shape, bool)
        rows, places = np.nonzero(items != EMPTY)
        pairs = train.users.values[self.users[rows]], train.items.values[items[rows, places]]
        passes[rows, places] = adjusted_ratings(model, *pairs)[1] >= self.threshold
        found = (passes & hits).sum(1)
        precision = np.nan_to_num(ratio(found, passes.sum(1)), nan=1)
        return {"precision_authors": precision, "recall_authors": found / self.n_relevant}


def with_relevant_test(split: Split, relevant: float) -> Split:
    """The split with only the test rows rated ``relevant`` or more as positives."""
    checked("relevant", relevant, float)
    for side in (split.train, split.test):
        rated_rows(side, "evaluate_ratings")
    ratings = np.asarray(split.test.rating)
    if not (ratings >= relevant).any():
        raise DataError(
            f"No held-out rating is {relevant:g} or more; the highest is {np.nanmax(ratings):g}. "
            "Set relevant to the least rating that counts as liked."
        )
    return Split(split.train, replace(split.test, positive=ratings >= relevant))


def intra_list_distance(vectors: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The mean Euclidean distance over each list's pairs of items; NaN for a list of fewer than two."""
    listed, totals = items != EMPTY, np.empty(len(items))
    for rows in row_slices(len(items), items.shape[1] * max(items.shape[1], vectors.shape[1])):
        points = vectors[items[rows]].astype(float)
        products = points @ points.mT
        norms = np.diagonal(products, axis1=1, axis2=2)
        distances = np.sqrt(np.maximum(norms[:, :, None] + norms[:, None, :] - 2 * products, 0))
        totals[rows] = (distances * listed[rows, :, None] * listed[rows, None, :]).sum((1, 2))
    return ratio(totals, listed.sum(1) * (listed.sum(1) - 1))
