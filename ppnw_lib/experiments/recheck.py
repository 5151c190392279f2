"""Keeping records after a change of code, if a retrained sample of them comes out the same."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from statistics import mean
from typing import Any

from ppnw_lib.experiments.calls import Call, Record
from ppnw_lib.experiments.library_code import library_digest


class RecheckError(Exception):
    """A retrained result differs from its record."""


def recheck(
    stale: Mapping[Call, Record], compute: Callable[[list[Call]], dict[str, Record]], notebook: str, log: Path
) -> dict[str, Record]:
    """The records under their new keys, once the cheapest that uses each function, class and option has repeated.

    ``log`` lists the features that have repeated, so that the next notebooks need not retrain them.
    """
    covered = set(log.read_text(encoding="utf-8").splitlines()) if log.exists() else set()
    features = {call: frozenset(_features(record, notebook)) for call, record in stale.items()}
    # A record's own time leaves out the models that were cached, so records of one kind share their mean.
    times = defaultdict(list)
    for call, record in stale.items():
        times[call.dataset, features[call]].append(record["cpu_seconds"])

    def cost(call: Call) -> float:
        models = sum(isinstance(argument, dict) for argument in call.spec.values())
        return float(max(1, models) * mean(times[call.dataset, features[call]]))

    sample = []
    for call in sorted(stale, key=cost):
        if not features[call] <= covered:
            sample.append(call)
            covered |= features[call]
    fresh = compute(sample)
    for call in sample:
        for place, before, now in _differences(stale[call]["result"], fresh[call.key]["result"]):
            raise RecheckError(
                f"A result has changed: {place} was {before!s:.80} and is now {now!s:.80}, in {call}. "
                "Regenerate without --recheck. (Another kind of CPU or GPU can also round differently.)"
            )
    log.write_text("\n".join(sorted(covered)), encoding="utf-8")
    stamp = {"code_version": library_digest()}
    return {
        call.key: record | stamp | {"key": call.key, "recheck": "retrained" if call in sample else "by sample"}
        for call, record in stale.items()
    }


def _features(record: Record, notebook: str) -> Iterator[str]:
    """What selects the code that a record ran. Records of different versions cannot vouch for each other."""
    spec = dict(record["spec"])
    function = spec.pop("type")
    if function != "Run":
        # Two notebooks can use one name. The fingerprint checks the data; only runs also read published splits.
        function = f"{notebook}.{function}"
        del spec["dataset"]
    left_out = [f"{function}.{name} is None: {value is None}" for name, value in spec.items()]
    for feature in (*left_out, *_options(spec | {"type": function})):
        yield f"{record['code_version']} {feature}"


def _options(value: Any, place: str = "") -> Iterator[str]:
    """Each class in a spec, and each of its settings that is a word or a switch."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _options(member, f"{value.get('type', place)}.{name}")
    elif isinstance(value, list):
        for member in value:
            yield from _options(member, place)
    elif isinstance(value, str | bool):
        yield f"{place}={value!r}"


def _differences(before: Any, now: Any, place: str = "result") -> Iterator[tuple[str, Any, Any]]:
    """Timings, whose names end in "seconds", may differ."""
    if isinstance(before, dict) and isinstance(now, dict) and before.keys() == now.keys():
        for name in before:
            if not name.endswith("seconds"):
                yield from _differences(before[name], now[name], name)
    elif isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        for pair in zip(before, now, strict=True):
            yield from _differences(*pair, place=place)
    elif before != now:
        yield place, before, now
