"""``ppnw backtest``: how the lists would have done, window by window, beside the recent best-sellers."""

import argparse
import sys
from pathlib import Path

from ppnw_lib.data.wording import counted
from ppnw_lib.discovery.backtesting import backtest
from ppnw_lib.discovery.cli.inputs import input_files, new_model, progress, read_export, read_items
from ppnw_lib.discovery.cli.paths import checked_output
from ppnw_lib.discovery.summary import against_best_sellers, as_text, with_interval
from ppnw_lib.files import write_text
from ppnw_lib.recommender import load

_OURS = "ppnw"


def run(options: argparse.Namespace) -> None:
    inputs = input_files(options) | {f"the model {path}": path for path in options.compare}
    output = None if options.output is None else checked_output(options.output, inputs, [".csv"])
    model, others = new_model(options), {f"model {Path(path)}": load(path) for path in options.compare}
    data = read_export(options)
    models = {_OURS: model.but(attributes=read_items(options, data))} | others

    progress("Back-testing")
    table = backtest(
        models,
        data,
        horizon=options.horizon,
        windows=options.windows,
        k=model.k,
        allow_seen=options.allow_seen,
        last_cutoff=options.last_cutoff,
        progress=sys.stderr.isatty(),
    )
    ours = table.loc[_OURS]
    print(
        f"Back-test on {counted(ours['windows'], 'window')} of {ours['horizon']}, means of "
        f"{counted(ours['lists'], 'list')}. A discovery is a hit on a little-known item."
    )
    print(as_text(table, model.k))
    for name in models:
        print(against_best_sellers(table.loc[name], model.k, f"The lists of {name}"))
    print(
        f"With a budget of {100 * model.max_accuracy_loss:g}%, {_OURS} lost "
        f"{with_interval(ours, 'accuracy_loss', 'z.1%')} of its most accurate NDCG@{model.k}."
    )
    if output is not None:
        write_text(output, table.to_csv())
        print(f"Wrote every figure to {options.output}.")
