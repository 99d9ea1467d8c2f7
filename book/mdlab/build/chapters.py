"""Check the chapters' parameters, run them in turn, and stage them for Sphinx."""

import dataclasses
import os
import re
import shutil
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mdlab import cluster, paths, peers, sampling, store
from mdlab.build import claims, notebook, outcomes, site, staging
from mdlab.build.readers import downloads
from mdlab.datasets import Dataset
from mdlab.provenance import Outcome
from mdlab.run import CONTRADICTIONS, Run

_MEASURED = re.compile(r'\bmeasure\(\s*"([\w-]+)"')


def execute(
    run: Run, pages: Mapping[str, Path], parameters: Mapping[str, Any]
) -> tuple[list[Outcome], set[str]]:
    """Run the chapters among `pages`, and leave what Sphinx reads in the scratch folder's "stage".

    Returns what the experiments measured, and the BokehJS files that the pages need.
    """
    root, scratch = paths.ROOT, Path(str(run.scratch))
    stage, everything = scratch / "stage", site.pages(root)
    # The front page comes last, since it reads what the chapters have shown.
    order = sorted(pages, key=lambda name: name == next(iter(everything)))
    notebooks = {name: pages[name] for name in order if pages[name].suffix == ".ipynb"}
    values = _distribute(notebooks, run.profile, parameters)
    used = [data for name, path in notebooks.items() for data in _check(path, values[name])]
    if run.scheduler is not None:
        try:
            cluster.check_scheduler(run.scheduler)
        except cluster.SchedulerError as error:
            raise ConnectionError(error) from error
    env = {}
    if not _fetch(used, needed=run.check and pages == everything):
        env["MDLIB_OFFLINE"] = "1"  # spare every experiment its own wait for the network
    if os.environ.get("MDLIB_PEERS"):
        env["MDLIB_PEERS"] = str(peers.interpreter())  # the kernels work in other folders
    if not parameters:
        run = _with_plan(run, notebooks.values())
    if any(Path(str(run.journal)).glob("*/*.json")):
        print(f"Resuming from {run.journal}. Delete that folder to start afresh.")

    site.prepare(root, stage, pages)
    measured: list[Outcome] = []
    scripts: set[str] = set()
    failures = []
    for number, (name, path) in enumerate(notebooks.items(), start=1):
        print(f"[{number}/{len(notebooks)}] {name}", flush=True)
        start, folder = time.monotonic(), scratch / "runs" / name
        folder.mkdir(parents=True)
        (contradictions := scratch / CONTRADICTIONS).write_text("")
        try:
            executed = notebook.execute(path, values[name], cwd=folder, run=run, env=env)
            if causes := contradictions.read_text("utf-8").splitlines():
                cause = notebook.with_sentences(" ".join(causes), executed)
                raise notebook.NotebookError(f"{path.name}: {cause}")
        except notebook.NotebookError as error:
            if run.profile != "full":
                raise
            # Nobody watches a full run, and the other chapters' jobs are kept for the next one.
            print(f"      {error}", flush=True)
            failures.append(error)
            outcomes.collect(scratch)
            continue
        measured += (new := outcomes.collect(scratch))
        print(f"      {time.monotonic() - start:.0f} s{_summary(new)}", flush=True)
        if marked := claims.count_marked(executed):
            subject = "1 sentence of {} is" if marked == 1 else f"{marked} sentences of {{}} are"
            print(f"      {subject.format(name)} marked: not supported by this run", flush=True)
        downloads.keep(executed, stage, name)
        scripts |= staging.stage(executed, stage / path.relative_to(root))
    if failures:
        raise failures[0]
    site.link_glue(root, stage, pages)
    _give_notices(measured)
    return measured, scripts


def finish(run: Run, measured: Sequence[Outcome]) -> None:
    """Forget the jobs of a run that has succeeded, so that the next one makes them again."""
    journal = Path(str(run.journal))
    for outcome in measured:
        shutil.rmtree(journal / outcome.name, ignore_errors=True)
    with suppress(OSError):  # it may hold the jobs of other chapters
        journal.rmdir()


def _with_plan(run: Run, notebooks: Iterable[Path]) -> Run:
    """Count the jobs that the run will make, if the chapters still match their records."""
    sources = [cell.source for path in notebooks for cell in notebook.read(path).cells]
    jobs, seconds = 0, 0.0
    for name in {name for source in sources for name in _MEASURED.findall(source)}:
        table, about = store.read(paths.record(name)), store.describe(paths.record(name))
        due = sampling.sample(table, about, run)
        jobs += due["job"].nunique()
        seconds += sampling.seconds(due)
    return dataclasses.replace(run, jobs_due=jobs, seconds_due=seconds)


def _check(path: Path, values: Mapping[str, Any]) -> list[Dataset]:
    """Run a chapter's ranges cell on its values, and return the data sets that it names."""
    names = notebook.defaults(path) | dict(values)
    for cell in notebook.tagged(notebook.read(path), "ranges"):
        try:
            exec(cell.source, names)
        except Exception as error:
            kind = "" if isinstance(error, ValueError | OSError) else f"{type(error).__name__}: "
            raise ValueError(f"{path.name}: {kind}{error}") from error
    return [value for value in names.values() if isinstance(value, Dataset)]


def _fetch(used: Sequence[Dataset], needed: bool) -> bool:
    """Try once to get each data set, and return whether all are here."""
    complete = True
    for title, fetch in {data.title: data.fetch for data in used if data.fetch}.items():
        try:
            fetch()
        except FileNotFoundError as error:
            if needed:
                raise ValueError(f"--check needs {title}. {error}") from error
            print(f"Notice: {title} is missing. {error}", file=sys.stderr)
            complete = False
    return complete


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


def _summary(measured: Sequence[Outcome]) -> str:
    jobs, recomputed = sum(o.jobs for o in measured), sum(o.recomputed for o in measured)
    return f", {recomputed:,} of {jobs:,} jobs recomputed" if jobs else ""


def _give_notices(measured: Sequence[Outcome]) -> None:
    for title in sorted({title for outcome in measured for title in outcome.missing}):
        names = ", ".join(sorted({o.name for o in measured if title in o.missing}))
        notice = f"Notice: {title} is missing, so these are drawn from the records: {names}."
        print(notice, file=sys.stderr)
    if names := ", ".join(sorted({o.name for o in measured if o.differences and o.renewed})):
        notice = f"Notice: these differ from their records, and were computed afresh: {names}."
        print(notice, file=sys.stderr)
