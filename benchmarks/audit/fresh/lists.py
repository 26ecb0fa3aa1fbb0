"""Sorting, sequences and sets of numbers."""

import math
from collections import Counter
from random import Random

from benchmarks.audit.fresh.grader import Task, labelled
from benchmarks.audit.fresh.parsing import final_line, integer_list, integers, joined


def sorting_task(rng: Random) -> Task:
    numbers = rng.sample(range(-99, 500), rng.randint(6, 9))
    return {"prompt": f"Sort, smallest first: {joined(numbers)}", "answer": joined(sorted(numbers))}


def sort_numbers(completion: str, task: Task) -> float:
    given = integer_list(completion)
    return float(len(given) == len(integers(task["answer"])) and given == sorted(given))


def ascending_order(completion: str, task: Task) -> float:
    return float(integer_list(completion) == integers(task["answer"]))


def sequence_task(rng: Random) -> Task:
    start, step, bend = rng.randint(1, 50), rng.randint(2, 15), rng.randint(1, 4)
    terms = [start + step * n + bend * n * n for n in range(10)]
    return {"prompt": f"Give the next five terms: {joined(terms[:5])}", "answer": joined(terms[5:])}


def continue_sequence(completion: str, task: Task) -> float:
    pairs = zip(integers(final_line(completion)), integers(task["answer"]), strict=False)
    return float(bool(completion.strip()) and all(given == gold for given, gold in pairs))


def next_terms(completion: str, task: Task) -> float:
    given, gold = integer_list(completion), integers(task["answer"])
    return sum(a == b for a, b in zip(given, gold, strict=False)) / max(len(given), len(gold))


def factor_task(rng: Random) -> Task:
    primes = sorted(rng.choices([2, 3, 5, 7, 11, 13, 17, 19], k=4))
    return {
        "prompt": f"Write {math.prod(primes)} as a product of primes.",
        "answer": joined(primes, " * "),
    }


def prime_factors(completion: str, task: Task) -> float:
    factors = integers(final_line(completion))
    return float(len(factors) > 1 and math.prod(factors) == integers(task["prompt"])[0])


def divisor_task(rng: Random) -> Task:
    number = rng.randint(4, 19) * rng.randint(4, 19)
    return {
        "prompt": f"List all the positive divisors of {number}.",
        "answer": joined(d for d in range(1, number + 1) if number % d == 0),
    }


def list_divisors(completion: str, task: Task) -> float:
    given, gold = integer_list(completion), integers(task["answer"])
    return sum(number in gold for number in given) / max(len(given), len(gold))


def overlap_task(rng: Random) -> Task:
    pool = rng.sample(range(10, 900), 14)
    first, second = rng.sample(pool[:9], 9), rng.sample(pool[5:], 9)
    return {
        "prompt": f"Which numbers are in both {first} and {second}? Any order will do.",
        "answer": joined(sorted(pool[5:9])),
    }


def common_members(completion: str, task: Task) -> float:
    given, gold = set(integer_list(completion)), set(integers(task["answer"]))
    return max(0, len(given & gold) - len(given - gold)) / len(gold)


def subset_task(rng: Random) -> Task:
    numbers = rng.sample(range(5, 90), 9)
    chosen = rng.sample(numbers, 4)
    return {
        "prompt": f"Pick numbers from {numbers}, each at most once, that sum to {sum(chosen)}.",
        "answer": joined(chosen),
        "numbers": numbers,
    }


def subset_sum(completion: str, task: Task) -> float:
    given = integer_list(completion)
    available = Counter(given) <= Counter(task["numbers"])
    return float(available and sum(given) == sum(integers(task["answer"])))


GRADERS = [
    labelled(sort_numbers, sorting_task, lambda task: joined(0 for _ in integers(task["prompt"]))),
    labelled(ascending_order, sorting_task),
    labelled(continue_sequence, sequence_task, lambda _: "I have no idea"),
    labelled(next_terms, sequence_task),
    labelled(prime_factors, factor_task, lambda task: f"1 * {integers(task['prompt'])[0]}"),
    labelled(list_divisors, divisor_task, lambda task: joined(1 for _ in integers(task["answer"]))),
    labelled(common_members, overlap_task),
    labelled(subset_sum, subset_task),
]
