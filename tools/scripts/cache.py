"""The directory, outside the checkout, that holds downloads and other results worth keeping."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path


def cache_root() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("UNDERSTUDY_CACHE") or user_cache / "understudy").absolute()


def cached_directory(name: str, fill: Callable[[Path], None]) -> Path:
    """Calls `fill` on an empty directory the first time. An interrupted or concurrent call leaves no half result."""
    directory = cache_root() / name
    if not directory.exists():
        directory.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
            draft = Path(scratch) / "draft"
            draft.mkdir()
            fill(draft)
            try:
                draft.rename(directory)
            except OSError:
                if not directory.exists():
                    raise
    return directory
