import numpy as np
import pytest
import torch
from helpers import check_contract

import ppnw_lib as ppnw
from ppnw_lib.models import neumf

N_USERS, N_ITEMS = 7, 11


def random_network(widths=(8, 6, 4)):
    network, generator = neumf.TwoBranches(N_USERS, N_ITEMS, 3, widths).double(), torch.Generator().manual_seed(0)
    for values in network.parameters():
        torch.nn.init.normal_(values, generator=generator)
    return network


def naive_score(network, user, item):
    """As the paper draws it: concatenated embeddings, and one output unit on the concatenated branches."""
    gmf, mlp = network.gmf, network.mlp
    first = torch.cat([mlp.from_user.weight, mlp.from_item.weight], 1)
    hidden = (first @ torch.cat([mlp.user_factors[user], mlp.item_factors[item]]) + mlp.from_user.bias).relu()
    for layer in mlp.layers:
        hidden = (layer.weight @ hidden + layer.bias).relu()
    return torch.cat([gmf.output, mlp.output]) @ torch.cat([gmf.user_factors[user] * gmf.item_factors[item], hidden])


@pytest.mark.parametrize("widths", [(8, 6), (8, 6, 4), (4, 9, 8, 7)])
@pytest.mark.parametrize("shape", [(3, 2), (20, 4)], ids=["fewer rows than the tables", "more"])
def test_scores_and_gradients_equal_the_naive_ones(widths, shape):
    network, rng = random_network(widths), np.random.default_rng(0)
    users, items = rng.integers(N_USERS, size=shape[0]), rng.integers(N_ITEMS, size=shape)
    fast = network(torch.tensor(users), torch.tensor(items))
    naive = torch.stack([naive_score(network, users[row], item) for (row, _), item in np.ndenumerate(items)])
    torch.testing.assert_close(fast, naive.view(shape))

    upstream, parameters = torch.tensor(rng.normal(size=shape)), list(network.parameters())
    gradients = torch.autograd.grad(fast, parameters, upstream)
    torch.testing.assert_close(gradients, torch.autograd.grad(naive, parameters, upstream.flatten()))
    assert all(gradient.any() for gradient in gradients)


@pytest.mark.parametrize("pairs", [1, 4, 25, 1000])
def test_catalogue_equals_pair_scores_and_holds_few_pairs_at_once(pairs, monkeypatch):
    monkeypatch.setattr(neumf, "_CPU_PAIRS", pairs)
    network, users, held = random_network(), torch.tensor([4, 0, 4, 6, 1]), []
    with torch.no_grad():
        expected = network(users, torch.arange(N_ITEMS).expand(len(users), -1))
        network.mlp.layers[0].register_forward_hook(lambda layer, inputs, output: held.append(len(output)))
        torch.testing.assert_close(network.catalogue(users), expected)
    assert max(held) <= pairs


def test_penalty_by_hand():
    network = neumf.Perceptron(1, 3, (2, 2, 1))
    for values in network.parameters():
        torch.nn.init.constant_(values, 2)
    # Two triples, each with three embeddings of one number, and 4 + 2 + 1 weights. Biases are free.
    expected = 2 * 0.5 * 2**2 * (3 + neumf.LAYER_PENALTY * 7)
    assert network.penalty(torch.tensor([0]), torch.tensor([[0, 1, 2]])).item() == pytest.approx(expected)


def test_defaults_keep_the_contract(planted, tmp_path):
    check_contract(ppnw.NeuMF(device="cpu", progress=False), planted, tmp_path)


@pytest.mark.parametrize("widths", [(128, 64, 32), (16, 8)], ids=["wider than the start", "narrower"])
def test_begins_from_the_equally_weighted_gmf(planted, widths):
    settings = {"weighting": ppnw.PPNW(), "device": "cpu", "progress": False}
    network = ppnw.NeuMF(widths=widths, learning_rate=1e-12, **settings).fit(planted.train).network
    start = ppnw.GMF(factors=32, **settings).fit(planted.train).network
    torch.testing.assert_close(network.gmf.state_dict(), start.state_dict())
    shared = min(32, widths[0] // 2)
    torch.testing.assert_close(network.mlp.item_factors[:, :shared], start.item_factors[:, :shared])


def test_the_perceptron_learns_to_rank_by_itself(planted):
    model = ppnw.NeuMF(epochs=20, batch_size=128, device="cpu", progress=False)
    perceptron = model.fit(planted.train).network.mlp
    with torch.no_grad():
        scores = perceptron.catalogue(torch.arange(planted.train.n_users)).numpy()
    scores[planted.train.seen.nonzero()] = -np.inf
    users, items = planted.test_pairs()
    assert np.mean((scores[users] >= scores[users, items, None]).sum(1) <= 3) > 0.9


@pytest.mark.parametrize("widths", [(), (64,), (7, 4), (8, 0)])
def test_impossible_widths_are_refused(widths):
    with pytest.raises(ValueError, match="widths must be"):
        ppnw.NeuMF(widths=widths)


@pytest.mark.parametrize("kind", [ppnw.NeuMF, ppnw.CMN, ppnw.NGCF])
@pytest.mark.parametrize(
    ("name", "value"),
    [("factors", 8), ("weighting", ppnw.PPNW()), ("loss", ppnw.AllRank()), ("negatives", 2), ("seed", 1)],
)
def test_a_start_cannot_have_an_objective_of_its_own(kind, name, value):
    start = ppnw.GMF(epochs=2, **{name: value})
    with pytest.raises(ValueError, match=f"Give {name} to {kind.__name__}"):
        kind(start=start)
    assert kind(start=start, **{name: value}).start_settings().spec()[name] == start.spec()[name]


@pytest.mark.parametrize(
    "settings",
    [
        {"start": ppnw.GMF(factors=50)},
        {"start": ppnw.GMF(weighting=None), "weighting": ppnw.PPNW()},
        {"start": ppnw.GMF(seed=0).but(epochs=2), "seed": 1},
        {"start": ppnw.GMF(loss=ppnw.BPR()), "loss": ppnw.AllRank()},
        {"start": ppnw.GMF(loss=ppnw.AllRank(beta=0.2)), "loss": ppnw.AllRank(beta=0.9)},
        {"start": ppnw.GMF(loss=ppnw.AllRank(beta=0)), "loss": ppnw.AllRank(beta=0.9)},
    ],
)
def test_a_value_given_to_the_start_is_never_overridden_even_if_it_is_the_default(settings):
    with pytest.raises(ValueError, match="but the start has"):
        ppnw.NeuMF(**settings)


def test_the_start_follows_the_model_in_what_was_left_unset():
    model = ppnw.NeuMF(start=ppnw.GMF(loss=ppnw.AllRank(), device="cpu"), loss=ppnw.AllRank(beta=0.9), device="cuda")
    start = model.but(seed=3).start_settings()
    assert (start.factors, start.loss.beta, start.seed, start.device) == (32, 0.9, 3, "cpu")


def test_a_start_that_is_fitted_on_the_same_data_is_not_trained_again(planted, monkeypatch, tmp_path):
    model = ppnw.NeuMF(start=ppnw.GMF(epochs=2), weighting=ppnw.PPNW(), device="cpu", progress=False)
    expected, start = model.fit(planted.train).recommend(), model.start_settings().fit(planted.train)
    monkeypatch.setattr(ppnw.GMF, "_fit", None)
    model.but(start=start).fit(planted.train).save(tmp_path / "model.npz")
    assert ppnw.load(tmp_path / "model.npz").recommend().equals(expected)
    with pytest.raises(ValueError, match="Give weighting"):
        model.but(start=start, weighting=None)


@pytest.mark.parametrize(
    ("kind", "settings"), [(ppnw.NeuMF, {"epochs": 40}), (ppnw.CMN, {"epochs": 3}), (ppnw.NGCF, {})]
)
def test_without_a_start_a_model_learns_from_scratch(kind, settings, planted, monkeypatch, tmp_path):
    monkeypatch.setattr(ppnw.GMF, "_fit", None)
    model = kind(start=None, progress=False, **settings).fit(planted.train)
    model.save(tmp_path / "model.npz")
    assert ppnw.evaluate({"model": ppnw.load(tmp_path / "model.npz")}, planted, k=3)["hr"].item() > 0.9


def test_training_from_scratch_has_defaults_of_its_own_which_never_replace_a_given_value():
    assert (ppnw.NeuMF().epochs, ppnw.NeuMF(start=None).epochs) == (3, 20)
    given = ppnw.NeuMF(start=None, epochs=3).but(seed=1)
    assert (given.epochs, given.learning_rate) == (3, 0.01)
