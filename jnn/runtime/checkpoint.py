"""A file in which a run keeps its progress, and from which only the same run resumes."""

import math
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jnn.runtime import devices
from jnn.storage import file
from jnn.storage.digest import digest

SECONDS = 2.0  # The least time between two writes.
SHARE = 0.05  # The most of a run's time that goes to writing.


class Checkpoint:
    """With `path=None`, it reads and writes nothing."""

    def __init__(self, path: file.PathLike | None, settings: dict[str, str] | None = None) -> None:
        if not isinstance(path, str | os.PathLike | None):
            raise ValueError(f"checkpoint must be the path of a file, not {path!r}.")
        self._path = None if path is None else file.check_writable(path)
        self._settings, self._due = settings or {}, -math.inf

    def of(self, **settings: Any) -> "Checkpoint":
        """The same file, for a run that also has these settings."""
        if self._path is None:
            return self
        digests = {name: digest(value) for name, value in settings.items()}
        return Checkpoint(self._path, self._settings | digests)

    def including(self, other: "Checkpoint") -> "Checkpoint":
        """The same file, for a run that also has the settings of `other` that this one lacks."""
        missing = {name: d for name, d in other._settings.items() if name not in self._settings}
        return Checkpoint(self._path, self._settings | missing)

    def read(self) -> Any:
        """The progress so far, or None if the run has yet to start."""
        if (path := self._path) is None:
            return None
        exists = path.exists()
        if devices.agreed(exists) != exists:
            raise ValueError(f"The checkpoint {path} must be on a disk that all processes share.")
        if devices.leads():
            file.discard_drafts(path)
        return self._checked(path, file.read(path, {})) if exists else None

    def offer(self, progress: Callable[[], Any]) -> None:
        """Write, if it is time to."""
        if time.monotonic() >= self._due:
            self.write(progress)

    def write(self, progress: Callable[[], Any]) -> None:
        """Replace the file whole, or not at all."""
        if self._path is None or not devices.leads():
            return
        started = time.monotonic()
        try:
            file.write(self._path, {"settings": self._settings, "progress": progress()}, {})
        except OSError as error:
            cause = f"Cannot write the checkpoint ({error.strerror}); the last one is whole"
            raise OSError(error.errno, cause, str(self._path)) from error
        self._due = started + max(SECONDS, (time.monotonic() - started) / SHARE)

    def _checked(self, path: Path, content: Any) -> Any:
        if not (isinstance(content, dict) and content.keys() == {"settings", "progress"}):
            raise ValueError(f"{path} holds a model, not a checkpoint. Choose another path.")
        theirs, ours = content["settings"], self._settings
        # Later settings may follow from earlier ones, so the first to differ is the cause.
        for name in ("function", *ours, *theirs):
            if theirs.get(name) != ours.get(name):
                raise ValueError(
                    f"The checkpoint {path} is of a run that differs in {name}. To resume it, "
                    "repeat that run's call; to start afresh, delete it or choose another path."
                )
        return content["progress"]
