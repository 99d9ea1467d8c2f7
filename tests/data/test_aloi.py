import gzip

import numpy as np

from mdlib import load_aloi


def test_the_lines_are_parsed(tmp_path, monkeypatch):
    (tmp_path / "train").write_bytes(gzip.compress(b"3 | 1:2 128:9\n1000 | 5:1\n"))
    (tmp_path / "test").write_bytes(gzip.compress(b"7 | 2:4\n"))
    monkeypatch.setattr("mdlib.data.aloi.fetch", lambda *_: [tmp_path / "train", tmp_path / "test"])
    X, y, X_test, y_test = load_aloi()
    expected = np.zeros((3, 128), np.float32)
    expected[[0, 0, 1, 2], [0, 127, 4, 1]] = 2, 9, 1, 4
    np.testing.assert_array_equal(np.vstack([X, X_test]), expected, strict=True)
    assert (y.tolist(), y_test.tolist()) == ([3, 1000], [7])


def test_the_real_files_are_the_published_split(aloi):
    X, y, X_test, y_test = aloi
    assert (X.shape, X_test.shape, X.dtype) == ((97_200, 128), (10_800, 128), np.float32)
    assert np.bincount(np.concatenate([y, y_test])).tolist() == [0] + [108] * 1000
    assert np.unique(X).tolist() == list(range(10))
