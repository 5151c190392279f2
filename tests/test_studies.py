import json
import shutil
from dataclasses import replace

import pytest

import ppnw_lib as ppnw
from ppnw_lib.experiments import cache, study
from ppnw_lib.experiments.folders import Folders
from ppnw_lib.experiments.runs import Run
from ppnw_lib.experiments.study import Study, read_records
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
    monkeypatch.setattr(cache, "code_version", lambda: "edited")
    assert Study("c", folders).results(RUNS) == first
    assert len(fits) == 4


def test_a_damaged_cache_entry_is_computed_again(folders):
    first = Study("a", folders).results(RUNS)
    for path in folders.cache.rglob("*.npz"):
        path.write_bytes(path.read_bytes()[:100])
    assert Study("a", folders).results(RUNS) == first


def test_what_a_killed_writer_left_in_the_cache_is_removed_and_a_live_writers_file_is_not(folders, sample):
    one = Study("a", folders)
    killed, live = (one.cache.path("record", RUNS[name], sample) for name in ("base", "pra"))
    killed.parent.mkdir(parents=True)
    for path in (killed, live):
        path.with_name(f".partial-0-{path.name}").touch()
    one.records([RUNS["base"]])
    assert [path.name for path in folders.cache.rglob(".partial-*")] == [f".partial-0-{live.name}"]


def test_committed_records_need_no_data_and_are_not_read_when_regenerating(folders, fits, monkeypatch):
    first = Study("a", folders).results(RUNS)
    folders.results.mkdir(parents=True)
    shutil.copy(folders.output / "a" / "records.jsonl", folders.results / "a.jsonl")
    (folders.results / ".partial-0-a.jsonl").write_text('{"form')
    shutil.rmtree(folders.cache)
    with monkeypatch.context() as patched:
        patched.setattr(study, "dataset", None)
        assert Study("a", folders).results(RUNS) == first
    Study("a", folders).results({"changed": Run(dataset=SAMPLE, model=BASE.but(epochs=1))})
    assert len(fits) == 3
    Study("a", replace(folders, regenerating=True)).results(RUNS)
    assert len(fits) == 5


def test_parallel_runs_equal_serial_ones_and_a_class_from_a_cell_is_never_stored(folders, monkeypatch):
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
    assert len(read_records(folders.output / "b" / "records.jsonl")) == len(RUNS)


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
