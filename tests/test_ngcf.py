import numpy as np
import pandas as pd
import pytest
import torch
from helpers import check_contract
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from torch.nn.functional import leaky_relu

import ppnw_lib as ppnw
from ppnw_lib._kernels.graph_products import pair_dots
from ppnw_lib.models.ngcf import GraphNetwork

# The last user and the last item have no positive.
LIKES = np.array([[1, 1, 0, 1, 0], [0, 1, 0, 0, 0], [1, 1, 1, 0, 0], [0, 0, 0, 0, 0]], np.float32)
USERS, ITEMS = torch.tensor([2, 0, 3, 2]), torch.tensor([[0, 4, 4], [1, 2, 0], [3, 3, 1], [0, 2, 1]])
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


def random_network(dropout=0.0):
    network, generator = GraphNetwork(csr_array(LIKES), 4, 3, dropout), torch.Generator().manual_seed(0)
    for values in network.parameters():
        torch.nn.init.normal_(values, generator=generator)
    return network


def naive_catalogue(network):
    n_users, current = len(LIKES), network.embeddings
    adjacency = torch.eye(sum(LIKES.shape))
    adjacency[:n_users, n_users:], adjacency[n_users:, :n_users] = torch.tensor(LIKES), torch.tensor(LIKES.T)
    laplacian = (adjacency / adjacency.sum(1, keepdim=True)).to(current.device)
    scores = current[:n_users] @ current[n_users:].T
    for layer in network.layers:
        around = laplacian @ current
        current = leaky_relu(layer.message(around), 0.2) + leaky_relu(layer.affinity(current * around), 0.2)
        scores = scores + torch.cosine_similarity(current[:n_users, None], current[None, n_users:], dim=2)
    return scores


@pytest.mark.parametrize("device", DEVICES)
def test_scores_and_gradients_equal_the_naive_ones(device):
    network, users, items = random_network().to(device), USERS.to(device), ITEMS.to(device)
    fast, naive = network(users, items), naive_catalogue(network)[users[:, None], items]
    torch.testing.assert_close(fast, naive)

    upstream, parameters = torch.linspace(-1, 2, 12, device=device).view(4, 3), list(network.parameters())
    gradients = torch.autograd.grad(fast, parameters, upstream)
    torch.testing.assert_close(gradients, torch.autograd.grad(naive, parameters, upstream), atol=1e-4, rtol=1e-4)
    assert all(gradient.any() for gradient in gradients)


@given(st.integers(1, 9), st.integers(1, 12), st.integers(1, 4), st.integers(0, 1000))
def test_pair_dots_equal_gathered_rows(nodes, rows, columns, seed):
    rng = np.random.default_rng(seed)
    table, upstream = (torch.tensor(rng.normal(size=size)) for size in ((nodes, 3), (rows, columns)))
    left, right = (torch.tensor(rng.integers(nodes, size=size)) for size in (rows, (rows, columns)))
    table.requires_grad_()
    fast, naive = pair_dots(table, left, right), (table[left, None] * table[right]).sum(2)
    torch.testing.assert_close(fast, naive)
    torch.testing.assert_close(*(torch.autograd.grad(dots, table, upstream) for dots in (fast, naive)))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_scoring_propagates_once_and_drops_nothing(mode):
    network, calls = random_network(dropout=0.5).eval(), []
    expected = naive_catalogue(network).detach()[USERS]
    network.layers[0].register_forward_hook(lambda *_: calls.append(1))
    with mode():
        torch.testing.assert_close(network.catalogue(USERS), expected)
        torch.testing.assert_close(network(USERS, ITEMS), expected.gather(1, ITEMS))
    assert len(calls) == 1
    assert not torch.allclose(network.train().catalogue(USERS), expected)


def test_scoring_between_epochs_leaves_nothing_stale(planted):
    model, users = ppnw.NGCF(epochs=3, device="cpu", progress=False), np.arange(5)
    first, *_, last = [model.score_catalogue(users) for _ in model.fit_by_epoch(planted.train)]
    assert not np.allclose(first, last)
    np.testing.assert_array_equal(last, model.but().fit(planted.train).score_catalogue(users))


def test_defaults_keep_the_contract(planted, tmp_path):
    check_contract(ppnw.NGCF(device="cpu", progress=False), planted, tmp_path)


def test_begins_from_the_equally_weighted_gmf(planted):
    model = ppnw.NGCF(weighting=ppnw.PPNW(), epochs=1, learning_rate=1e-12, device="cpu", progress=False)
    users, items = np.split(model.fit(planted.train).parameters_["embeddings"], [planted.train.n_users])
    start = ppnw.GMF(factors=64, epochs=100, weighting=ppnw.PPNW(), device="cpu", progress=False).fit(planted.train)
    np.testing.assert_allclose(users @ items.T, start.score_catalogue(np.arange(len(users))), atol=1e-5)


def test_every_layer_trains(planted):
    trained = ppnw.NGCF(epochs=2, progress=False).fit(planted.train).parameters_
    for name, initial in GraphNetwork(planted.train.positives, 64, 3, 0).layers.state_dict().items():
        assert np.abs(trained[f"layers.{name}"] - initial.numpy()).mean() > 1e-3, name


def test_users_and_items_without_a_positive_get_finite_scores():
    frame = pd.DataFrame({"user_id": list("aabc"), "item_id": list("xyxz"), "rating": [5, 5, 5, 0]})
    model = ppnw.NGCF(epochs=2, progress=False).fit(ppnw.Interactions.from_frame(frame))
    assert np.isfinite(model.score_catalogue(np.arange(3))).all()


def test_dropping_everything_is_refused():
    with pytest.raises(ValueError, match="dropout must be"):
        ppnw.NGCF(dropout=1)
