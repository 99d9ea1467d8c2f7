"""What git knows of the book's folder."""

import subprocess
from pathlib import Path

from mdlab import paths

#: The files that can change a result: code, chapters and pinned versions.
_CODE = ("*.py", "*.ipynb", "*.toml", "constraints.txt", "requirements-*.txt", ":!tests")


def committed(file: str) -> str | None:
    """Return a file of the book as it was last committed, or None if git does not have it."""
    return ask(paths.ROOT, "show", f"HEAD:./{file}")


def checked_out() -> tuple[str | None, bool]:
    """Return the book's commit, if it is a checkout, and whether its code has been edited since."""
    if not (paths.ROOT / ".git").exists():  # an installed book may lie inside another repository
        return None, False
    commit = ask(paths.ROOT, "rev-parse", "--verify", "HEAD")
    return commit and commit.strip(), bool(_edits())


def has_changed(folder: str, since: str) -> bool | None:
    """Return whether a folder differs from that of a commit, or None if git lacks the commit."""
    changed = ask(paths.ROOT, "diff", "--name-only", "--end-of-options", since, "--", folder)
    return None if changed is None or paths.INSTALLED else bool(changed)


def commit_to_record() -> str:
    """Return the commit that is checked out. Raise ValueError unless it has all of the code."""
    commit = ask(paths.ROOT, "rev-parse", "--verify", "HEAD")
    changed = _edits()
    if commit is None or changed is None:
        raise ValueError("--record needs a git checkout, since a record names its commit")
    if changed:
        files = ", ".join(line[3:] for line in changed.splitlines()[:5])
        raise ValueError(f"--record needs committed code, since a record names its commit: {files}")
    return commit.strip()


def _edits() -> str | None:
    return ask(paths.ROOT, "status", "--porcelain", "--untracked-files=all", "--", *_CODE)


def ask(folder: Path, *arguments: str) -> str | None:
    """Return what a git command prints in `folder`, or None if it fails."""
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, capture_output=True, encoding="utf-8"
        )
    except FileNotFoundError:  # git is not installed
        return None
    return None if done.returncode else done.stdout
