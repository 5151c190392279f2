"""The ``ppnw`` command: its options, and how it ends. The work loads only once the options are good."""

import argparse
import io
import sys
import warnings

from ppnw_lib.discovery.cli.arguments import add_reading, add_tuning, given


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.model and (fixed := given(options, ["max_accuracy_loss", "objective", "seed", "save_model"])):
        parser.error(f"--{next(iter(fixed)).replace('_', '-')} is for training, and --model reuses a trained model")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        from ppnw_lib.discovery.cli.recommend import recommend

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
            recommend(options)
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
    command = parser.add_subparsers(required=True, dest="command").add_parser(
        "recommend",
        usage="ppnw recommend FILE --output LISTS [options]",
        help="make the most novel lists within a budget of accuracy",
        description="Make each user's most novel list that costs at most a stated share of accuracy.",
        allow_abbrev=False,
    )
    command.add_argument(
        "file", metavar="FILE", help="a row for each interaction: CSV, TSV, Excel, Parquet or JSON Lines"
    )
    command.add_argument("-o", "--output", required=True, metavar="LISTS", help=".csv, .tsv, .parquet or .xlsx")
    add_reading(command.add_argument_group("reading FILE"))

    lists = command.add_argument_group("the lists")
    add_tuning(lists)
    lists.add_argument("--users", metavar="IDS", help="a file of the users to serve (default: all in FILE)")
    lists.add_argument("--allow", metavar="IDS", help="a file of the only items to list, or of user and item pairs")
    lists.add_argument("--block", metavar="IDS", help="a file of items never to list, or of user and item pairs")
    lists.add_argument("--allow-seen", action="store_true", help="let users' own items into their lists")

    models = command.add_argument_group("models")
    models.add_argument("--save-model", metavar="MODEL", help="keep the trained model; it includes FILE's rows")
    models.add_argument("--model", metavar="MODEL", help="reuse one without training, taking FILE as newer history")
    return parser


if __name__ == "__main__":
    sys.exit(main())
