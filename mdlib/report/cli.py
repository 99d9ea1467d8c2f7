"""The ``mdlib`` command."""

import argparse
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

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
    except MemoryError as error:
        return explain(MemoryError(f"out of memory; use fewer rows. {error}".strip()))
    finally:
        signal.signal(signal.SIGTERM, previous)
    if path is not None:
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
        carry_over=arguments.carry_over,
        pdf=arguments.pdf,
    )


def _notebooks(arguments: argparse.Namespace) -> Path:
    from mdlib.report.build.readers import folder

    return folder.write(arguments.folder, arguments.execute)


def _report(arguments: argparse.Namespace) -> Path:
    from mdlib.report.study import command as study

    options = _reading(arguments) | {"minutes": arguments.minutes}
    return study.run(arguments.train, arguments.test, out=arguments.out, **options)


def _train(arguments: argparse.Namespace) -> None:
    from mdlib.report.models import train

    train.run(arguments.train, arguments.out, arguments.test, **_reading(arguments))


def _predict(arguments: argparse.Namespace) -> None:
    from mdlib.report.models import predict

    reading = {"header": arguments.header, "encoding": arguments.encoding}
    predict.run(arguments.model, arguments.new, arguments.out, arguments.top, **reading)


def _reading(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the options of `read_data`."""
    options = {name: getattr(arguments, name) for name in ("label", "header", "encoding")}
    return options | {"types": dict(arguments.type) or None}


def _add_reading(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether a table's first row names its columns (default: tell from the content)",
    )
    command.add_argument(
        "--encoding", metavar="NAME", help="for text that is not Unicode, such as cp1251 or gbk"
    )


def _add_training_file(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "train",
        type=Path,
        metavar="TRAIN",
        help="CSV, TSV, Parquet, .xlsx, ARFF, fastText, LIBSVM, Vowpal Wabbit or .npz",
    )
    command.add_argument(
        "--test", type=Path, metavar="FILE", help="test data (default: hold out part of TRAIN)"
    )
    command.add_argument("--label", metavar="COLUMN", help="the column that holds the classes")
    command.add_argument(
        "--type",
        nargs=2,
        action="append",
        default=[],
        metavar=("COLUMN", "TYPE"),
        help="read a column as number, date, category, text, id or ignore; may be repeated",
    )
    _add_reading(command)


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
        "--carry-over",
        action="store_true",
        help="after an edit that changes no result: keep the records, if all that is rerun agrees",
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
    book.add_argument(
        "--pdf", action="store_true", help="also typeset book.pdf in the site; needs XeLaTeX"
    )
    book.add_argument("--scheduler", metavar="ADDRESS", help="run the sweeps on a Dask cluster")

    about = "Write the chapters as notebooks to read and change. Your edits are never overwritten."
    notebooks = commands.add_parser("notebooks", help=about, description=about)
    notebooks.set_defaults(run=_notebooks)
    notebooks.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("notebooks"),
        metavar="DIR",
        help="where they go (default: %(default)s)",
    )
    notebooks.add_argument(
        "--run", action="store_true", dest="execute", help="also run those that have no outputs"
    )

    about = "Repeat the study on your own file."
    report = commands.add_parser("report", help=about, description=about)
    report.set_defaults(run=_report)
    _add_training_file(report)
    report.add_argument(
        "--minutes",
        type=float,
        metavar="N",
        help="a time budget; the report names what it cut short (default: no limit)",
    )
    report.add_argument(
        "--out",
        type=Path,
        default=Path("mdlib-report"),
        metavar="DIR",
        help="the folder for report.html and results.csv (default: %(default)s)",
    )

    about = "Train the classifier on your own file, and save it."
    train = commands.add_parser("train", help=about, description=about)
    train.set_defaults(run=_train)
    _add_training_file(train)
    train.add_argument("--out", type=Path, required=True, metavar="MODEL", help="the file to write")

    about = "Label the rows of a file with a saved model."
    predict = commands.add_parser("predict", help=about, description=about)
    predict.set_defaults(run=_predict)
    predict.add_argument("model", type=Path, metavar="MODEL", help="a file of mdlib train")
    predict.add_argument("new", type=Path, metavar="FILE", help="the rows to label")
    predict.add_argument("--out", type=Path, required=True, metavar="CSV", help="the file to write")
    predict.add_argument(
        "--top", type=int, default=1, metavar="N", help="give the N best labels (default: 1)"
    )
    _add_reading(predict)
    return parser
