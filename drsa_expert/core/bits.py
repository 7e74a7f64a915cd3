"""Sets as bits: of 64-bit words for kernels and NumPy, and of Python integers for searches."""

from collections.abc import Iterator

import numpy as np


def pack(members: np.ndarray) -> np.ndarray:
    """Rows of booleans as rows of words; member i is bit i % 64 of word i // 64."""
    rows, size = members.shape
    packed = np.zeros((rows, (size + 63) // 64 * 8), np.uint8)
    packed[:, : (size + 7) // 8] = np.packbits(members, axis=1, bitorder="little")
    return packed.view(np.uint64)


def as_integers(words: np.ndarray) -> list[int]:
    """Rows of words as Python integers."""
    return [int.from_bytes(row.tobytes(), "little") for row in words]


def elements(members: int) -> Iterator[int]:
    """The set bits of an integer, from the lowest."""
    while members:
        lowest = members & -members
        yield lowest.bit_length() - 1
        members ^= lowest


def transpose(sets: list[int]) -> list[int]:
    """For each element, the positions of the sets that hold it."""
    size = max(sets, default=0).bit_length()
    width = size // 8 + 1
    raw = np.frombuffer(b"".join(members.to_bytes(width, "little") for members in sets), np.uint8)
    return as_integers(pack(unpack(raw.reshape(-1, width), size).T))


def unpack(words: np.ndarray, size: int) -> np.ndarray:
    """Rows of words as rows of `size` booleans: the reverse of `pack`."""
    return np.unpackbits(words.view(np.uint8), axis=-1, count=size, bitorder="little").view(bool)
