"""Generalised matrix factorisation."""

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.models.neural import NeuralRecommender
from ppnw_lib.settings import Count
from ppnw_lib.training.network import DotProduct, Network


class GMF(NeuralRecommender):
    """GMF (He et al. 2017), trained pairwise: s(u, i) = h · (p_u ⊙ q_i), with a learned output vector h.

    The PPNW authors' code puts a ReLU on the score. We do not, because it ties many items at 0.
    See ``NeuralRecommender`` for the training parameters.
    """

    factors: Count = 50

    def _network(self, train: Interactions) -> Network:
        return DotProduct(train.n_users, train.n_items, self.factors, learn_output=True)
