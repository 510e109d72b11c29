"""Where the folders of data files that ship with the package are: theorems, algorithms and examples."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
HOME = _PACKAGE if (_PACKAGE / "theorems").is_dir() else _PACKAGE.parent  # in a wheel, or else in a clone
