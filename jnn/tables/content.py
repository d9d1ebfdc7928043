"""A file's bytes. Text stays in UTF-8, since a large file's every copy takes as long as parsing."""

import mmap
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from jnn.tables.limits import MAX_BYTES, check_limit

Content = bytes | mmap.mmap

_BLOCK = 1 << 18  # Small enough to stay in the processor's cache.
_ADVICE = "Name its encoding, as in --encoding cp1252 or --encoding utf-16."


def content_of(path: Path) -> Content:
    """The file, mapped into memory unless it is a pipe."""
    size = path.stat().st_size
    check_limit(size, MAX_BYTES, "bytes")
    with path.open("rb") as file:
        if size and path.is_file():
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        content = file.read(MAX_BYTES + 1)
    check_limit(len(content), MAX_BYTES, "bytes or more")
    return content


def as_utf8(content: Content, encoding: str | None) -> Content:
    """Text in the stated encoding, by default UTF-8, as checked UTF-8."""
    name = encoding or "UTF-8"
    try:
        content = content if encoding is None else str(content, encoding).encode()
        ends = pa.py_buffer(np.array([0, len(content)], np.int64))
        pa.LargeStringArray.from_buffers(1, ends, pa.py_buffer(content)).validate(full=True)
    except LookupError:
        raise ValueError(f"--encoding {name} is not an encoding of text.") from None
    except (UnicodeError, pa.ArrowInvalid):
        raise ValueError(f"It is not text in the {name} encoding. {_ADVICE}") from None
    if (nul := content.find(b"\0")) >= 0:
        line = line_count(memoryview(content)[: nul + 1])
        raise ValueError(f"Line {line} has a NUL character, so it is not {name} text. {_ADVICE}")
    return content


def as_text(utf8: Content | memoryview) -> str:
    """The text, with one kind of line end."""
    return str(utf8, "utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")


def line_count(text: memoryview) -> int:
    """The lines of a text that does not end with a line end. Mixed ends are counted short."""
    return 1 + sum(
        int(np.count_nonzero(block == ord("\n")) or np.count_nonzero(block == ord("\r")))
        for block in _blocks(text)
    )


def line_edges(text: memoryview) -> np.ndarray:
    """Where each line starts, and where the last ends. Only line feeds count."""
    ends = [np.flatnonzero(b == ord("\n")) + k * _BLOCK + 1 for k, b in enumerate(_blocks(text))]
    edges = np.concatenate([[0], *ends])
    return edges if edges[-1] == len(text) else np.append(edges, len(text))


def single_spaced(text: memoryview) -> memoryview:
    """Aligned text with one space between cells, and none around a line."""
    result, size = np.empty(len(text) + 1, np.uint8), 1
    result[0] = ord("\n")
    for start in range(0, len(text), _BLOCK):
        block = np.frombuffer(text[start : start + _BLOCK + 1], np.uint8)
        # Of each run of spaces, keep the last; then drop those that start a line.
        kept = (block[:-1] != ord(" ")) | (block[1:] > ord(" "))
        last = block[-1:] if start + _BLOCK >= len(text) else block[:0]
        block = np.concatenate([result[size - 1 : size], block[:-1][kept], last])
        leading = (block[1:] == ord(" ")) & (block[:-1] < ord(" "))
        block = block[1:][~leading] if leading.any() else block[1:]
        result[size : size + len(block)] = block
        size += len(block)
    return result[1:size].data


def _blocks(text: memoryview) -> Iterator[np.ndarray]:
    values = np.frombuffer(text, np.uint8)
    return (values[start : start + _BLOCK] for start in range(0, len(values), _BLOCK))
