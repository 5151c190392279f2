import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import Fixed, interactions_of

import ppnw_lib as ppnw
from ppnw_lib import storage
from ppnw_lib.experiments.records import read_records
from ppnw_lib.settings import Settings
from ppnw_lib.unexpectedness.baselines.spr import PopularNegatives

# Written by version 0.1.0, in model format 1 and record format 1. Never write them again.
STORED = Path(__file__).with_name("stored")
every_stored_model = pytest.mark.parametrize("path", sorted(STORED.glob("*.npz")), ids=lambda path: path.stem)


@pytest.fixture
def saved(planted, tmp_path):
    path = tmp_path / "model.npz"
    ppnw.GMF(epochs=1, weighting=ppnw.PPNW(), progress=False).fit(planted.train).save(path)
    return path


def rewrite(path, edit):
    arrays = dict(np.load(path))
    text = edit(arrays["description"].tobytes().decode())
    np.savez(path, **arrays | {"description": np.frombuffer(text.encode(), np.uint8)})


@pytest.mark.parametrize("users", [[2**63 - 1, 2**63 - 2, 7], ["007", "7", "日本\x00"]])
def test_ids_and_settings_survive(tmp_path, users):
    model = ppnw.GMF(factors=3, weighting=ppnw.PPNW(alpha=2), progress=False)
    model.fit(interactions_of(dict(zip(users, ["ab", "bc", "cd"], strict=True)))).save(tmp_path / "any name")
    loaded = ppnw.load(tmp_path / "any name")
    assert loaded.spec() == model.spec()
    assert loaded.weighting_.gamma_ == model.weighting_.gamma_
    assert set(loaded.recommend()["user_id"]) == set(users)
    pd.testing.assert_frame_equal(loaded.recommend(), model.recommend(), check_exact=True)


@pytest.mark.parametrize("damage", ["empty", "cut short", "a changed number"])
def test_a_damaged_file_is_refused_by_name(saved, damage):
    content, factors = saved.read_bytes(), ppnw.load(saved).parameters_["item_factors"]
    changed = content.replace(factors.tobytes(), (factors + 1).tobytes())
    saved.write_bytes({"empty": b"", "cut short": content[: len(content) // 2], "a changed number": changed}[damage])
    with pytest.raises(ppnw.DataError, match=r"model\.npz is damaged"):
        ppnw.load(saved)


def test_a_newer_format_is_refused_by_name(saved):
    rewrite(saved, lambda text: json.dumps(json.loads(text) | {"format": 99}))
    with pytest.raises(ppnw.DataError, match=r"model\.npz has model format 99"):
        ppnw.load(saved)


@pytest.mark.parametrize("name", ["load_dataset", "DataError", "import_module", "Fixed"])
def test_only_the_librarys_settings_classes_can_be_named(saved, name):
    rewrite(saved, lambda text: text.replace("GMF", name))
    with pytest.raises(ppnw.DataError, match="not a PPNW model file"):
        ppnw.load(saved)


def test_a_pickled_array_is_never_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.savez(tmp_path / "model.npz", description=np.array([MakesFolder()]))
    with pytest.raises(ppnw.DataError):
        ppnw.load(tmp_path / "model.npz")
    assert not (tmp_path / "ran").exists()


def test_a_failed_save_keeps_the_old_file(saved, planted, monkeypatch):
    before, model = saved.read_bytes(), ppnw.load(saved)
    with pytest.raises(TypeError, match="outside the library"):
        Fixed(scores={}).fit(planted.train).save(saved)

    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@every_stored_model
def test_released_models_give_their_lists_and_survive_saving_again(path, tmp_path):
    model, expected = ppnw.load(path), pd.read_csv(path.with_suffix(".csv"))
    lists = model.recommend(k=2)
    pd.testing.assert_frame_equal(lists, expected, check_dtype=False, rtol=1e-3, atol=1e-5)
    model.save(tmp_path / "again.npz")
    assert description_of(path)["format"] == 1
    assert description_of(tmp_path / "again.npz")["format"] == 2
    pd.testing.assert_frame_equal(ppnw.load(tmp_path / "again.npz").recommend(k=2), lists, check_exact=True)


@every_stored_model
def test_released_models_keep_their_training_rows(path):
    objects, arrays, train = description_of(path)["objects"], np.load(path), ppnw.load(path).train
    # The training data is packed before any model that holds it.
    fields = next(entry["parts"] for entry in objects if entry["kind"] == "interactions")
    for name in ("user_idx", "item_idx", "positive", "rating", "timestamp"):
        stored = fields[name] and arrays[objects[fields[name]["object"]]["parts"]["name"]]
        np.testing.assert_array_equal(getattr(train, name), stored)
    assert (train.min_rating, train.note) == (fields["min_rating"], fields["note"])


def test_a_released_start_takes_the_loss_that_it_was_trained_with():
    assert ppnw.load(STORED / "cmn_allrank.npz").start.loss.beta == 0.5


def test_released_records_of_every_job_open_whole():
    path = STORED / "records.jsonl"
    records = list(read_records(path))
    assert records == [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    assert len({record["spec"]["type"] for record in records}) == 12


@pytest.mark.parametrize(
    "value",
    [
        np.timedelta64(14, "D"),
        np.datetime64("2024-03-01T12:00:00.000000001"),
        pd.Timedelta("36h"),
        pd.Timestamp("2024-03-01 12:00+09:00"),
    ],
    ids=repr,
)
def test_times_keep_their_type(value, tmp_path):
    storage.write([value, np.array([value])], tmp_path / "file")
    scalar, array = storage.read(tmp_path / "file")
    assert (scalar, type(scalar)) == (value, type(value))
    np.testing.assert_array_equal(array, np.array([value]), strict=True)


def test_a_frame_keeps_its_text_blanks_lists_and_times(tmp_path):
    frame = pd.DataFrame(
        {
            "item_id": ["007", "7"],
            "title": ["日本", None],
            "tags": [["a", "b"], ["c", "d"]],
            "price": [1.5, np.nan],
            "added": pd.to_datetime(["2024-01-01", None]),
        }
    )
    storage.write(frame, tmp_path / "file")
    pd.testing.assert_frame_equal(storage.read(tmp_path / "file"), frame)


def test_a_private_class_of_the_library_opens_in_a_new_process(tmp_path):
    storage.write(PopularNegatives(alpha=0.25), tmp_path / "file")
    script = "import sys; from ppnw_lib import storage; print(storage.read(sys.argv[1]))"
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "file"], text=True)
    assert printed.strip() == "PopularNegatives(alpha=0.25)"


def test_a_class_from_outside_cannot_take_a_library_name(saved):
    class GMF(Settings):
        pass

    assert type(ppnw.load(saved)) is ppnw.GMF


def description_of(path):
    return json.loads(np.load(path)["description"].tobytes())
