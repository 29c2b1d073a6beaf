"""Whether a folder takes files."""

from __future__ import annotations

from pathlib import Path
from uuid import uuid4


def check_writable(folder: Path) -> None:
    """Raise the `OSError` that writing there gives. On Windows `tempfile` would try for ever."""
    trial = folder / f".{uuid4().hex}"
    trial.touch(exist_ok=False)
    trial.unlink()
