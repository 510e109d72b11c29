"""Reading large tables: processor time and peak memory of a fresh process, beside `numpy.loadtxt`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

TIMED = """
import resource, sys, time, pathlib
began, file = time.process_time(), pathlib.Path(sys.argv[1])
{}
seconds, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(f"{{seconds:.1f}} s, {{peak / (1e6 if sys.platform == 'darwin' else 1e3):,.0f}} MB", end="")
"""
READERS = {
    "boundcheck": "from boundcheck.readers.dataset import Choice, read_dataset\n"
    "read_dataset(file, Choice(), numeric_target=True)",
    "loadtxt": "import numpy; numpy.loadtxt(file, delimiter=',')",
}


def main():
    rng = np.random.default_rng(0)
    pixels = rng.integers(256, size=(1000, 785)) * (rng.random((1000, 785)) < 0.2)
    tables = {
        "1,000,000 x 50, 6 digits": (rng.standard_normal((1000, 51)), "%.6g", 1000),
        "1,000,000 x 50, 17 digits": (rng.standard_normal((1000, 51)), "%.17g", 1000),
        "60,000 x 784 pixels": (pixels, "%d", 60),
    }
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "table.csv"
        for name, (rows, digits, copies) in tables.items():
            np.savetxt(file, rows, digits, ",")
            with file.open("ab") as longer:
                longer.writelines([file.read_bytes()] * (copies - 1))
            for reader, code in READERS.items():
                figures = subprocess.check_output([sys.executable, "-c", TIMED.format(code), file], text=True)
                print(f"{name:28}{reader:12}{figures}", flush=True)


if __name__ == "__main__":
    main()
