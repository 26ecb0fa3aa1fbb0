import pytest

from proxygap.core.errors import InputError
from proxygap.core.settings import Settings, parse_settings


class Chosen(Settings):
    steps: int = 1
    weight: float | None = None
    strict: bool = False


@pytest.mark.parametrize("name", ["steps", "weight"])
@pytest.mark.parametrize("value", [True, False])
def test_true_and_false_are_no_numbers(name, value):
    with pytest.raises(InputError, match=f"^train: {name} is {value}, but should be a number$"):
        parse_settings(Chosen, {name: value}, "train")


def test_numbers_and_switches_may_be_typed_as_text():
    chosen = parse_settings(Chosen, {"steps": "3", "weight": "0.5", "strict": "true"}, "train")
    assert (chosen.steps, chosen.weight, chosen.strict) == (3, 0.5, True)
