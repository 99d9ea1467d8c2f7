import shutil

import pytest

from mdlab import paths
from mdlab.build import outcomes
from mdlab.provenance import Outcome


def outcome(name="line", **fields):
    usual = dict(jobs=3, runnable=3, unrecorded=0, missing=[], recomputed=3, agreed=3, renewed=True)
    return Outcome(name, **usual | fields)


@pytest.fixture
def results(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "ROOT", tmp_path)
    return tmp_path / "data" / "results"


def scratch(folder, *names):
    """Return a run's folder, in which each file of the records `names` holds the folder's name."""
    (folder / "renewed").mkdir(parents=True)
    for name in names:
        for suffix in ("csv", "json"):
            (folder / "renewed" / f"{name}.{suffix}").write_text(folder.name)
    return folder


def test_check_counts_the_values_of_a_shared_experiment_once(capsys):
    outcomes.check([outcome(), outcome("other", agreed=4), outcome()])
    assert "7 values agreed" in capsys.readouterr().out


def test_a_job_without_a_record_passes_only_if_it_is_being_recorded():
    outcomes.check([outcome(unrecorded=2)], recording=True)
    with pytest.raises(ValueError, match="no record"):
        outcomes.check([outcome(unrecorded=2, renewed=False)], recording=True)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"differences": ["y moved"] * 25}, "(?s)line: y moved.*and 5 more"),
        ({"missing": ["WordNet"]}, "needs WordNet"),
        ({"unrecorded": 2}, "(?s)no record.*line: 2 of 3 jobs"),
        ({"agreed": 0, "recomputed": 0}, "compared no value of these records:\n  line$"),
    ],
)
def test_check_fails_whatever_the_other_records_do(fields, cause):
    with pytest.raises(ValueError, match=cause):
        outcomes.check([outcome("sound"), outcome(**fields)])


def test_a_record_that_cannot_run_here_need_not_be_compared():
    absent = outcome(runnable=0, recomputed=0, agreed=0)
    outcomes.check([outcome("sound"), absent])
    with pytest.raises(ValueError, match="compared nothing"):
        outcomes.check([absent])


def test_in_the_whole_book_every_record_belongs_to_a_chapter(results, tmp_path):
    outcomes.record([outcome(), outcome("stray")], scratch(tmp_path / "run", "line", "stray"))
    outcomes.check([outcome()])
    with pytest.raises(ValueError, match="stray, which no chapter measures"):
        outcomes.check([outcome()], whole=True)


def test_only_whole_experiments_are_recorded(results, tmp_path):
    part = outcome("part", recomputed=2, renewed=False)
    outcomes.record([outcome(), part], scratch(tmp_path / "run", "line", "part"))
    assert {path.name for path in results.iterdir()} == {"line.csv", "line.json"}


def test_a_failed_write_changes_no_record(results, tmp_path, monkeypatch):
    def copy(source, target):
        target.write_text("half")
        if source.name == "b.json":
            raise OSError("No space left on device")

    outcomes.record([outcome("a")], scratch(tmp_path / "old", "a"))
    monkeypatch.setattr(shutil, "copyfile", copy)
    with pytest.raises(OSError, match="No space"):
        outcomes.record([outcome("a"), outcome("b")], scratch(tmp_path / "new", "a", "b"))
    assert [path.read_text() for path in results.iterdir()] == ["old", "old"]
