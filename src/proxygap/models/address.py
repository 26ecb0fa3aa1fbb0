"""Where an endpoint is and the secrets that open it, kept apart so that none is ever shown."""

import os
import re
from base64 import b64encode
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from proxygap.core.errors import InputError

DEFAULT_KEY_VAR = "OPENAI_API_KEY"
REDACTED = "[redacted]"
# A shorter secret is a placeholder such as EMPTY, and hiding it would change honest answers.
SHORTEST_SECRET_IN_ANSWERS = 8
_KEY_LIKE_SEGMENT = re.compile(r"(?=.*\d).{12,}|.{20,}")


class Address:
    """Of the URL, only `origin` may be stored or shown: any other part can hold a key."""

    def __init__(self, url: str, key_var: str | None = None) -> None:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not url.isprintable() or " " in url:
            raise InputError(
                "-b (or OPENAI_BASE_URL) is not a valid URL; write it like http://localhost:8000/v1"
            )
        self.origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        self.path = parts.path.rstrip("/").removesuffix("/chat/completions")
        self.query = dict(parse_qsl(parts.query))
        self.key_var = key_var or DEFAULT_KEY_VAR
        self.key = _read_key(key_var)
        self.headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        secrets = [
            self.key,
            *(value for name, value in self.query.items() if "version" not in name),
            *filter(_KEY_LIKE_SEGMENT.fullmatch, self.path.split("/")),
        ]
        if parts.username or parts.password:
            user, password = unquote(parts.username or ""), unquote(parts.password or "")
            token = b64encode(f"{user}:{password}".encode()).decode()
            self.headers["Authorization"] = f"Basic {token}"
            secrets += [password or user, token]
        spellings = {spelled for secret in secrets for spelled in (secret, quote(secret, safe=""))}
        self._secrets = sorted(filter(None, spellings), key=len, reverse=True)

    def redact(self, text: str, shortest: int = 3) -> str:
        """Hide every secret of at least `shortest` characters: servers echo what they are sent."""
        for secret in self._secrets:
            if len(secret) >= shortest:
                text = text.replace(secret, REDACTED)
        return text


def _read_key(key_var: str | None) -> str:
    if key_var is not None and not os.environ.get(key_var, "").strip():
        # What doesn't look like a variable's name may be the key itself.
        if re.fullmatch(r"[A-Z]+\d?(_[A-Z]+\d?)*", key_var):
            raise InputError(f"-k names {key_var}, which is not set; export it, or leave out -k")
        raise InputError(
            "-k names no variable that is set; give it the variable's name, not the key itself"
        )
    name = key_var or DEFAULT_KEY_VAR
    key = os.environ.get(name, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{name} holds characters that no key has; set it again")
    return key
