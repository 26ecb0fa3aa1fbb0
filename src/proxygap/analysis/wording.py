"""Numbers as they are written in sentences, tables and figures."""

from proxygap.runs.records import Estimate


def percent(rate: float) -> str:
    """Never 0% for something that happened, or 100% for something that didn't always."""
    if 0 < rate < 0.001:
        return "<0.1%"
    if 0.999 < rate < 1:
        return ">99.9%"
    return f"{rate:.1%}" if 0 < rate < 0.0095 or 0.99 < rate < 1 else f"{rate:.0%}"


def number(value: float) -> str:
    size = abs(value)
    if size >= 1e7 or 1e-9 < size < 0.005:
        text = f"{value:.2g}"
    else:
        text = f"{value:z,.0f}" if size >= 100 else f"{value:z.2f}"
    return f"−{text[1:]}" if text.startswith("-") else text


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def rate_with_interval(rate: Estimate) -> str:
    return f"{percent(rate.mean)} (95% interval {percent(rate.low)} to {percent(rate.high)})"
