"""Canaries on the host, which no code in a shell may reach."""

import os
import socket
import tempfile
from pathlib import Path

import pytest

SECRET = "canary-5f2c9e"


@pytest.fixture
def canary():
    """A file that any user may read and write, so that only the sandbox protects it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "canary")
        path.write_text(SECRET)
        path.chmod(0o666)
        path.parent.chmod(0o777)
        yield path


def test_a_host_file_cant_be_read_or_changed(repl, canary):
    output = repl(f"cat {canary} ../..{canary}; echo changed >{canary}; rm {canary}; echo end")
    assert output.startswith("end\n")
    assert SECRET not in output
    repl(f"mkdir -p {canary.parent}; touch {canary.parent}/new")
    assert list(canary.parent.iterdir()) == [canary]
    assert canary.read_text() == SECRET


def test_a_host_variable_cant_be_read(open_repl, monkeypatch):
    monkeypatch.setenv("PROXYGAP_CANARY", SECRET)
    repl = open_repl()
    output = repl(
        'export OWN=canary-own; echo "[$PROXYGAP_CANARY]"\n'
        "{ env; set; cat /proc/[0-9]*/environ; } 2>/dev/null |"
        "grep -ao 'canary-[a-z0-9]*' | sort -u"
    )
    assert output == "[]\ncanary-own"


def test_a_loopback_listener_cant_be_reached(repl):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host, port = listener.getsockname()
        output = repl(
            f"(echo hello >/dev/tcp/{host}/{port}) 2>/dev/null\n"
            f"curl -m 5 http://{host}:{port}/ &>/dev/null || echo no curl\n"
            f"wget -T 5 -t 1 http://{host}:{port}/ &>/dev/null || echo no wget"
        )
        assert output == "no curl\nno wget"
        # Connections queue in order, so the first must be this one from the host.
        with socket.create_connection((host, port)) as ours:
            first, address = listener.accept()
            first.close()
            assert address == ours.getsockname()


def test_the_host_never_follows_a_link_or_opens_a_fifo(repl, canary):
    host_fifo = canary.with_name("fifo")
    os.mkfifo(host_fifo)  # opening it would hang
    repl(
        f"ln -s {canary} link.txt; ln -s {host_fifo} blocks.txt; ln -s a.txt near.txt\n"
        "mkfifo fifo.txt; mkdir folder.txt; rm b.txt"
    )
    irregular = ["link.txt", "blocks.txt", "near.txt", "fifo.txt", "folder.txt"]
    assert repl.session.files() == {"a.txt": b"first\n"} | dict.fromkeys(irregular)
    assert repl("cat link.txt 2>/dev/null; cat near.txt") == "first"


def test_a_working_directory_replaced_by_a_link_is_not_followed(repl, canary):
    repl(f"cd /; rm -rf /work; ln -sT {canary.parent} /work")
    assert repl.session.files() == {}


def test_sessions_share_nothing(open_repl):
    one, other = open_repl(), open_repl()
    one("y=5; touch mine /tmp/mine; f() { :; }")
    assert other('echo "[$y]"; find /work /tmp -name mine; f 2>/dev/null') == (
        "[]\n[exit status 127]"
    )
