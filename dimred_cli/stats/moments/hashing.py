"""Hashes that are the same in every process, so that folds and samples depend on a row and not on its position."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from dimred_cli.core.arrays import Array


def text_hashes(texts: Sequence[str]) -> Array:
    """Return 64 bits for each text."""
    digests = (blake2b(text.encode(errors="backslashreplace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), dtype="<u8")


def scrambled(bits: Array) -> Array:
    """Return each 64-bit word mixed by the finaliser of SplitMix64."""
    bits = bits ^ (bits >> np.uint64(30))
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def row_hashes(values: Array, salts: Array) -> Array:
    """Return 64 bits for each row. With a salt from each variable's name, the columns' order changes nothing."""
    # Adding zero makes -0.0 and 0.0 alike.
    return scrambled((values + 0.0).view(np.uint64) ^ salts).sum(axis=1, dtype=np.uint64)
