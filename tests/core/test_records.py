import string

import proxygap as pg

LETTERS = list(string.ascii_lowercase)


class Spelling(pg.Task):
    letters: frozenset[str]
    neighbours: dict[int, set[str]]
    order: list[str]


class SpellingConfig(pg.Config):
    letters: set[str]


def test_a_tasks_json_does_not_follow_the_order_of_a_set():
    task = Spelling(prompt="", letters=LETTERS, neighbours={1: LETTERS}, order=["b", "a"])
    stored = task.model_dump(mode="json")
    assert stored["letters"] == stored["neighbours"]["1"] == LETTERS
    assert stored["order"] == ["b", "a"]
    assert Spelling.model_validate(stored) == task


def test_nor_do_the_arguments():
    stored = SpellingConfig(letters=LETTERS).model_dump(mode="json")
    assert stored == {"seed": 0, "letters": LETTERS}
