"""The options of ``./run_all.sh``."""

import argparse

from ppnw_lib.discovery.cli.arguments import at_least


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = _parser()
    options, others = parser.parse_known_args(arguments)
    options.for_data = others
    if options.data is not None and (not options.data or options.notebook or options.seeds):
        parser.error("--data takes a file, and trains with one --seed; leave out --notebook and --seeds")
    if options.data is None and others:
        parser.error(f"{others[0]} is not an option here. Those of ppnw recommend need --data FILE")
    if options.scheduler is not None and (not options.scheduler or options.data):
        parser.error("--scheduler takes an address, and does not go with --data, which runs on this machine")
    if options.publish and (options.quick or options.dataset or options.seeds or options.data):
        parser.error("--publish does not go with --quick, --dataset, --seeds or --data, which replace nothing")
    if options.recheck and options.seeds:
        parser.error("--recheck checks the committed records, with their own seeds; leave out --seeds")
    if options.seeds and len(set(options.seeds)) < len(options.seeds):
        parser.error("--seeds names a seed twice")
    return options


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./run_all.sh",
        description="Regenerate every table and figure. An interrupted run resumes.",
        epilog="./run_all.sh --test runs every check, and ./run_all.sh --lab opens JupyterLab. "
        "With --quick, --dataset, --seeds or --data, results stay under output/ and replace nothing.",
        allow_abbrev=False,
    )
    data = parser.add_mutually_exclusive_group()
    data.add_argument("--quick", action="store_true", help="train from scratch on the bundled sample")
    data.add_argument("--dataset", nargs="+", metavar="NAME", help="only these datasets")
    data.add_argument(
        "--data", metavar="FILE", help="lists and a report on your export; takes ppnw recommend's options"
    )
    data.add_argument(
        "--recheck", action="store_true", help="keep the committed records if a retrained sample of them is unchanged"
    )
    parser.add_argument("--notebook", nargs="+", metavar="NN", help="only these notebooks, such as 03 06")
    parser.add_argument("--seeds", nargs="+", type=at_least(0), metavar="SEED", help="average tables over these seeds")
    parser.add_argument("--publish", action="store_true", help="publish notebooks whose parameters were edited")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=at_least(1), help="run one notebook at a time, in this many processes")
    where.add_argument("--scheduler", metavar="ADDRESS", help="train on this Dask cluster; see docs/cluster.md")
    return parser
