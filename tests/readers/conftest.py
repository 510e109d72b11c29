import pytest

from boundcheck.readers.dataset import read_dataset


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it as a data set."""

    def save_and_read(content, *, name="data.csv", target=None, drop=(), numeric_target=False):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_dataset(tmp_path / name, target=target, drop=drop, numeric_target=numeric_target)

    return save_and_read
