"""One safetensors file with a versioned, checksummed JSON header."""

import hashlib
import json
import os
import shutil
import uuid
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy

from jnn.storage.tree import Arrays, UnnamedPartError, describe, rebuild

FORMAT = "jnn"
VERSION = 1

PathLike = str | os.PathLike[str]


def write(path: PathLike, value: Any, custom: Mapping[str, Any]) -> None:
    """Store `value`. Whatever goes wrong, an earlier file at `path` stays whole."""
    description, arrays = describe(value, custom)
    tree = json.dumps(description)
    header = {
        "format": FORMAT,
        "version": str(VERSION),
        "tree": tree,
        "sha256": _checksum(tree, arrays),
    }
    write_atomically(path, safetensors.numpy.save(arrays, header))


def read(path: PathLike, custom: Mapping[str, Any]) -> Any:
    """Load what `write` stored."""
    path = Path(path).expanduser()
    path.open("rb").close()  # For Python's own errors on a missing or unreadable file.
    try:
        with safetensors.safe_open(path, "np") as file:
            header = file.metadata() or {}
            _check_header(path, header)
            arrays = file.get_tensors()
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is not a jnn model file, or is cut short ({error}).") from None
    if header.get("sha256") != _checksum(header.get("tree", ""), arrays):
        raise ValueError(f"{path} is damaged: its checksum does not match its contents.")
    try:
        return rebuild(json.loads(header["tree"]), arrays, custom)
    except UnnamedPartError:
        raise
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a valid jnn model file: {error}.") from error


def check_writable(path: PathLike) -> Path:
    """Refuse a path that cannot take a file; return it with links resolved."""
    path = Path(path).expanduser().resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise PermissionError(f"Cannot write {path}: it or its folder is read-only.")
    if path.exists() and not path.is_file():
        raise ValueError(f"Cannot write {path}: it is not an ordinary file.")
    return path


def write_atomically(path: PathLike, content: bytes) -> None:
    """Write beside `path`, flush to the disk, and only then take its name."""
    path = check_writable(path)
    draft = path.with_name(_draft_name(path, uuid.uuid4().hex))
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def discard_drafts(path: Path) -> None:
    """Remove what processes that were killed while writing `path` left beside it."""
    for draft in path.parent.glob(_draft_name(path, "*")):
        draft.unlink(missing_ok=True)


def _draft_name(path: Path, unique: str) -> str:
    return f".jnn-{zlib.crc32(os.fsencode(path.name)):08x}-{unique}.tmp"


def _check_header(path: Path, header: dict[str, str]) -> None:
    version = header.get("version", "")
    if header.get("format") != FORMAT or not version.isdecimal():
        raise ValueError(f"{path} is a safetensors file, but not a jnn model file.")
    if int(version) > VERSION:
        raise ValueError(
            f"{path} has format version {version}, from a newer jnn; this one reads up to "
            f"version {VERSION}. Upgrade jnn."
        )


def _checksum(tree: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(tree.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
