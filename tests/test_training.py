import copy
import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import frame_of, interactions_of

import ppnw_lib as ppnw
from ppnw_lib.data.sampling import POSITIVE, USER, positive_rows
from ppnw_lib.training import devices
from ppnw_lib.training.examples import sampler_for
from ppnw_lib.training.loop import FusedLoop, TorchLoop
from ppnw_lib.training.network import DotProduct

CPU = torch.device("cpu")


@pytest.fixture(params=["compiled", "a GPU's code on the CPU", "cuda"])
def device(request, monkeypatch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    if request.param != "compiled":
        monkeypatch.setattr(devices, "_HOST_TYPES", ())
        monkeypatch.setattr("ppnw_lib.training.examples._DEVICE_RUN", 3)
    device = torch.device("cuda") if request.param == "cuda" else CPU
    with devices.seeded(0, device):
        yield device


def epochs_of(train, negatives, count, device):
    rows, rng = torch.tensor(positive_rows(train.positives), device=device), np.random.default_rng(0)
    draw = sampler_for(train.positives, negatives, device)
    return [draw(rows, rng).cpu().numpy() for _ in range(count)]


def loss_of(loss, scores, examples=((0, 1, 0, 1),), positives=None):
    return loss.prepare(positives, CPU)(torch.tensor(scores), torch.tensor(examples))


def test_bpr_is_the_log_form_and_survives_large_gaps():
    assert loss_of(ppnw.BPR(), [[1.0, 1.0, 201.0]])[0].tolist() == pytest.approx([math.log(2), 200])


def test_graded_bpr_divides_by_the_order_and_stops_at_the_margin():
    losses = loss_of(ppnw.GradedBPR(margin=1), [[1.0, 1.0, 0.4]], [(0, 2, 0, 1, 2)])
    assert losses[0].tolist() == pytest.approx([math.log(2) / 2, 0])


def test_allrank_sums_to_the_loss_over_all_cells_when_every_negative_is_drawn():
    train = interactions_of({1: "ab", 2: "ac", 3: "ad"})
    scores = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)
    owned = train.positives.toarray() > 0
    rows = [(user, 1, item, *np.flatnonzero(~owned[user])) for user, item in np.argwhere(owned)]
    sampled = np.array([scores[row[USER], list(row[POSITIVE:])] for row in rows])
    # Popularity is 3, 1, 1, 1; with beta = 1 the mean of 1 / popularity over the six positives is 2/3.
    cells = np.where(owned, np.array([0.5, 1.5, 1.5, 1.5]) * (scores - 1) ** 2, 0.005 * (scores - 0.4) ** 2)
    assert loss_of(ppnw.AllRank(beta=1), sampled, rows, train.positives).sum() == pytest.approx(cells.sum())


def test_negatives_are_uniform_over_unseen_items_and_fresh_each_epoch(device):
    train = interactions_of({1: "abc", 2: "abcdef", 3: "f"})
    first, second = epochs_of(train, 3000, 2, device)
    assert sorted(map(tuple, first[:, : POSITIVE + 1])) == [(0, 1, 0), (0, 1, 1), (0, 1, 2), (2, 1, 5)]
    for user, unseen in ((0, [3, 4, 5]), (2, [0, 1, 2, 3, 4])):
        drawn = first[first[:, USER] == user, POSITIVE + 1 :]
        shares = {item: count / drawn.size for item, count in Counter(drawn.ravel().tolist()).items()}
        assert shares == pytest.approx(dict.fromkeys(unseen, 1 / len(unseen)), abs=0.025)
    assert not np.array_equal(np.sort(first, axis=None), np.sort(second, axis=None))


def test_every_order_of_examples_is_equally_likely(device):
    train = interactions_of({1: "a", 2: "b", 3: "c"})
    orders = Counter(tuple(epoch[:, USER]) for epoch in epochs_of(train, 1, 3000, device))
    assert list(orders.values()) == pytest.approx([500] * 6, abs=75)


@pytest.mark.parametrize(
    ("loss", "weighting", "learn_output"),
    [
        (ppnw.BPR(), None, True),
        (ppnw.BPR(), ppnw.PPNW(gamma=2000), True),
        (ppnw.GradedBPR(margin=1), ppnw.PPNWBatchNorm(kernel="density"), False),
    ],
)
def test_the_fused_loop_takes_the_reference_loops_steps(sample, loss, weighting, learn_output):
    rng = np.random.default_rng(0)
    # Few users and items, so that later steps read what earlier ones wrote.
    items = np.argsort(rng.random((150, 30)), axis=1)[:, :7]
    examples = torch.tensor(np.column_stack([rng.integers(10, size=150), rng.integers(1, 4, 150), items])).int()
    weighting = weighting and weighting.fit(sample)
    reference = DotProduct(10, 30, 50, learn_output=learn_output)
    for parameter in reference.parameters():
        parameter.data = torch.tensor(rng.normal(0, 0.4, parameter.shape)).float()
    start, fused = copy.deepcopy(reference), copy.deepcopy(reference)

    settings = {"optimizer": "sgd", "regularization": 0.02, "batch_size": 1}
    TorchLoop(reference, loss.prepare(None, CPU), weighting, **settings).epoch(examples, 0.05, 0.01)
    FusedLoop(fused, loss, weighting, regularization=0.02).epoch(examples, 0.05, 0.01)

    for before, expected, actual in zip(start.parameters(), reference.parameters(), fused.parameters(), strict=True):
        assert torch.equal(before, expected) != before.requires_grad
        torch.testing.assert_close(actual - before, expected - before, atol=2e-5, rtol=1e-3)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_gamma_zero_is_exactly_plain_bpr(sample_split, optimizer):
    plain = ppnw.GMF(epochs=1, optimizer=optimizer, device="cpu", progress=False)
    fitted = [plain.but(weighting=ppnw.PPNW(gamma=gamma)).fit(sample_split.train) for gamma in (0, 5)]
    factors = plain.fit(sample_split.train).parameters_["item_factors"]
    assert [np.array_equal(model.parameters_["item_factors"], factors) for model in fitted] == [True, False]


def test_changing_only_the_test_items_changes_no_weight_and_no_model():
    train = frame_of({1: "abc", 2: "ab", 3: "ad", 4: "be"})
    fitted = []
    for test in (frame_of({1: "d", 2: "c"}), frame_of({1: "xyz", 9: "a"})):
        split = ppnw.Split.from_frames(train, test)
        fitted.append(ppnw.GMF(weighting=ppnw.PPNW(), device="cpu", progress=False).fit(split.train))
    assert fitted[0].weighting_.gamma_ == fitted[1].weighting_.gamma_
    pd.testing.assert_frame_equal(*(model.recommend() for model in fitted), check_exact=True)


def test_gmf_learns_its_output_vector_and_default_ppnw_raises_novelty(sample_split):
    base = ppnw.GMF(device="cpu", progress=False)
    models = {"base": base, "ppnw": base.but(weighting=ppnw.PPNW())}
    models = {name: model.fit(sample_split.train) for name, model in models.items()}
    assert models["base"].network.output.std() > 0.005
    row = ppnw.evaluate(models, sample_split, sampled_negatives=100, baseline="base", intervals=True).loc["ppnw"]
    assert row["long_tail_change_low"] > 10
    assert row["hr_change"] > -3


@pytest.mark.parametrize("settings", [{"learning_rate": 1e6}, {"learning_rate": 1e30, "optimizer": "adam"}])
def test_divergence_stops_training_and_leaves_no_model(planted, settings):
    model = ppnw.GMF(device="cpu", progress=False, **settings)
    with pytest.raises(FloatingPointError, match=r"epoch \d.*learning_rate"):
        model.fit(planted.train)
    with pytest.raises(ppnw.NotFittedError):
        model.recommend()


def test_stopping_early_keeps_the_model_as_it_was_after_that_epoch(planted, tmp_path):
    model = ppnw.GMF(progress=False)
    for epoch, _ in enumerate(model.fit_by_epoch(planted.train), start=1):
        lists = model.recommend()
        if epoch == 3:
            break
    model.save(tmp_path / "model.npz")
    assert len(model.losses_) == 3
    pd.testing.assert_frame_equal(ppnw.load(tmp_path / "model.npz").recommend(), lists)


def test_auto_falls_back_to_the_cpu_on_a_card_that_torch_cannot_use(planted, monkeypatch):
    def without_kernels(*size, device=None, ones=torch.ones):
        if device == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available\nCompile with ...")
        return ones(*size, device=device)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", without_kernels)
    monkeypatch.setattr(devices, "_cuda_works", devices._cuda_works.__wrapped__)
    with pytest.warns(UserWarning, match="Running on the CPU.*no kernel image is available$"):
        model = ppnw.GMF(epochs=1, progress=False).fit(planted.train)
    assert model.network.item_factors.is_cpu


def test_very_large_weights_do_not_derail_sgd(sample_split):
    model = ppnw.GMF(epochs=3, weighting=ppnw.PPNW(alpha=1, gamma=100), device="cpu", progress=False)
    model.fit(sample_split.train)
    assert model.losses_[-1] < model.losses_[0]


def test_data_without_negatives_is_an_error_and_a_user_with_every_item_is_skipped():
    with pytest.raises(ppnw.DataError, match="every user has every item"):
        ppnw.GMF().fit(interactions_of({1: "abc", 2: "abc"}))
    lists = ppnw.GMF(weighting=ppnw.PPNW(), progress=False).fit(interactions_of({1: "abc", 2: "a"})).recommend()
    assert lists["user_id"].tolist() == [2, 2]


def test_fitting_leaves_global_state_and_the_callers_weighting_alone(planted):
    weighting, before = ppnw.PPNW(), (torch.get_rng_state(), torch.get_num_threads())
    ppnw.GMF(weighting=weighting, progress=False).fit(planted.train)
    assert torch.equal(torch.get_rng_state(), before[0])
    assert torch.get_num_threads() == before[1]
    assert weighting.learned() == {}


def test_progress_can_be_shown_or_not(planted, capsys):
    ppnw.GMF(epochs=2, progress=False).fit(planted.train)
    assert capsys.readouterr().err == ""
    ppnw.GMF(epochs=2).fit(planted.train)
    assert "epoch" in capsys.readouterr().err


@pytest.mark.parametrize("device", ["cuda:99", "tpu"])
def test_a_missing_device_is_a_clear_error(planted, device):
    with pytest.raises(ValueError, match=device):
        ppnw.GMF(device=device).fit(planted.train)


def test_hoprec_walks_follow_edges(device):
    # On this chain a walk of two items from user 1 can end on c, through user 2, but never on d.
    train = interactions_of({1: "ab", 2: "bc", 3: "cd"})
    model, rng = ppnw.HOPRec(orders=3, epochs=1, device=device, progress=False).fit(train), np.random.default_rng(0)
    own = torch.tensor(positive_rows(train.positives), device=device)
    rows = torch.cat([model._epoch_rows(own, rng) for _ in range(400)]).cpu().numpy()
    reached = pd.DataFrame(rows, columns=["user", "order", "item"]).query("user == 0").groupby("order")["item"]
    assert reached.agg(set).tolist() == [{0, 1}, {0, 1, 2}, {0, 1, 2, 3}]
    # From b (1/2), to user 2 (1/2), to c (1/2).
    assert (reached.get_group(2) == 2).mean() == pytest.approx(1 / 8, abs=0.04)
