import numpy as np
import pytest
import torch
from helpers import check_contract
from scipy.sparse import csr_array

import ppnw_lib as ppnw
from ppnw_lib.models import cmn
from ppnw_lib.models.neighbourhoods import NOBODY, Neighbourhoods, compiled_reader, gathering_reader
from ppnw_lib.training.network import DotProduct

N_USERS, N_ITEMS = 14, 9
# Item 0 has nobody, item 1 only user 3, and item 2 everybody.
HAS = np.random.default_rng(0).random((N_USERS, N_ITEMS)) < 0.4
HAS[:, 0], HAS[:, 1], HAS[:, 2] = False, np.arange(N_USERS) == 3, True
USERS = torch.arange(N_USERS)
ALL_ITEMS = torch.arange(N_ITEMS).expand(N_USERS, -1)


def random_network(factors=50, neighbours=100, scale=0.4):
    network = cmn.MemoryNetwork(csr_array(HAS), factors, neighbours)
    generator = torch.Generator().manual_seed(0)
    for values in network.parameters():
        values.data = scale * torch.randn(values.shape, generator=generator)
    return network


def naive_score(network, user, item, neighbours):
    m, e = network.user_factors[user], network.item_factors[item]

    def read(query):
        return torch.softmax(network.user_factors[neighbours] @ query, 0) @ network.memories[neighbours]

    second = torch.relu(network.hop(m + e) + read(m + e))
    weight = torch.cat([network.from_pair.weight, network.from_neighbours.weight], 1)
    return network.output @ torch.relu(weight @ torch.cat([m * e, read(second)]) + network.from_pair.bias)


def naive_scores(network, neighbours_of):
    pairs = [(user, item) for user in range(N_USERS) for item in range(N_ITEMS)]
    return torch.stack([naive_score(network, *pair, neighbours_of(*pair)) for pair in pairs]).view(N_USERS, N_ITEMS)


def everyone(user, item):
    return np.flatnonzero(HAS[:, item]).tolist()


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=2e-4 * expected.abs().max().item())


@pytest.mark.parametrize("limit", [4, 100])
@pytest.mark.parametrize(
    ("reader", "factors"),
    [(compiled_reader, 50), (compiled_reader, 3), (gathering_reader, 50)],
)
def test_training_scores_and_gradients_match_the_formula_without_the_user(monkeypatch, reader, factors, limit):
    network = random_network(factors, limit).train()
    table = network.neighbourhoods.sample()
    monkeypatch.setattr(network.neighbourhoods, "sample", lambda: table)
    monkeypatch.setattr(cmn, "pair_reader", reader)
    fast = network(USERS, ALL_ITEMS)
    naive = naive_scores(network, lambda user, item: [v for v in table[item].tolist() if v not in (user, NOBODY)])
    assert_close(fast, naive)

    mix = torch.randn(fast.shape, generator=torch.Generator().manual_seed(1))
    gradients = (torch.autograd.grad(scores, list(network.parameters()), mix) for scores in (fast, naive))
    for found, expected in zip(*gradients, strict=True):
        assert_close(found, expected)


@pytest.mark.parametrize("scale", [0.4, 3], ids=["mild", "logits in the hundreds"])
@pytest.mark.parametrize(("cells", "tile"), [(2**19, 512), (20_000, 3), (1, 1)])
@torch.no_grad()
def test_scoring_uses_whole_neighbourhoods_however_the_work_is_cut(monkeypatch, cells, tile, scale):
    monkeypatch.setattr(cmn, "_CPU_CELLS", cells)
    monkeypatch.setattr(cmn, "_TILE_USERS", tile)
    network = random_network(neighbours=2, scale=scale).eval()
    expected = naive_scores(network, everyone)
    assert_close(network.catalogue(USERS), expected)
    assert_close(network.catalogue(torch.tensor([5, 3, 5])), expected[[5, 3, 5]])
    for width in (1, 4, 30):
        items = torch.randint(N_ITEMS, (N_USERS, width), generator=torch.Generator().manual_seed(width))
        assert_close(network(USERS, items), expected.gather(1, items))


def test_samples_are_distinct_users_of_the_item_and_each_is_equally_likely():
    neighbourhoods, draws = Neighbourhoods(csr_array(HAS), 4), 2000
    with torch.random.fork_rng():
        torch.manual_seed(0)
        samples = torch.stack([neighbourhoods.sample() for _ in range(draws)]).numpy()
    times = (samples[:, None] == np.arange(N_USERS)[:, None, None]).sum(-1)
    assert times.max() == 1
    assert not times[:, ~HAS].any()
    assert (times.sum(1) == np.minimum(HAS.sum(0), 4)).all()
    np.testing.assert_allclose(times.mean(0), HAS * 4 / np.maximum(HAS.sum(0), 4), atol=0.04)


@pytest.mark.parametrize(
    "objective",
    [{}, {"weighting": ppnw.PPNW(), "negatives": 6, "seed": 2}, {"loss": ppnw.AllRank(beta=0.9)}],
    ids=["plain", "weighted", "AllRank"],
)
def test_it_begins_with_half_the_embeddings_of_the_gmf_with_the_same_objective(sample_split, objective):
    train, start = sample_split.train, ppnw.GMF(epochs=1, device="cpu", progress=False)
    model = ppnw.CMN(start=start, epochs=1, learning_rate=1e-12, neighbours=2, device="cpu", **objective)
    network, gmf = model.fit(train).network, start.but(**objective).fit(train).network
    torch.testing.assert_close(2 * network.user_factors, gmf.user_factors)
    torch.testing.assert_close(2 * network.item_factors, gmf.item_factors)
    if objective:
        assert not torch.allclose(start.fit(train).network.item_factors, gmf.item_factors, atol=1e-3)


@torch.no_grad()
def test_the_layers_begin_with_he_and_glorot_values_whatever_the_start():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = cmn.MemoryNetwork(csr_array(HAS), 200, 4)
        network.begin_from(DotProduct(N_USERS, N_ITEMS, 200, learn_output=True))
    deviations = [layer.weight.std().item() for layer in (network.hop, network.from_pair, network.from_neighbours)]
    assert deviations == pytest.approx([0.1, 0.0707, 0.0707], rel=0.02)
    assert network.output.std().item() == pytest.approx(0.1, rel=0.1)
    assert network.output.all()
    assert (network.hop.bias == 1).all()


def test_training_makes_the_scores_depend_on_the_neighbours(planted):
    model, users = ppnw.CMN(progress=False).fit(planted.train), np.arange(planted.train.n_users)
    scores = model.score_catalogue(users)
    model.network.memories.data.zero_()
    assert np.abs(model.score_catalogue(users) - scores).max() > 1e-3


def test_contract(planted, tmp_path):
    check_contract(ppnw.CMN(device="cpu", progress=False), planted, tmp_path)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees_with_the_cpu():
    on_cpu, on_gpu = random_network(), random_network().cuda()
    for training in (True, False):
        found = on_gpu.train(training)(USERS.cuda(), ALL_ITEMS.cuda())
        assert_close(found.cpu(), on_cpu.train(training)(USERS, ALL_ITEMS))
    assert_close(on_gpu.catalogue(USERS.cuda()).cpu(), on_cpu.catalogue(USERS))
