import pytest

from mdlib import read_data


@pytest.fixture
def read(tmp_path):
    """Read a training file, and perhaps a test file, with these texts or bytes."""

    def read(*contents, **options):
        paths = [tmp_path / name for name in ("train.dat", "test.dat")[: len(contents)]]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_data(*paths, **options)

    return read
