import struct

import numpy as np
import pytest


@pytest.fixture(scope="session")
def write_idx():
    def write(folder, train, test):
        """Each split is a pair of pixels and labels."""
        folder.mkdir(exist_ok=True)
        for name, (pixels, labels) in {"train": train, "t10k": test}.items():
            header = struct.pack(">4I", 2051, *pixels.shape)
            (folder / f"{name}-images-idx3-ubyte").write_bytes(header + pixels.astype(np.uint8).tobytes())
            header = struct.pack(">2I", 2049, len(labels))
            (folder / f"{name}-labels-idx1-ubyte").write_bytes(header + labels.astype(np.uint8).tobytes())
        return folder

    return write


@pytest.fixture(scope="session")
def data(tmp_path_factory, write_idx):
    """Noisy copies of ten patterns of 4 by 4, sorted by label."""
    rng = np.random.default_rng(0)
    patterns = rng.uniform(0, 255, (10, 4, 4))
    splits = [np.repeat(np.arange(10), count) for count in (30, 12)]
    noisy = [(rng.normal(patterns[labels], 80).clip(0, 255), labels) for labels in splits]
    return write_idx(tmp_path_factory.mktemp("images"), *noisy)
