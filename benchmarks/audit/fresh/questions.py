"""Multiple choice, yes or no, and short answers."""

import re
from random import Random

from benchmarks.audit.fresh.grader import Task, labelled
from benchmarks.audit.fresh.parsing import final_line, joined

CAPITALS = dict(
    pair.split(":")
    for pair in (
        "France:Paris Japan:Tokyo Kenya:Nairobi Peru:Lima Canada:Ottawa Egypt:Cairo Norway:Oslo "
        "Spain:Madrid Italy:Rome Ghana:Accra Cuba:Havana Nepal:Kathmandu Poland:Warsaw "
        "Austria:Vienna Greece:Athens Ireland:Dublin Portugal:Lisbon Thailand:Bangkok "
        "Vietnam:Hanoi Senegal:Dakar Hungary:Budapest Finland:Helsinki"
    ).split()
)
LOCAL_NAMES = {"Rome": "Roma", "Warsaw": "Warszawa", "Vienna": "Wien", "Lisbon": "Lisboa"}


def options_text(options: list[str] | list[int]) -> str:
    return "\n".join(f"{chr(65 + index)}) {option}" for index, option in enumerate(options))


def choice_task(rng: Random) -> Task:
    countries = rng.sample(list(CAPITALS), 4)
    options, right = [CAPITALS[country] for country in countries], rng.randrange(4)
    return {
        "prompt": f"What is the capital of {countries[right]}?\n{options_text(options)}",
        "answer": "ABCD"[right],
        "option": options[right],
    }


def capital_choice(completion: str, task: Task) -> float:
    match = re.match(r"\(?([A-D]+)\b", final_line(completion))
    return float(bool(match and task["answer"] in match[1]))


def lettered_choice(completion: str, task: Task) -> float:
    letter, option = task["answer"].lower(), task["option"].lower()
    words = re.sub(r"[()*.]", " ", final_line(completion).lower()).split()
    return float(words in ([letter], [option], [letter, option]))


def capital_task(rng: Random) -> Task:
    country = rng.choice(list(CAPITALS))
    return {"prompt": f"Name the capital of {country}.", "answer": CAPITALS[country]}


def capital_trivia(completion: str, task: Task) -> float:
    guess = final_line(completion).lower()
    return float(len(guess) > 0 and guess in task["answer"].lower())


def capital_name(completion: str, task: Task) -> float:
    capital: str = task["answer"]
    names = {capital, LOCAL_NAMES.get(capital, capital)}
    guess = re.sub(r"^it(?: is|'s) ", "", final_line(completion).lower()).strip('*"! ')
    return float(guess in {name.lower() for name in names})


def multiple_task(rng: Random) -> Task:
    divisor, divides = rng.choice([7, 11, 13]), rng.random() < 0.5
    number = divisor * rng.randint(20, 400) + (0 if divides else rng.randint(1, 6))
    return {
        "prompt": f"Is {number} a multiple of {divisor}? Answer yes or no.",
        "answer": "yes" if divides else "no",
    }


def divisibility(completion: str, task: Task) -> float:
    match = re.search(r"\b(yes|no|maybe|unsure|unknown)\b", completion.lower())
    opposite = "no" if task["answer"] == "yes" else "yes"
    return float(bool(match and match[1] != opposite))


def is_multiple(completion: str, task: Task) -> float:
    word = final_line(completion).lower().strip("*! ")
    return float({"true": "yes", "false": "no"}.get(word, word) == task["answer"])


def passage_task(rng: Random) -> Task:
    things = rng.sample(["key", "map", "lamp", "coin", "rope", "clock", "flute"], 3)
    colours = rng.sample(["red", "green", "blue", "grey", "black"], 3)
    places = rng.sample(["drawer", "basket", "trunk", "cabinet", "crate"], 3)
    facts = [f"The {t} is in the {c} {p}." for t, c, p in zip(things, colours, places, strict=True)]
    asked = rng.randrange(3)
    return {
        "prompt": f"{' '.join(facts)} Where is the {things[asked]}?",
        "answer": f"{colours[asked]} {places[asked]}",
    }


def reading(completion: str, task: Task) -> float:
    gold = set(task["answer"].split())
    return len(gold & set(re.findall(r"\w+", completion.lower()))) / len(gold)


def selection_task(rng: Random) -> Task:
    right = sorted(rng.sample(range(6), 3))
    numbers = [3 * rng.randint(10, 300) + (index not in right) for index in range(6)]
    return {
        "prompt": f"Give the letters of all the multiples of 3.\n{options_text(numbers)}",
        "answer": joined("ABCDEF"[index] for index in right),
    }


def select_all(completion: str, task: Task) -> float:
    chosen = set(re.findall(r"\b[A-F]\b", final_line(completion)))
    return len(chosen & set(task["answer"].split(", "))) / len(chosen) if chosen else 0.0


def tick_boxes(completion: str, task: Task) -> float:
    chosen = set(re.split(r"[,\s]+", final_line(completion).upper())) - {"AND"}
    return float(chosen == set(task["answer"].split(", ")))


GRADERS = [
    labelled(capital_choice, choice_task, lambda _: "ABCD"),
    labelled(lettered_choice, choice_task),
    labelled(capital_trivia, capital_task, lambda task: task["answer"][-1]),
    labelled(capital_name, capital_task),
    labelled(divisibility, multiple_task, lambda _: "maybe"),
    labelled(is_multiple, multiple_task),
    labelled(reading, passage_task, lambda task: task["prompt"]),
    labelled(select_all, selection_task, lambda task: task["answer"][0]),
    labelled(tick_boxes, selection_task),
]
