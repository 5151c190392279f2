import json
import shutil
from dataclasses import replace
from functools import cached_property

import cloudpickle
import numpy as np
import pandas as pd
import pytest

import ppnw_lib as ppnw
from ppnw_lib.data.datasets import LOADERS
from ppnw_lib.data.sources import Source
from ppnw_lib.experiments import datasets, keys
from ppnw_lib.experiments.cache import Cache
from ppnw_lib.experiments.folders import Folders
from ppnw_lib.experiments.recheck import RecheckError
from ppnw_lib.experiments.records import read_records
from ppnw_lib.experiments.runs import Run
from ppnw_lib.experiments.study import Study
from ppnw_lib.experiments.tables.results import with_several_seeds

SAMPLE = "movielens-small"
BASE = ppnw.GMF(epochs=2)
RUNS = {
    "base": Run(dataset=SAMPLE, model=BASE),
    "ppnw": Run(dataset=SAMPLE, model=BASE.but(weighting=ppnw.PPNW()), baseline=BASE),
    "pra": Run(dataset=SAMPLE, model=ppnw.PRA(BASE), baseline=BASE),
}


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.setenv("PPNW_JOBS", "1")
    return Folders(tmp_path, tmp_path / "output", tmp_path / "cache", regenerating=False)


@pytest.fixture
def fits(monkeypatch):
    """Every GMF that is trained in this process."""
    trained, fit = [], ppnw.GMF._fit
    monkeypatch.setattr(ppnw.GMF, "_fit", lambda model, train: (trained.append(model), fit(model, train)))
    return trained


def edit_the_library(monkeypatch):
    monkeypatch.setattr(keys, "library_digest", lambda modules: "edited")


def commit(folders):
    folders.results.mkdir(parents=True, exist_ok=True)
    shutil.copy(folders.output / "a" / "records.jsonl", folders.results / "a.jsonl")
    shutil.rmtree(folders.cache)


@pytest.fixture
def shop(tmp_path, monkeypatch, planted):
    """A dataset of the user's, in a raw file that cannot be downloaded."""
    monkeypatch.setenv("PPNW_DATA", str(tmp_path))
    source = Source("shop.csv", url="", checksum="")
    planted.train.to_frame().to_csv(source.path, index=False)
    monkeypatch.setitem(LOADERS, "shop", lambda: source.read(ppnw.read_interactions))
    datasets._load.cache_clear()
    return source.path


def count_rows(dataset):
    return {"rows": len(datasets.load(dataset))}


def test_a_run_measures_what_evaluate_does(folders, sample_split):
    row = Study("a", folders).table(RUNS, ["model"]).set_index("model").loc["ppnw"]
    models = {name: RUNS[name].model.but(progress=False).fit(sample_split.train) for name in ("base", "ppnw")}
    direct = ppnw.evaluate(models, sample_split, sampled_negatives=100, baseline="base", intervals=True).loc["ppnw"]
    columns = ["hr", "ndcg_low", "coverage", "long_tail_change_high"]
    assert row[columns].tolist() == pytest.approx(direct[columns].tolist(), rel=1e-5)


def test_shared_models_train_once_and_finished_runs_resume(folders, fits, monkeypatch):
    first = Study("a", folders).results(RUNS)
    assert len(fits) == 2
    assert Study("b", folders).results(RUNS) == first
    assert len(fits) == 2
    edit_the_library(monkeypatch)
    assert Study("c", folders).results(RUNS) == first
    assert len(fits) == 4


def test_a_damaged_cache_entry_is_computed_again(folders):
    first = Study("a", folders).results(RUNS)
    for path in folders.cache.iterdir():
        path.write_bytes(path.read_bytes()[:100])
    assert Study("a", folders).results(RUNS) == first


def test_a_start_and_5d_statistics_are_shared(folders, fits, planted, monkeypatch):
    counted, fit = [], ppnw.FiveD._fit
    monkeypatch.setattr(ppnw.FiveD, "_fit", lambda model, train: (counted.append(model), fit(model, train)))
    cache, cmn = Cache(folders.cache), ppnw.CMN(start=BASE, progress=False)
    models = [BASE, cmn, ppnw.FiveD(cmn), ppnw.FiveD(cmn, variant="rr_acc")]
    lists = [cache.fit(model, planted.train).recommend() for model in models]
    assert (len(fits), len(counted)) == (1, 1)
    pd.testing.assert_frame_equal(lists[-1], models[-1].fit(planted.train).recommend())


def test_committed_records_are_not_read_when_regenerating(folders, fits):
    first = Study("a", folders).results(RUNS)
    commit(folders)
    (folders.results / ".partial-0-a.jsonl").write_text('{"form')
    assert Study("a", folders).results(RUNS) == first
    Study("a", folders).results({"changed": Run(dataset=SAMPLE, model=BASE.but(epochs=1))})
    assert len(fits) == 3
    Study("a", replace(folders, regenerating=True)).results(RUNS)
    assert len(fits) == 5


def test_a_committed_record_needs_no_data_and_is_shown_only_for_its_own_code_and_data(folders, shop, monkeypatch):
    def rows():
        datasets._load.cache_clear()
        return Study("a", folders).map(count_rows, {0: {"dataset": "shop"}})[0]["rows"]

    assert rows() == 1080
    commit(folders)
    shop.write_text("".join(shop.read_text().splitlines(keepends=True)[:-1]))
    assert rows() == 1079
    shop.unlink()
    assert rows() == 1080
    edit_the_library(monkeypatch)
    with pytest.raises(ppnw.DataError, match=r"The code has changed .* get shop .*\nshop.csv is missing"):
        rows()


def test_both_copies_of_ml_1m_give_the_same_data(monkeypatch, sample):
    fingerprints = set()
    for frame in (sample.to_frame(), sample.to_frame().drop(columns="timestamp")):
        monkeypatch.setitem(LOADERS, "ml-1m", lambda data=ppnw.Interactions.from_frame(frame): data)  # noqa: B008
        fingerprints.add(datasets.load("ml-1m").fingerprint)
    assert fingerprints == {sample.pairs_fingerprint}


def test_a_function_is_stored_and_its_result_comes_back_plain(folders, fits):
    def sizes(dataset, model, cache):
        fitted = cache.fit(model, datasets.paper_split(dataset).train)
        return {"table": pd.DataFrame({"epochs": [len(fitted.losses_), np.nan]}), "third": np.float32(1 / 3)}

    grid = {"one": {"dataset": SAMPLE, "model": BASE}}
    expected = {"one": {"table": {"epochs": [2, None]}, "third": 0.333333, "data": "bundled sample"}}
    assert Study("a", folders).map(sizes, grid) == Study("b", folders).map(sizes, grid) == expected
    Study("a", folders).results({"base": RUNS["base"]})
    assert len(fits) == 1
    assert "Computing 1 new result: GMF on movielens-small" in (folders.output / "a/progress.log").read_text()
    assert not (folders.output / "b/progress.log").exists()


def test_mistakes_in_a_map_are_named(folders):
    study = Study("a", folders)
    for function, dataset, message in [
        (count_rows, "ml-1M", "Unknown dataset 'ml-1M'. Choose from movielens-small"),
        (lambda dataset: 3, SAMPLE, "must return a dict or a frame"),
        (lambda dataset: {"model": BASE}, SAMPLE, "A result holds .* got a GMF"),
        (lambda dataset: study.results(RUNS), SAMPLE, "cannot use the study"),
    ]:
        with pytest.raises(ValueError, match=message):
            study.map(function, {0: {"dataset": dataset}})


def test_a_recheck_retrains_a_sample_and_keeps_the_rest(folders, fits, monkeypatch):
    runs = {(name, seed): run.reseeded(seed) for name, run in RUNS.items() for seed in (0, 1, 2)}
    first = Study("a", folders).results(runs)
    commit(folders)
    edit_the_library(monkeypatch)
    fits.clear()
    assert Study("a", replace(folders, rechecking=True)).results(runs) == first
    commit(folders)
    retrained = [
        record["spec"] for record in read_records(folders.results / "a.jsonl") if record["recheck"] != "by sample"
    ]
    assert len(retrained) <= 3 and '"PRA"' in json.dumps(retrained) and '"PPNW"' in json.dumps(retrained)
    assert any(model.weighting for model in fits)
    fits.clear()
    assert Study("a", folders).results(runs) == first
    assert fits == []


def test_a_recheck_fails_if_ppnw_is_switched_off(folders, monkeypatch):
    Study("a", folders).results(RUNS)
    commit(folders)
    edit_the_library(monkeypatch)
    weigh = ppnw.PPNW._weigh
    monkeypatch.setattr(ppnw.PPNW, "_weigh", lambda *given: weigh(*given) * 0 + 1)
    with pytest.raises(RecheckError, match=r"A result has changed: hr was 0\.\d+ and is now .*PPNW"):
        Study("a", replace(folders, rechecking=True)).results(RUNS)
    assert not folders.rechecked.exists()


def test_a_recheck_ignores_timings_and_takes_records_without_a_key(folders):
    def timed(dataset):
        return {"seconds": np.random.default_rng().random()}

    first = Study("a", folders).map(timed, {0: {"dataset": SAMPLE}})
    commit(folders)
    (record,) = read_records(folders.results / "a.jsonl")
    del record["key"]
    (folders.results / "a.jsonl").write_text(json.dumps(record))
    assert Study("a", folders).map(timed, {0: {"dataset": SAMPLE}}) != first
    assert Study("a", replace(folders, rechecking=True)).map(timed, {0: {"dataset": SAMPLE}}) == first


def test_parallel_runs_equal_serial_ones_and_a_class_from_a_cell_trains_once(folders, monkeypatch):
    class Popular(ppnw.Recommender):
        def _fit(self, train):
            self.counts_ = train.positives.sum(0)

        def score_catalogue(self, user_idx):
            return self.counts_[None].repeat(len(user_idx), 0)

    runs = RUNS | {"cell": Run(dataset=SAMPLE, model=Popular(), baseline=BASE)}
    serial = Study("a", folders).results(runs)
    monkeypatch.setenv("PPNW_JOBS", "2")
    assert Study("b", replace(folders, cache=folders.root / "other")).results(runs) == serial
    assert serial["cell"]["hr"] > 0.5
    assert len(read_records(folders.output / "b" / "records.jsonl")) == len(runs)
    # The workers and this process agree on the model's key.
    Study("c", replace(folders, cache=folders.root / "other")).results({"k": runs["cell"].but(k=5)})
    assert len(list((folders.root / "other").glob("model-*[!k]"))) == 4


def test_several_seeds_give_a_mean_and_a_spread(folders):
    one = Study("a", folders)
    hr = [one.table({"base": RUNS["base"]}, ["model"], [seed]).loc[0, "hr"] for seed in (0, 1)]
    both = one.table({"base": RUNS["base"]}, ["model"], [0, 1]).loc[0]
    assert hr[0] != hr[1]
    assert (both["hr"], both["hr_sd"]) == pytest.approx((sum(hr) / 2, abs(hr[0] - hr[1]) / 2**0.5))
    assert RUNS["pra"].reseeded(3).model.model.seed == 3


def test_one_model_can_have_more_seeds_than_the_rest(folders):
    one, runs = Study("a", folders), {"GMF": RUNS["base"], "other": RUNS["ppnw"]}
    mixed = one.table(runs, ["model"], [0], {"GMF": [0, 1]})
    assert mixed["seeds"].tolist() == [2, 1]
    assert mixed["hr"].tolist() == [one.table(runs, ["model"], [0, 1])["hr"][0], one.table(runs, ["model"])["hr"][1]]
    assert with_several_seeds(mixed)["model"].tolist() == ["GMF"]


def test_records_of_a_newer_format_are_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"format": 99}))
    with pytest.raises(ppnw.DataError, match=r"a\.jsonl has record format 99"):
        read_records(tmp_path / "a.jsonl")


def test_a_class_with_a_cached_property_can_travel_to_a_worker():
    class Squares:
        @cached_property
        def nine(self):
            return 3**2

    copy = cloudpickle.loads(cloudpickle.dumps(Squares))()
    assert (copy.nine, vars(copy)) == (9, {"nine": 9})
