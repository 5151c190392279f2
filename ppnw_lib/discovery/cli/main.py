"""The ``ppnw`` command: its options, and how it ends. The work loads only once the options are good."""

import argparse
import io
import sys
import warnings
from importlib import import_module

from ppnw_lib.discovery.cli.arguments import add_reading, add_tuning, at_least, given, iso_date
from ppnw_lib.files import exit_on_termination

_FOR_TRAINING = ("max_accuracy_loss", "objective", "horizon", "seed")


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.command == "recommend" and options.model and (fixed := given(options, _FOR_TRAINING)):
        parser.error(f"--{next(iter(fixed)).replace('_', '-')} is for training, and --model reuses a trained model")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        with exit_on_termination(), warnings.catch_warnings():
            command = import_module(f"ppnw_lib.discovery.cli.{options.command}")
            warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
            command.run(options)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except Exception as error:
        print(f"ppnw: error: {_explained(error)}", file=sys.stderr)
        return 1
    return 0


def _explained(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"There is not enough memory. {error}".strip()
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else str(error)
    if isinstance(error, ValueError):
        from ppnw_lib.data.wording import for_command_line

        return for_command_line(error)
    return f"An unexpected {type(error).__name__}: {error}"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ppnw", description="Recommend beyond the popular.")
    commands = parser.add_subparsers(required=True, dest="command")

    def add_command(name: str, usage: str, purpose: str) -> tuple[argparse.ArgumentParser, argparse._ArgumentGroup]:
        command = commands.add_parser(
            name, usage=f"ppnw {name} {usage} [options]", help=purpose, description=purpose, allow_abbrev=False
        )
        command.add_argument(
            "file", metavar="FILE", help="a row for each event: CSV, TSV, Excel, Parquet or JSON Lines"
        )
        add_reading(command.add_argument_group("reading FILE"))
        lists = command.add_argument_group("the lists")
        add_tuning(lists)
        return command, lists

    command, lists = add_command(
        "recommend", "FILE --output LISTS", "Make lists that get little-known items taken, within a budget of accuracy."
    )
    command.add_argument("-o", "--output", required=True, metavar="LISTS", help=".csv, .tsv, .parquet or .xlsx")
    command.add_argument("--report", metavar="PAGE", help="an .html file that says what the lists gain and cost")
    lists.add_argument("--users", metavar="IDS", help="a file of the users to serve (default: all in FILE)")
    lists.add_argument("--allow", metavar="IDS", help="a file of the only items to list, or of user and item pairs")
    lists.add_argument("--block", metavar="IDS", help="a file of items never to list, or of user and item pairs")
    lists.add_argument("--most-accurate", action="store_true", help="spend no budget: the control of an A/B test")
    models = command.add_argument_group("models")
    models.add_argument("--save-model", metavar="MODEL", help="keep the model; it includes FILE's rows")
    models.add_argument("--model", metavar="MODEL", help="reuse one without training, brought up to date from FILE")

    command, _ = add_command("backtest", "FILE", "Replay a dated log, and compare the lists with recent best-sellers.")
    add = command.add_argument
    add("--windows", type=at_least(1), default=6, help="how many to replay, each --horizon long (default: 6)")
    add("--last-cutoff", type=iso_date, metavar="DATE", help="where the last begins (default: it ends with the log)")
    add("--compare", metavar="MODEL", nargs="+", default=[], help="saved models to refit and test as well")
    add("-o", "--output", metavar="TABLE", help="a .csv file for every figure and interval")
    return parser


if __name__ == "__main__":
    sys.exit(main())
