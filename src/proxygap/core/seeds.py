"""Seeds that are the same in every process and unrelated to their neighbours."""

import hashlib


def derive_seed(*parts: object) -> int:
    """A 63-bit seed from strings and numbers. With `seed + index`, runs would share tasks."""
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1
