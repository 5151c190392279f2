"""Auralist: topic similarity, nudged towards items with mixed audiences and out of the user's clusters."""

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib._kernels.ranks import average_ranks
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.sampling import require_positives
from ppnw_lib.ranking import row_slices
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import Count, Share, Whole
from ppnw_lib.unexpectedness.embedding import unit_rows
from ppnw_lib.unexpectedness.extras import extra


class Auralist(Recommender):
    """Full Auralist (Zhang et al. 2012); not checked against the original paper.

    LDA treats each item as a document of its users. The score is minus a weighted mean of three ranks over the
    catalogue: of the item's summed topic similarity to the user's items; of its topic entropy, less what its
    popularity explains; and of how few of its neighbours in the user's history are joined to each other.

    Parameters
    ----------
    diversity, declustering
        The weights of the second and third rank. The first gets the rest.
    max_history
        Declustering costs the square of a history's length, so it thins a longer one evenly to at most this.
    """

    topics: Count = 50
    epochs: Count = 10
    diversity: Share = 0.03
    declustering: Share = 0.2
    max_history: Count = 200
    seed: Whole = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.diversity + self.declustering > 1:
            raise ValueError("Auralist's diversity and declustering must not sum to more than 1.")

    def _fit(self, train: Interactions) -> None:
        require_positives(train.positives)
        lda = extra("sklearn.decomposition").LatentDirichletAllocation(
            self.topics, max_iter=self.epochs, max_doc_update_iter=20, random_state=self.seed
        )
        self.topics_ = lda.fit_transform(train.positives.T.tocsr().astype(float))
        entropy = -(self.topics_ * np.log2(self.topics_)).sum(1)
        trend = np.column_stack([np.ones(train.n_items), train.positives.sum(0)])
        self.diversity_rank_ = average_ranks((trend @ np.linalg.lstsq(trend, entropy)[0] - entropy)[None])[0]

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        return self.score_histories(self.train.positives[user_idx])

    def score_histories(self, history: csr_array) -> np.ndarray:
        topics = unit_rows(self.topics_).astype(np.float32)
        similar = average_ranks(-(history @ topics) @ topics.T)
        clustered = np.zeros(history.shape, np.float32)
        for row, own in zip(clustered, np.split(history.indices, history.indptr[1:-1]), strict=False):
            row[:] = clustering(topics[own[:: 1 + max(len(own) - 1, 0) // self.max_history]], topics)
        rest = 1 - self.diversity - self.declustering
        return -(rest * similar + self.diversity * self.diversity_rank_ + self.declustering * average_ranks(clustered))


def clustering(own: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The share of joined pairs among each candidate's neighbours in a history; 0 with fewer than two.

    Two items are joined, or neighbours, if their similarity is above the mean over the history's pairs.
    """
    shares = np.zeros(len(candidates), np.float32)
    if len(own) < 2:
        return shares
    within, different = own @ own.T, ~np.eye(len(own), dtype=bool)
    # The margin keeps rounding from deciding about a pair that is exactly at the mean.
    threshold = within[different].mean() + np.float32(1e-6)
    joined = ((within > threshold) & different).astype(np.float32)
    for part in row_slices(len(candidates), len(own)):
        neighbours = own @ candidates[part].T
        np.greater(neighbours, threshold, out=neighbours)
        count = neighbours.sum(0)
        shares[part] = np.einsum("hc,hc->c", joined @ neighbours, neighbours) / np.maximum(count * (count - 1), 1)
    return shares
