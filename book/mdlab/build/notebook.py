"""Execute one notebook with papermill, in this interpreter, and read its parameters."""

import ast
import dataclasses
import logging
import os
import re
import signal
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import CellTimeoutError
from nbformat import NotebookNode

from mdlab.build import claims, reaper
from mdlab.parameters import assignments
from mdlab.run import Run

#: Seconds to wait for the outputs of a cell that has finished.
OUTPUT_PATIENCE = 300
#: Errors whose message says all, so that a traceback would only hide it.
_PLAIN = ("ClaimError", "ParameterError", "RecordError", "SchedulerError")

# Whatever papermill logs, it also raises.
logging.getLogger("papermill").addHandler(logging.NullHandler())


class NotebookError(ValueError):
    """A notebook is malformed, or one of its cells failed. A note holds the cell's traceback."""


class _Log:
    """Stderr when it is not a terminal: each state of a progress bar gets a line of its own."""

    def write(self, text: str) -> None:
        sys.stderr.writelines(f"{line}\n" for line in text.splitlines() if line.strip())

    def flush(self) -> None:
        sys.stderr.flush()


def read(path: Path) -> NotebookNode:
    """Read a notebook."""
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise NotebookError(f"{path.name} is not a notebook: {error}") from error


def literal(text: str) -> Any:
    """Read a parameter's value from the command line: a Python literal, or else plain text."""
    try:
        # The value will be written back as source, which infinity does not survive.
        return ast.literal_eval(repr(ast.literal_eval(text)))
    except (ValueError, TypeError, SyntaxError):
        return text


def defaults(path: Path) -> dict[str, Any]:
    """Return the parameters that a notebook declares, with their values."""
    cells = tagged(read(path), "parameters")
    if len(cells) != 1:
        raise NotebookError(f"{path.name} needs one cell tagged parameters, and has {len(cells)}")
    try:
        return {name: ast.literal_eval(v) for name, v in assignments(cells[0].source).items()}
    except (ValueError, SyntaxError) as error:
        raise NotebookError(
            f"{path.name}: each line of the parameters cell must assign a literal to a name"
        ) from error


def execute(
    path: Path,
    parameters: Mapping[str, Any] | None,
    *,
    cwd: Path,
    run: Run | None = None,
    env: Mapping[str, str] | None = None,
    quiet: bool = False,
) -> NotebookNode:
    """Run a notebook, and return it with its outputs.

    What the cells write to stderr, progress bars included, goes to this process's stderr and is
    left out of the result. The result's parameters cell shows the values that were used. No process
    that the kernel started outlives the call.

    Parameters
    ----------
    path : Path
        The notebook, which is only read.
    parameters : mapping or None
        Python literals, for names that the parameters cell declares. None needs no such cell.
    cwd : Path
        The kernel's working folder.
    run : Run, optional
        The kernel's `mdlab.run.current`.
    env : mapping, optional
        Environment variables to add for the kernel.
    quiet : bool
        Drop what the cells write to stderr.

    Raises
    ------
    NotebookError
        With the notebook's name and the cause.
    """
    notebook = read(path)
    if parameters is not None:
        if unknown := sorted(set(parameters) - set(defaults(path))):
            raise NotebookError(f"{path.name} has no parameter {unknown[0]}")
        # Papermill's own injection adds a second cell, and turns a tuple into a string.
        (cell,) = tagged(notebook, "parameters")
        cell.source = assign(cell.source, parameters)

    kernels: list[int] = []
    live: list[NotebookNode] = []
    with _stopping(kernels) as stop_if_asked, ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mdlib-")))
        (ledger := scratch / "ledger").touch()
        environment = {**os.environ, "IPYTHONDIR": str(scratch), **(env or {})}
        # Workers that are killed cannot remove their own temporary files.
        environment["TMPDIR"] = str(scratch)
        environment |= dataclasses.replace(run or Run(), ledger=str(ledger)).environment()
        environment.pop("MPLBACKEND", None)
        environment["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # or Colab's ipykernel warns at start
        if not sys.stderr.isatty():
            environment.setdefault("TQDM_MININTERVAL", "15")
        # The kernel also sends us what it writes here. Its dying workers' last words are noise.
        log = stack.enter_context((scratch / "log").open("wb"))

        def started(pid: int) -> None:
            kernels.append(pid)
            stack.enter_context(reaper.guard(pid))
            stop_if_asked()

        stderr = sys.stderr if sys.stderr.isatty() else _Log()
        launch = {"cwd": str(cwd), "env": environment, "stdout": log, "stderr": log}
        try:
            notebook = papermill.execute_notebook(
                notebook,
                None,
                kernel_name="python3",
                language="python",
                kernel_manager_class=_kernel_manager(scratch, launch, started),
                extra_arguments=["--log-level=CRITICAL", "--HistoryManager.enabled=False"],
                progress_bar=False,
                request_save_on_cell_execute=False,
                stderr_file=None if quiet else stderr,
                start_timeout=180,
                iopub_timeout=OUTPUT_PATIENCE,
                raise_on_iopub_timeout=True,
                on_notebook_start=lambda notebook: live.append(notebook),
            )
        except papermill.PapermillExecutionError as error:
            raise _describe(path, error, live[0]) from error
        except CellTimeoutError as error:
            cause = f"a cell's output had not arrived {OUTPUT_PATIENCE} s after its end"
            raise NotebookError(f"{path.name}: {cause}; is the machine overloaded?") from error
        except RuntimeError as error:
            if live:
                cause = "the kernel died, perhaps out of memory"
            else:
                last = (scratch / "log").read_text(errors="replace").strip().rpartition("\n")[2]
                cause = f"the kernel did not start: {last or error}"
            raise NotebookError(f"{path.name}: {cause}") from error
        _check_complete(path, notebook, ledger.read_text("utf-8").split())
    return _tidy(notebook)


@contextmanager
def _stopping(kernels: list[int]) -> Iterator[Callable[[], None]]:
    """On Ctrl-C end the `kernels`, and raise later: nbclient cannot unwind from inside its loop."""
    asked = False

    def stop_if_asked() -> None:
        for pid in kernels if asked else []:
            reaper.send(pid)

    def ask(*_: Any) -> None:
        nonlocal asked
        asked = True
        stop_if_asked()

    kinds = (signal.SIGINT, signal.SIGTERM)
    ours = [kind for kind in kinds if signal.getsignal(kind) is signal.default_int_handler]
    try:
        with ExitStack() as stack:
            for kind in ours if threading.current_thread() is threading.main_thread() else []:
                stack.callback(signal.signal, kind, signal.signal(kind, ask))
            yield stop_if_asked
    finally:
        if asked:
            raise KeyboardInterrupt


def _kernel_manager(
    scratch: Path, launch: dict[str, Any], started: Callable[[int], None]
) -> type[AsyncKernelManager]:
    class Manager(AsyncKernelManager):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options)
            # With no folder to search, "python3" is this interpreter and not an installed kernel.
            self.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
            self.connection_file = str(scratch / "kernel.json")
            # Socket files cannot clash as ports do, but their paths must be short.
            if os.name == "posix" and len(os.fsencode(scratch)) < 90:
                self.transport, self.ip = "ipc", str(scratch / "ipc")

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            await super().start_kernel(**options | launch)
            # It leads a process group, which its workers and their children join.
            started(self.provisioner.pid)  # type: ignore[union-attr]

    return Manager


def with_sentences(cause: str, notebook: NotebookNode) -> str:
    """Quote, after the key of each claim in `cause`, the sentence that it marks."""

    def quoted(key: re.Match[str]) -> str:
        text = claims.sentence(notebook, key[0])
        return f'{key[0]}: "{text}"' if text else key[0]

    return re.sub(r"holds_\w+", quoted, cause)


def _describe(
    path: Path, error: papermill.PapermillExecutionError, notebook: NotebookNode
) -> NotebookError:
    cause = error.evalue
    if error.ename == "ClaimError":
        cause = with_sentences(cause, notebook)
    if error.ename == "TerminatedWorkerError":
        return NotebookError(f"{path.name}: a worker of a sweep died, perhaps out of memory")
    if error.ename in _PLAIN:
        return NotebookError(f"{path.name}: {' '.join(cause.split())}")
    cause = f"{error.ename}: {cause}".rstrip(": ")
    summary = NotebookError(f"{path.name}, cell {error.cell_index + 1}: {cause}")
    summary.add_note(re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(error.traceback)))
    return summary


def _check_complete(path: Path, notebook: NotebookNode, sent: list[str]) -> None:
    """Raise unless every cell ran, and every figure and table that was `sent` has arrived."""
    lost = Counter(sent)
    for number, cell in enumerate(notebook.cells, start=1):
        for output in cell.get("outputs", []):
            # To papermill, sys.exit() is a success, although the later cells never run.
            if output.output_type == "error":
                where = f"{path.name}, cell {number}"
                raise NotebookError(f"{where}: the notebook exited before its end")
            if "csv" in (about := output.get("metadata", {}).get("mdlib", {})):
                lost[about["name"] or about["kind"]] -= 1
    if +lost:
        raise NotebookError(f"{path.name}: shown, but lost before the page: {', '.join(+lost)}")


def _tidy(notebook: NotebookNode) -> NotebookNode:
    """Remove stderr, and the paths and times that papermill stores."""
    notebook.metadata.pop("papermill", None)
    for cell in notebook.cells:
        cell.metadata.pop("papermill", None)
        cell.metadata.pop("execution", None)
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return notebook


def tagged(notebook: NotebookNode, tag: str) -> list[NotebookNode]:
    """Return the cells that have a tag."""
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def assign(source: str, parameters: Mapping[str, Any]) -> str:
    """Replace the values in a parameters cell, keeping its comments."""
    # The parser counts columns in bytes.
    lines = source.encode().splitlines(keepends=True)
    nodes = [(node, name) for name, node in assignments(source).items() if name in parameters]
    for node, name in sorted(nodes, key=lambda n: (n[0].lineno, n[0].col_offset), reverse=True):
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        before, after = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
        lines[first : last + 1] = [before + repr(parameters[name]).encode() + after]
    return b"".join(lines).decode()
