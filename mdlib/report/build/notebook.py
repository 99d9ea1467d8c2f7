"""Execute one notebook with papermill, in this interpreter, and read its parameters."""

import ast
import os
import re
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode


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
    cells = _tagged(read(path), "parameters")
    if len(cells) != 1:
        raise NotebookError(f"{path.name} needs one cell tagged parameters, and has {len(cells)}")
    try:
        return {name: ast.literal_eval(v) for name, v in _assignments(cells[0].source).items()}
    except (ValueError, SyntaxError) as error:
        raise NotebookError(
            f"{path.name}: each line of the parameters cell must assign a literal to a name"
        ) from error


def execute(
    path: Path,
    parameters: Mapping[str, Any],
    *,
    cwd: Path,
    env: Mapping[str, str] | None = None,
) -> NotebookNode:
    """Run a notebook, and return it with its outputs.

    What the cells write to stderr, progress bars included, goes to this process's stderr and is
    left out of the result. The result's parameters cell shows the values that were used.

    Parameters
    ----------
    path : Path
        The notebook, which is only read.
    parameters : mapping
        Python literals, for names that the parameters cell declares.
    cwd : Path
        The kernel's working folder.
    env : mapping, optional
        Environment variables to add for the kernel.

    Raises
    ------
    NotebookError
        With the notebook's name and the cause.
    """
    if unknown := sorted(set(parameters) - set(defaults(path))):
        raise NotebookError(f"{path.name} has no parameter {unknown[0]}")
    notebook = read(path)
    # Papermill's own injection adds a second cell, and turns a tuple into a string.
    (cell,) = _tagged(notebook, "parameters")
    cell.source = _assign(cell.source, parameters)

    with tempfile.TemporaryDirectory(prefix="mdlib-") as scratch:
        environment = {**os.environ, "IPYTHONDIR": scratch, **(env or {})}
        environment.pop("MPLBACKEND", None)
        if not sys.stderr.isatty():
            environment.setdefault("TQDM_MININTERVAL", "15")
        try:
            notebook = papermill.execute_notebook(
                notebook,
                None,
                kernel_name="python3",
                language="python",
                kernel_manager_class=_kernel_manager(Path(scratch), cwd, environment),
                extra_arguments=["--log-level=CRITICAL", "--HistoryManager.enabled=False"],
                progress_bar=False,
                request_save_on_cell_execute=False,
                stderr_file=sys.stderr if sys.stderr.isatty() else _Log(),
                start_timeout=180,
            )
        except papermill.PapermillExecutionError as error:
            raise _describe(path, error) from error
        except DeadKernelError as error:
            raise NotebookError(f"{path.name}: the kernel died, perhaps out of memory") from error
    # To papermill, sys.exit() is a success, although the later cells never run.
    for number, cell in enumerate(notebook.cells, start=1):
        if any(output.output_type == "error" for output in cell.get("outputs", [])):
            raise NotebookError(f"{path.name}, cell {number}: the notebook exited before its end")
    return _tidy(notebook)


def _kernel_manager(scratch: Path, cwd: Path, env: dict[str, str]) -> type[AsyncKernelManager]:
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
            await super().start_kernel(**options | {"cwd": str(cwd), "env": env})

    return Manager


def _describe(path: Path, error: papermill.PapermillExecutionError) -> NotebookError:
    cause = f"{error.ename}: {error.evalue}".rstrip(": ")
    summary = NotebookError(f"{path.name}, cell {error.cell_index + 1}: {cause}")
    summary.add_note(re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(error.traceback)))
    return summary


def _tidy(notebook: NotebookNode) -> NotebookNode:
    """Remove stderr, and the paths and times that papermill stores."""
    notebook.metadata.pop("papermill", None)
    for cell in notebook.cells:
        cell.metadata.pop("papermill", None)
        cell.metadata.pop("execution", None)
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return notebook


def _tagged(notebook: NotebookNode, tag: str) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def _assignments(source: str) -> dict[str, ast.expr]:
    values = {}
    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if (
                value is not None
            ):
                values[name] = value
            case _:
                raise ValueError(f"not an assignment: {ast.unparse(statement)}")
    return values


def _assign(source: str, parameters: Mapping[str, Any]) -> str:
    """Replace the values in a parameters cell, keeping its comments."""
    # The parser counts columns in bytes.
    lines = source.encode().splitlines(keepends=True)
    nodes = [(node, name) for name, node in _assignments(source).items() if name in parameters]
    for node, name in sorted(nodes, key=lambda n: (n[0].lineno, n[0].col_offset), reverse=True):
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        before, after = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
        lines[first : last + 1] = [before + repr(parameters[name]).encode() + after]
    return b"".join(lines).decode()
