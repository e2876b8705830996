"""The text of --transform: steps with commas between, and a step's numbers after colons."""

from typing import NamedTuple

# Each name has its entry in rows/transforms.py, and a test keeps the two in step.
VALUE_STEPS = ("log", "log1p")
ROW_STEPS = ("cpm", "clr", "snv", "l2", "savgol")
_EXPECTED = "steps such as cpm,log1p, from log, log1p, cpm, clr, snv, l2 and savgol:WINDOW:ORDER:DERIVATIVE"


class Step(NamedTuple):
    name: str
    numbers: tuple[int, ...]

    def __str__(self) -> str:
        return ":".join([self.name, *map(str, self.numbers)])


def steps_in(chain: str | None) -> list[Step]:
    """Raises ValueError with what was expected."""
    return [_step(item.strip().lower()) for item in chain.split(",")] if chain is not None else []


def tidy_chain(value: object) -> str:
    written = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return ",".join(map(str, steps_in(written)))


def works_across_rows(chain: str | None) -> bool:
    return any(step.name in ROW_STEPS for step in steps_in(chain))


def _step(item: str) -> Step:
    name, *numbers = item.split(":")
    are_whole = all(number.isascii() and number.isdigit() for number in numbers)
    if name not in (*VALUE_STEPS, *ROW_STEPS) or not are_whole or len(numbers) != (3 if name == "savgol" else 0):
        raise ValueError(_EXPECTED)
    step = Step(name, tuple(map(int, numbers)))
    if numbers and not step.numbers[0] > step.numbers[1] >= step.numbers[2]:
        raise ValueError("savgol:WINDOW:ORDER:DERIVATIVE with WINDOW > ORDER >= DERIVATIVE, as in savgol:11:2:1")
    return step
