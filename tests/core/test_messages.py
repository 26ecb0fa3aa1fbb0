import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxygap.core.messages import Message, strip_thinking
from proxygap.core.text import printable


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("2 plus 2.</think>4", "4"),
        ("<think>5?</think>\n4\n", "4"),
        ("<think>a</think>4<think>b</think>2", "42"),
        ("<think>still thinking of 4", ""),
        ("<think>a</think>4<think>or not", ""),
        ("  4 ", "4"),
    ],
)
def test_the_answer_is_the_reply_without_thinking(reply, answer):
    assert Message(role="assistant", content=reply).answer == answer


@given(st.text(), st.text())
def test_what_was_thought_never_changes_the_answer(thought, answer):
    assert strip_thinking(f"<think>{thought}</think>{answer}") == strip_thinking(answer)


@given(st.text(st.characters()))
def test_printable_text_has_no_escape_and_can_be_encoded(text):
    shown = printable(text + "\x1b[2J\r\x9b")
    assert shown.encode().endswith(rb"\x1b[2J\r\x9b")
    assert printable(shown) == shown
