"""Act on what `records.measure` left in a run's scratch folder: check records, or rewrite them."""

import json
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from mdlab import paths
from mdlab.provenance import Outcome
from mdlib._files import replacing

#: The most differences that an error lists.
SHOWN = 20


def collect(scratch: Path) -> list[Outcome]:
    """Take the outcomes that have been left since the last call."""
    if not (file := scratch / "outcomes.jsonl").exists():
        return []
    lines = file.read_text("utf-8").splitlines()
    file.unlink()
    return [Outcome(**json.loads(line)) for line in lines]


def check(outcomes: Sequence[Outcome], recording: bool = False, whole: bool = False) -> None:
    """Say how many values agreed with the records, and raise ValueError unless all did.

    A record that was not compared fails too, and so does a job with no record, unless this build is
    `recording` it. If the build is of the `whole` book, every record must belong to a chapter.
    """
    # Several chapters may measure one experiment.
    outcomes = [each for at, each in enumerate(outcomes) if each not in outcomes[:at]]
    agreed = sum(outcome.agreed for outcome in outcomes)
    differences = [f"{o.name}: {line}" for o in outcomes for line in o.differences]
    print(f"Check: {agreed:,} values agreed with the records, and {len(differences):,} differed.")
    _refuse("the records differ:", differences)
    if absent := [outcome for outcome in outcomes if outcome.missing]:
        first = absent[0]
        raise ValueError(f"--check needs {first.missing[0]}, which is missing ({first.name})")

    kept = [outcome for outcome in outcomes if not (recording and outcome.renewed)]
    _refuse(
        "these have no record with the same arguments, data and code; --record makes one:",
        [f"{o.name}: {o.unrecorded:,} of {o.jobs:,} jobs" for o in kept if o.unrecorded],
    )
    unused = paths.record_names() - {outcome.name for outcome in outcomes} if whole else set()
    _refuse(
        "--check compared no value of these records:",
        [o.name for o in kept if o.runnable and not o.agreed]
        + [f"{name}, which no chapter measures" for name in sorted(unused)],
    )
    if kept and not agreed:
        raise ValueError("--check compared nothing: no job was both recomputed and recorded")


def record(outcomes: Sequence[Outcome], scratch: Path) -> None:
    """Rewrite the record of each experiment whose jobs were all run."""
    renewed = {outcome.name: outcome for outcome in outcomes if outcome.renewed}
    with ExitStack() as renames:  # every file is written before any replaces its predecessor
        for name in renewed:
            paths.record(name).parent.mkdir(parents=True, exist_ok=True)
            for target in (paths.record(name), paths.record(name).with_suffix(".json")):
                partial = renames.enter_context(replacing(target))
                shutil.copyfile(scratch / "renewed" / target.name, partial)
    for name, outcome in sorted({outcome.name: outcome for outcome in outcomes}.items()):
        if name in renewed:
            print(f"Recorded {name}: {renewed[name].jobs} jobs.")
        else:
            print(f"Kept the record {name}: {outcome.recomputed} of {outcome.jobs} jobs were run.")


def _refuse(head: str, lines: Sequence[str]) -> None:
    if lines:
        more = [f"and {len(lines) - SHOWN:,} more"] if len(lines) > SHOWN else []
        raise ValueError("\n  ".join([head, *lines[:SHOWN], *more]))
