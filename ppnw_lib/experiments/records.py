"""Finding each call's record: among the committed ones, in the resume cache, or by computing it."""

import json
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from ppnw_lib.data.wording import counted
from ppnw_lib.errors import DataError
from ppnw_lib.experiments.cache import Cache, device_of
from ppnw_lib.experiments.calls import RECORD_FORMAT, Call, Record
from ppnw_lib.experiments.datasets import load
from ppnw_lib.experiments.folders import Folders
from ppnw_lib.experiments.inputs import local_fingerprint
from ppnw_lib.experiments.recheck import recheck
from ppnw_lib.experiments.workers import compute_records
from ppnw_lib.files import write_text


class Records:
    """The records of one notebook. Those that it has used are kept in ``records.jsonl``, ready to be published."""

    def __init__(self, notebook: str, folders: Folders) -> None:
        self._folder, self._folders, self._cache = folders.output / notebook, folders, Cache(folders.cache)
        is_read = folders.rechecking or not folders.regenerating
        # This notebook's own come last, and so win.
        paths = sorted(folders.results.glob("[!.]*.jsonl"), key=lambda path: (path.stem == notebook, path))
        committed = [record for path in paths if is_read for record in read_records(path)]
        self._by_key = {record.get("key"): record for record in committed}
        self._by_spec = {_text(record["spec"]): record for record in committed}
        self._used: dict[str, Record] = {}

    def of(self, calls: Sequence[Call]) -> list[Record]:
        distinct = list({call.key: call for call in calls}.values())
        found = self._committed(distinct)
        missing = [call for call in distinct if call.key not in found]
        stale = {call: self._by_spec[_text(call.spec)] for call in missing if _text(call.spec) in self._by_spec}
        _require_data(list(stale))
        if self._folders.rechecking:
            found |= self._rechecked(stale)
        found |= self._compute([call for call in missing if call.key not in found])

        self._used |= {call.key: found[call.key] for call in calls}
        write_text(self._folder / "records.jsonl", "".join(json.dumps(record) + "\n" for record in self._used.values()))
        return [found[call.key] for call in calls]

    def _committed(self, calls: Sequence[Call]) -> dict[str, Record]:
        """Those made by today's code, unless this machine has the dataset and its rows are not the same."""
        found = [(call, self._by_key[call.key]) for call in calls if call.key in self._by_key]
        local = {name: local_fingerprint(name) for name in {call.dataset for call, _ in found}}
        return {call.key: record for call, record in found if local[call.dataset] in (None, record["data_fingerprint"])}

    def _rechecked(self, stale: dict[Call, Record]) -> dict[str, Record]:
        same_data = {
            call: record
            for call, record in stale.items()
            if record["data_fingerprint"] == load(call.dataset).fingerprint
        }
        return recheck(same_data, self._compute, self._folder.name, self._folders.rechecked)

    def _compute(self, calls: Sequence[Call]) -> dict[str, Record]:
        # Loading each dataset here reports a missing file at once, and not from inside a worker.
        subjects = {call: [call.key, device_of(dict(call.arguments))] for call in calls}
        paths = {call: self._cache.path("record", subjects[call], load(call.dataset)) for call in calls}
        found = {call.key: record for call in calls if (record := _cached(paths[call]))}
        if waiting := [call for call in calls if call.key not in found]:
            self._cache.folder.mkdir(parents=True, exist_ok=True)
            self._log(plan := _plan(waiting))
            with tqdm(desc=plan, total=len(waiting), unit="run") as bar:
                if len(waiting) == 1:  # Its model's epochs are shown instead. A notebook cannot show two bars.
                    bar.bar_format = "{desc}"
                    bar.close()
                for call, record in compute_records(waiting, self._cache):
                    found[call.key] = record | {"key": call.key}
                    write_text(paths[call], json.dumps(found[call.key]))
                    self._log(f"{record['seconds']:7.1f} s  {call}")
                    bar.update()
        return found

    def _log(self, line: str) -> None:
        with (self._folder / "progress.log").open("a", encoding="utf-8") as log:
            print(line, file=log)


def read_records(path: Path) -> list[Record]:
    try:
        records = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
        newest = max((record["format"] for record in records), default=RECORD_FORMAT)
    except (ValueError, KeyError) as error:
        raise DataError(f"{path} is damaged ({error}). Restore it from git.") from error
    if newest > RECORD_FORMAT:
        raise DataError(f"{path} has record format {newest}, and this version reads up to {RECORD_FORMAT}.")
    return records


def _require_data(stale: Sequence[Call]) -> None:
    for name in dict.fromkeys(call.dataset for call in stale):
        try:
            load(name)
        except DataError as error:
            raise DataError(
                f"The code has changed since {counted(len(stale), 'committed result')} of this cell were made, so "
                f"they are not shown. Undo the change, or get {name} to train them again.\n{error}"
            ) from None


def _cached(path: Path) -> Record | None:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return None


def _plan(calls: Sequence[Call]) -> str:
    names = dict.fromkeys(type(call.arguments["model"]).__name__ if "model" in call.arguments else "" for call in calls)
    subject = ", ".join(filter(None, names)) or calls[0].spec["type"]
    datasets = ", ".join(dict.fromkeys(call.dataset for call in calls))
    return f"Computing {counted(len(calls), 'new result')}: {subject} on {datasets}"


def _text(spec: Record) -> str:
    return json.dumps(spec, sort_keys=True)
