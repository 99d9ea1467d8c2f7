"""``mdlib book``: execute the chapters, check or rewrite the records, and render the site."""

import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mdlib.data.aloi import AloiMissingError, fetch_aloi
from mdlib.report import paths
from mdlib.report.build import notebook, outcomes, site, staging
from mdlib.report.lab import sweep


def build(
    out: Path,
    *,
    chapters: Sequence[str] = (),
    profile: str = "default",
    parameters: Mapping[str, Any] | None = None,
    check: bool = False,
    record: bool = False,
    scheduler: str | None = None,
) -> Path:
    """Build the book, or some of its chapters, and return the page to open.

    The arguments are the options of ``mdlib book``. Neither `out` nor the records change until
    every chapter has run and rendered.
    """
    root, out, parameters = paths.ROOT, out.expanduser().resolve(), parameters or {}
    pages = _choose(site.pages(root), chapters)
    notebooks = {name: path for name, path in pages.items() if path.suffix == ".ipynb"}
    values = _distribute(notebooks, profile, parameters)
    if record and parameters:
        raise ValueError("--record cannot go with -p: the records hold the chapters' own values")
    if record and paths.INSTALLED:
        raise ValueError("--record needs a checkout: it does not change an installed package")
    site.check_destination(out)

    env = {}
    if scheduler is not None:
        try:
            sweep.check_scheduler(scheduler)
        except sweep.SchedulerError as error:
            raise ConnectionError(error) from error
        env["MDLIB_SCHEDULER"] = scheduler
    elif profile == "quick" and not parameters:
        env["LOKY_MAX_CPU_COUNT"] = "1"  # its jobs take less time than starting workers would
    if any(map(_mentions_aloi, notebooks.values())):
        try:
            fetch_aloi()
        except AloiMissingError as error:
            if check and not chapters:
                raise ValueError(f"--check needs ALOI. {error}") from error
            print(f"Notice: ALOI is missing. {error}", file=sys.stderr)
            # Spare every experiment its own wait for the network.
            env["MDLIB_OFFLINE"] = "1"

    with tempfile.TemporaryDirectory(prefix="mdlib-book-") as scratch:
        stage = Path(scratch, "stage").resolve()
        site.prepare(root, stage, pages)
        Path(scratch, "shown").mkdir()
        env |= {"MDLIB_SHOWN_DIR": str(Path(scratch, "shown")), "MDLIB_FOLDER": str(Path.cwd())}
        measured: list[outcomes.Outcome] = []
        scripts: set[str] = set()
        for number, (name, path) in enumerate(notebooks.items(), start=1):
            print(f"[{number}/{len(notebooks)}] {name}", flush=True)
            start, folder = time.monotonic(), Path(scratch, "runs", name)
            folder.mkdir(parents=True)
            executed = notebook.execute(
                path, values[name], cwd=folder, env=env | {"MDLIB_RUN_DIR": str(folder)}
            )
            scripts |= staging.stage(executed, stage / path.relative_to(root))
            measured += (new := outcomes.collect(folder))
            print(f"      {time.monotonic() - start:.0f} s{_summary(new)}", flush=True)
        if check:
            outcomes.check(measured, record)
        print("Rendering", flush=True)
        site.publish(site.render(root, stage, pages, scripts), out)
        if record:
            outcomes.record(measured, root / "data" / "results")
    if names := sorted({outcome.name for outcome in measured if outcome.missing}):
        print(
            f"Notice: ALOI is missing, so these are drawn from the records: {', '.join(names)}.",
            file=sys.stderr,
        )
    return out / "index.html"


def _choose(pages: dict[str, Path], chapters: Sequence[str]) -> dict[str, Path]:
    wanted = {Path(chapter).stem for chapter in chapters}
    if unknown := sorted(wanted - set(pages)):
        raise ValueError(f"no chapter is named {unknown[0]}; choose from {', '.join(pages)}")
    # Any chapter may cite, so the bibliography is always built.
    chosen = {n: p for n, p in pages.items() if not wanted or n in wanted | {"bibliography"}}
    if absent := [path.name for path in chosen.values() if not path.exists()]:
        raise FileNotFoundError(f"_toc.yml lists pages that do not exist: {', '.join(absent)}")
    return chosen


def _distribute(
    notebooks: Mapping[str, Path], profile: str, parameters: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """Give each chapter the parameters that it declares."""
    if "profile" in parameters:
        raise ValueError("set the profile with --profile, not with -p")
    declared = {name: notebook.defaults(path) for name, path in notebooks.items()}
    if unknown := sorted(set(parameters).difference(*declared.values())):
        lines = [f"{name} has {', '.join(names) or 'none'}" for name, names in declared.items()]
        raise ValueError("\n  ".join([f"unknown parameter {unknown[0]}:", *lines]))
    given = {"profile": profile, **parameters}
    return {name: {k: v for k, v in given.items() if k in declared[name]} for name in notebooks}


def _mentions_aloi(path: Path) -> bool:
    cells = notebook.read(path).cells
    return any("aloi" in cell.source.lower() for cell in cells if cell.cell_type == "code")


def _summary(measured: Sequence[outcomes.Outcome]) -> str:
    jobs, recomputed = sum(o.jobs for o in measured), sum(o.recomputed for o in measured)
    return f", {recomputed:,} of {jobs:,} jobs recomputed" if jobs else ""
