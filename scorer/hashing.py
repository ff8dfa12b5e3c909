"""Hashes that are the same on every machine and in every release: stored ids depend on them."""

import hashlib
import json


def digest(*parts: object, length: int = 32) -> str:
    """Lower-case hex that identifies JSON-like values, whatever the order of their keys."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"), default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def uniform(salt: str, key: str) -> float:
    """A fixed draw from [0, 1). Each random stage has its own salt, so stages are independent."""
    hashed = hashlib.sha256(f"{salt}:{key}".encode(errors="backslashreplace")).digest()
    return (int.from_bytes(hashed[:8]) >> 11) / 2**53
