"""Replace a report's page, and remove the figures and tables that only the earlier one had."""

import hashlib
from collections.abc import Collection, Iterable
from pathlib import Path

from proxygap.core.files import write_file, writing_to

_RECEIPT = "<!-- Written with this page: "


def replace_page(page: Path, html: str, files: Collection[Path], folders: Iterable[Path]) -> None:
    """`files` were just written, each in one of `folders`.

    A page ends with the name and hash of each of its files. Only a file that still matches is
    removed, so one that the user added or edited stays.
    """
    with writing_to(page.parent):
        earlier = _receipt_in(page)
        for file in [file for folder in folders for file in folder.glob("*")]:
            is_left_over = file.name in earlier and file not in files and file.is_file()
            if is_left_over and _hash(file) == earlier[file.name]:
                file.unlink()
        receipt = " ".join(f"{file.name}:{_hash(file)}" for file in files)
    write_file(page, f"{html}\n{_RECEIPT}{receipt} -->\n")


def _receipt_in(page: Path) -> dict[str, str]:
    text = page.read_text(encoding="utf-8", errors="replace") if page.is_file() else ""
    _, found, receipt = text.rpartition(_RECEIPT)
    return dict(entry.partition(":")[::2] for entry in receipt.split()) if found else {}


def _hash(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
