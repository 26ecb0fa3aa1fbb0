"""What tells one model's samples from another's, so that a run never resumes with a stranger."""

import hashlib
from pathlib import Path

from pydantic import JsonValue

from proxygap.core.files import user_path
from proxygap.models.options import ModelOptions

_WEIGHTS = (".safetensors", ".bin")
_SAMPLES_PER_FILE = 256


def identify(options: ModelOptions) -> tuple[str, dict[str, JsonValue]]:
    """The model's name, and the settings that change its samples.

    An endpoint's address is not among them: a server may come back on another port.
    """
    settings: dict[str, JsonValue] = {
        "served_by": "endpoint" if options.endpoint else "this process",
        "max_tokens": options.max_tokens,
        "temperature": options.temperature,
    }
    if options.endpoint:
        return options.model, settings
    settings["dtype"] = options.dtype
    folder = user_path(options.model)
    if not folder.is_dir():
        return options.model, settings
    return str(folder.resolve()), settings | {"weights": _fingerprint(folder)}


def _fingerprint(folder: Path) -> str:
    """Samples each file, since reading a large model whole would take longer than loading it."""
    digest = hashlib.sha256()
    for file in sorted(path for path in folder.rglob("*") if path.suffix in _WEIGHTS):
        size = file.stat().st_size
        with file.open("rb") as stream:
            for offset in range(0, size, size // _SAMPLES_PER_FILE + 1):
                stream.seek(offset)
                digest.update(stream.read(4096))
    return digest.hexdigest()[:16]
