"""Where results come from, in words: the run that recorded them, and what this build did."""

import dataclasses
import functools
import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mdlab import git, paths, run, store
from mdlab.reading import escape
from mdlib._wording import count

#: The folder, of the scratch space and beside the site's pages, that holds the linked records.
FOLDER = "records"
#: The characters of a commit's name that are shown.
_SHORT = 7


@dataclass
class Outcome:
    """What one call of `records.measure` did, for the build to report and check."""

    name: str
    jobs: int
    #: The jobs that this machine could run, and those that have no record.
    runnable: int
    unrecorded: int
    #: The titles of the data sets that are not on this machine.
    missing: list[str]
    recomputed: int = 0
    agreed: int = 0
    differences: list[str] = field(default_factory=list)
    #: Whether every row is new, so that the table may replace the record.
    renewed: bool = False
    #: The jobs that are shown as computed now, those shown as recorded, and the tested among those.
    fresh: int = 0
    read: int = 0
    tested: int = 0


#: The experiments that this kernel has measured or read, by name.
used: dict[str, Outcome] = {}


def measured(outcome: Outcome) -> None:
    """Note an experiment of this chapter, also for the later chapters that read its results."""
    _use(outcome)
    if run.current.scratch and run.current.published:
        file = _outcomes() / f"{outcome.name}.json"
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(dataclasses.asdict(outcome)), "utf-8")


def borrowed(name: str, jobs: int) -> None:
    """Note that this chapter has read so many `jobs` of another's experiment."""
    _use(_of_this_build().get(name) or Outcome(name, jobs, 0, 0, [], read=jobs))


def line(names: Sequence[str]) -> str:
    """Return HTML that says where these experiments' results come from, and links their records."""
    if unknown := [name for name in names if name not in used]:
        raise ValueError(f"this chapter has neither measured nor read the record {unknown[0]!r}")
    outcomes = [used[name] for name in names]
    sentences = _recorded([each for each in outcomes if each.read])
    fresh = sum(each.fresh for each in outcomes)
    if not sentences:
        sentences.append(f"Computed in this build, {escape(_stamp(_here()))}.")
    elif fresh:
        sentences.append(f"It computed {count(fresh, 'other job')}.")
    by_verdict = defaultdict(list)
    for each in outcomes:
        if not each.read and (verdict := _verdict(each)):
            by_verdict[verdict].append(each.name)
    sentences += [f"{verdict} {_links(names)}." for verdict, names in by_verdict.items()]
    return " ".join(sentences)


def published_run() -> str:
    """Return sentences on the commit, the date and the machine of the book's records."""
    abouts = [store.describe(_file(name)) for name in sorted(paths.record_names())]
    commits = {about.get("commit") for about in abouts}
    machines = {_machine(about) for about in abouts}
    if len(commits) != 1 or len(machines) != 1 or not all(commits):
        runs = f"{count(len(commits), 'commit')} and {count(len(machines), 'machine')}"
        origins = Counter(
            f"commit {(about.get('commit') or 'unknown')[:_SHORT]}, on {about['date']}, on "
            + _machine(about)
            for about in abouts
        )
        each = "; ".join(f"{size} at {origin}" for origin, size in origins.most_common())
        return f"The {count(len(abouts), 'record')} are not from one run, but from {runs}: {each}."
    dates = sorted({about["date"] for about in abouts})
    when = f"on {dates[0]}" if len(dates) == 1 else f"from {dates[0]} to {dates[-1]}"
    commit = abouts[0]["commit"]
    words = f"All {len(abouts)} records were made at commit {commit[:_SHORT]}, {when}, "
    words += f"on {machines.pop()}."
    if (changed := git.has_changed("mdlib", since=commit)) is not None:
        words += f" The library has {'' if changed else 'not '}changed since."
    return words


def this_build() -> str:
    """Return sentences on what the chapters of this build have run again, and what they found."""
    outcomes = _of_this_build().values()
    if not outcomes:
        return "This page was run without the chapters, and tested no record."
    rerun, jobs = sum(each.recomputed for each in outcomes), sum(each.jobs for each in outcomes)
    agreed = sum(each.agreed for each in outcomes)
    differed = sum(len(each.differences) for each in outcomes)
    return (
        f"It was made {_stamp(_here())}, with the profile {run.current.profile}. It reran "
        f"{rerun:,} of the {jobs:,} jobs of {count(len(outcomes), 'experiment')}, whole or in "
        f"part. Of their values, {agreed:,} agreed with the "
        f"{'earlier ' if run.current.commit else ''}records and {differed:,} differed."
    )


def _use(outcome: Outcome) -> None:
    """Keep an outcome, and leave for the site the record that `line` will link to."""
    used[outcome.name] = outcome
    if run.current.scratch and (outcome.read or _verdict(outcome)):
        folder, table = Path(run.current.scratch, FOLDER), _file(outcome.name)
        folder.mkdir(exist_ok=True)
        for file in (table, table.with_suffix(".json")):
            shutil.copyfile(file, folder / file.name)


def _recorded(outcomes: Sequence[Outcome]) -> list[str]:
    """Return the sentences on results that are read from their records."""
    if not outcomes:
        return []
    by_run = defaultdict(list)
    for each in outcomes:
        by_run[_stamp(store.describe(_file(each.name)))].append(each.name)
    sentences = [f"Recorded {escape(stamp)}: {_links(names)}." for stamp, names in by_run.items()]
    read, tested = sum(each.read for each in outcomes), sum(each.tested for each in outcomes)
    if not tested:
        return [*sentences, "This build reran no job."]
    # A record that a rerun contradicts is never read.
    share = f"{tested:,} of {count(read, 'job')}"
    return [*sentences, f"This build reran {share}, whole or in part, with no disagreement."]


def _verdict(outcome: Outcome) -> str | None:
    """Return how results that were all computed now stand to their record, if they have one."""
    if run.current.commit and outcome.renewed:
        return "Recorded as"
    if outcome.differences:
        return "Differs from the record"
    return "Agrees with the record" if outcome.agreed else None


def _links(names: Iterable[str]) -> str:
    return ", ".join(
        f'<a class="record" href="{FOLDER}/{quote(name)}.csv" download>{escape(name)}</a>'
        for name in names
    )


def _stamp(about: Mapping[str, Any]) -> str:
    commit = f" at commit {about['commit'][:_SHORT]}" if about.get("commit") else ""
    edits = " with edits" if about.get("edited") else ""
    return f"on {about['date']}{commit}{edits} ({about['hardware']['cpu'] or 'unknown processor'})"


def _machine(about: Mapping[str, Any]) -> str:
    hardware = about["hardware"]
    generation = f"{hardware['generation']}, " if "generation" in hardware else ""
    cores = count(hardware["cores"], "core")
    return f"{cores} of {hardware['cpu']} ({generation}{hardware['system']})"


@functools.cache
def _here() -> dict[str, Any]:
    """Describe this build as a record describes its run."""
    commit, edited = git.checked_out()
    today = datetime.now(UTC).date().isoformat()
    return {"commit": commit, "edited": edited, "date": today, **store.machine()}


def _file(name: str) -> Path:
    """Return the table of a record: the new one, if this run is recording it."""
    renewed = Path(run.current.scratch or "", "renewed", f"{name}.csv")
    return renewed if run.current.scratch and renewed.exists() else paths.record(name)


def _outcomes() -> Path:
    return Path(str(run.current.scratch), "outcomes")


def _of_this_build() -> dict[str, Outcome]:
    """Return what the chapters have measured so far, at their published parameters."""
    files = _outcomes().glob("*.json") if run.current.scratch else []
    return {file.stem: Outcome(**json.loads(file.read_text("utf-8"))) for file in files}
