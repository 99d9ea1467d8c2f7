"""One value that describes the run which this process belongs to."""

import dataclasses
import json
import os
from dataclasses import dataclass

PROFILES = ("quick", "default", "full")
#: The variable in which a command hands its `Run` to the kernels that it starts.
VARIABLE = "MDLIB_RUN"
#: The file, in the scratch folder of a full run, that lists a chapter's contradicted sentences.
CONTRADICTIONS = "contradictions.txt"


@dataclass
class Run:
    """What a command asks of a chapter. The defaults suit a notebook that is run by hand.

    Attributes
    ----------
    profile : {"quick", "default", "full"}
        How much to recompute. `parameters.check` takes it from the chapter's parameters.
    published : bool
        Whether those parameters are the book's own, so that a contradicted sentence is an error.
    root : str or None
        The book's folder, if it is not this package's own.
    folder : str
        Where the command was given. A reader's relative paths start there.
    scratch : str or None
        Where the chapters leave their outcomes for the command.
    ledger : str or None
        The file in which a kernel lists its figures and tables, so that a lost one is noticed.
    journal : str or None
        Where finished jobs are kept, so that none is run twice.
    scheduler : str or None
        The address of a Dask cluster.
    check : bool
        Whether every record must be compared, in any profile.
    commit : str or None
        The commit that new records will name. None unless the run is recording.
    began : float or None
        When the command was given, in seconds since the epoch.
    jobs_due, seconds_due
        How many jobs the whole run expects to make, and what they cost when they were recorded.
    """

    profile: str = "default"
    published: bool = True
    root: str | None = None
    folder: str = "."
    scratch: str | None = None
    ledger: str | None = None
    journal: str | None = None
    scheduler: str | None = None
    check: bool = False
    commit: str | None = None
    began: float | None = None
    jobs_due: int = 0
    seconds_due: float = 0.0

    def environment(self) -> dict[str, str]:
        """Return the variable that makes this the `current` run of another process."""
        return {VARIABLE: json.dumps(dataclasses.asdict(self))}


current = Run(**json.loads(os.environ.get(VARIABLE, "{}")))
