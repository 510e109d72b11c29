import numpy as np
import pytest
from known import write_idx


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Noisy copies of ten patterns of 4 by 4, sorted by label."""
    rng = np.random.default_rng(0)
    patterns = rng.uniform(0, 255, (10, 4, 4))
    splits = [np.repeat(np.arange(10), count) for count in (30, 12)]
    noisy = [(rng.normal(patterns[labels], 80).clip(0, 255), labels) for labels in splits]
    return write_idx(tmp_path_factory.mktemp("images"), *noisy)
