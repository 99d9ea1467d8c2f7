"""numba's cache heals after an upgrade and after damage."""

import runpy
import shutil

import numba
import pytest

from mdlib._solvers import compiled


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Return a function that loads a copy of compiled.py and a kernel, as a new process would."""
    shutil.copy(compiled.__file__, tmp_path)
    (tmp_path / "kernel.py").write_text("def kernel(x):\n    return x + 1\n")
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("os.register_at_fork", lambda **hooks: None, raising=False)

    def was_cached():
        decorate = runpy.run_path(str(tmp_path / "compiled.py"))["compiled"]()
        kernel = decorate(runpy.run_path(str(tmp_path / "kernel.py"), run_name="runpy")["kernel"])
        assert kernel(1) == 2
        return bool(kernel.stats.cache_hits)

    assert [was_cached(), was_cached()] == [False, True]
    return was_cached


def test_an_upgrade_of_compiled_py_alone_renews_the_cache(start, tmp_path):
    path = tmp_path / "compiled.py"
    path.write_text(path.read_text("utf-8").replace('"fastmath": vector', '"fastmath": True'))
    assert [start(), start()] == [False, True]


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 0xFF]) + content[middle + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda content: b"", lambda content: content[:-40], lambda content: content[::-1], flipped],
    ids=["empty", "cut short", "garbled", "one byte"],
)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"], ids=["index", "code"])
def test_a_damaged_file_is_written_again(suffix, damage, start, tmp_path):
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert [start(), start()] == [False, True]
