import subprocess
import sys
import zipfile
from pathlib import Path

HEAVY = {
    *("IPython", "ipykernel", "jupyter_book", "jupyter_client", "jupyter_core", "myst_nb"),
    *("nbformat", "papermill", "sphinx", "bokeh", "matplotlib", "seaborn", "dask", "mdlib.report"),
}


def test_importing_mdlib_loads_no_jupyter_or_plotting_code():
    code = "import sys; from mdlib import *; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "mdlib" in loaded
    assert not loaded & HEAVY


SMALL_PROGRAM = """
import sys
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in sys.argv[1:] else find(name, *rest)
import mdlib
print(mdlib.__file__)
X = [[0.0, 1.0], [1.0, 0.0]] * 5
print(*mdlib.MirrorDescentClassifier().fit(X, ["a", "b"] * 5).predict(X[:2]))
mdlib.read_data("rows.csv")
"""


def test_the_small_wheel_fits_alone_and_says_what_else_to_install(tmp_path):
    core = Path(__file__).parents[1] / "core"
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, core]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert not [name for name in wheel.namelist() if name.startswith("mdlib/report")]
        wheel.extractall(tmp_path)
    command = [sys.executable, "-c", SMALL_PROGRAM, "pandas", "pooch"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == f"{tmp_path / 'mdlib/__init__.py'}\na b\n", done.stderr
    assert done.stderr.endswith("read_data needs pandas: pip install pandas\n")
