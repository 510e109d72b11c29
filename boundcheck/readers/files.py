"""The start of a file, or the reason why there is none."""

from pathlib import Path

from boundcheck.errors import BoundcheckError, suggestion


def read_start(path: Path, size: int) -> bytes:
    """The first `size` bytes of a regular file."""
    try:
        if path.is_dir():
            raise BoundcheckError(f"{path} is a folder, not a file.")
        if not path.exists():
            neighbours = [other.name for other in path.parent.glob(f"*{path.suffix}")]
            raise BoundcheckError(f"{path} does not exist.{suggestion(path.name, sorted(neighbours))}")
        if not path.is_file():
            raise BoundcheckError(f"{path} is not a regular file.")
        with path.open("rb") as file:
            return file.read(size)
    except (OSError, ValueError) as error:
        raise BoundcheckError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from None
