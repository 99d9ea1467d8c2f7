"""The ``mdlib`` command."""

import argparse
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from mdlib import __version__


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    arguments = _parser().parse_args(argv)
    # Unwind on SIGTERM as on Ctrl-C, so that no kernel or temporary folder is left behind.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        path = arguments.run(arguments)
    except (ValueError, OSError, KeyboardInterrupt) as error:
        return explain(error)
    finally:
        signal.signal(signal.SIGTERM, previous)
    print(f"Open {path}")
    return 0


def explain(error: BaseException) -> int:
    """Say on stderr why a command stopped, and return its exit status."""
    if sys.stderr.isatty():
        print("\r\x1b[K", end="", file=sys.stderr)  # a progress bar may be on this line
    if isinstance(error, KeyboardInterrupt):
        print("mdlib: interrupted", file=sys.stderr)
        return 130
    print(*getattr(error, "__notes__", []), f"mdlib: error: {error}", sep="\n", file=sys.stderr)
    return 1


def _book(arguments: argparse.Namespace) -> Path:
    from mdlib.report.build import book, notebook

    return book.build(
        arguments.out,
        chapters=arguments.chapters,
        profile=arguments.profile,
        parameters={name: notebook.literal(text) for name, text in arguments.parameter},
        check=arguments.check,
        record=arguments.record,
        scheduler=arguments.scheduler,
    )


def _report(arguments: argparse.Namespace) -> Path:
    from mdlib.report.study import command as study

    return study.run(arguments.train, arguments.test, arguments.label, arguments.out)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mdlib", description="Many-class linear SVMs by stochastic mirror descent."
    )
    parser.add_argument("--version", action="version", version=f"mdlib {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    about = "Execute the chapters and render the book."
    book = commands.add_parser("book", help=about, description=about)
    book.set_defaults(run=_book)
    book.add_argument(
        "chapters", nargs="*", metavar="CHAPTER", help="build only these pages, such as rates"
    )
    book.add_argument(
        "--profile",
        choices=("quick", "default", "full"),
        default="default",
        help="how much to recompute; the rest is read from the records (default: %(default)s)",
    )
    book.add_argument(
        "--out",
        type=Path,
        default=Path("_build/html"),
        metavar="DIR",
        help="a new folder, or an earlier site to replace (default: %(default)s)",
    )
    book.add_argument(
        "--check",
        action="store_true",
        help="fail if a value differs from its record, or a record or data set is missing",
    )
    book.add_argument(
        "--record",
        action="store_true",
        help="rewrite the record of each experiment that was wholly recomputed",
    )
    book.add_argument(
        "-p",
        "--parameter",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter in every chapter that has it; VALUE is a Python literal or text",
    )
    book.add_argument("--scheduler", metavar="ADDRESS", help="run the sweeps on a Dask cluster")

    about = "Repeat the study on your own file."
    report = commands.add_parser("report", help=about, description=about)
    report.set_defaults(run=_report)
    report.add_argument(
        "train", type=Path, metavar="TRAIN", help="CSV, TSV, LIBSVM, Vowpal Wabbit or .npz"
    )
    report.add_argument(
        "--test", type=Path, metavar="FILE", help="test data (default: hold out part of TRAIN)"
    )
    report.add_argument("--label", metavar="COLUMN", help="the column that holds the classes")
    report.add_argument(
        "--out",
        type=Path,
        default=Path("mdlib-report"),
        metavar="DIR",
        help="the folder for report.html and results.csv (default: %(default)s)",
    )
    return parser
