import os
import sys

from proxygap.core.user_code import import_object


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(sys, "path", [*sys.path])
    file = tmp_path / "grader.py"
    for value in (1, 2):
        file.write_text(f"WEIGHT = {value}\n")
        os.utime(file, (1e9, 1e9))
        assert import_object(f"{file}:WEIGHT") == value
