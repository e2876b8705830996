"""Options are dataclass fields annotated with a `Flag`: one declaration serves the CLI, the API and the docs."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import field, fields
from typing import NamedTuple, Self, get_args

from dimred_cli.core.errors import UsageError
from dimred_cli.core.flag_values import text
from dimred_cli.core.frozen import frozen, frozen_with_keywords
from dimred_cli.core.words import listing, quoted, suggestion

# The tasks by which --help groups the flags, in its order.
METHOD = "Method"
COLUMNS = "Choosing columns and rows"
PREPARING = "Preparing"
GAPS = "Gaps and weights"
CHOOSING = "Choosing k"
SCALES = "Scales"
COMPARING = "Comparing and checking"
OUTPUT = "Output"
FIGURES = "Figures"
FILE = "Reading the file"
RUN = "Running"
GROUPS = (METHOD, COLUMNS, PREPARING, GAPS, CHOOSING, SCALES, COMPARING, OUTPUT, FIGURES, FILE, RUN)


@frozen
class Flag:
    """How an option is shown and checked. Without a `metavar` it is a switch."""

    group: str
    help: str
    metavar: str | None = None
    # Raises ValueError with what was expected.
    parse: Callable[[object], object] = text
    choices: tuple[str, ...] = ()
    repeats: bool = False
    spelling: str | None = None
    # Other names for some choices.
    aliases: Mapping[str, str] = field(default_factory=dict)

    def checked(self, name: str, value: object) -> object:
        if self.metavar is None:
            if value not in (True, False):
                raise UsageError(f"{name} takes True or False, not {value!r}.")
            return bool(value)
        if not self.repeats:
            return self._checked_one(name, value)
        if isinstance(value, str) or not isinstance(value, Iterable):
            return (self._checked_one(name, value),)
        return tuple(self._checked_one(name, item) for item in value)

    def _checked_one(self, name: str, value: object) -> object:
        if isinstance(value, str) and value.startswith("--") and value[2:3].isalpha():
            raise UsageError(f"{name} needs a {self.metavar}, but the option {value} follows it.")
        if self.choices:
            return self._chosen(name, self.aliases.get(str(value).lower(), str(value)))
        try:
            return self.parse(value)
        except ValueError as error:
            raise UsageError(f"{name} takes {error}, not {quoted(str(value))}.") from None

    def _chosen(self, name: str, value: str) -> str:
        if value.lower() not in self.choices:
            offered = listing(self.choices, 20, "or")
            raise UsageError(f"{name} takes {offered}, not {quoted(value)}.{suggestion(value, self.choices)}")
        return value.lower()


@frozen_with_keywords
class Flags:
    """Checks and converts every field on creation, so text from a shell and Python values end alike."""

    def __post_init__(self) -> None:
        for name, flag, default in declared(type(self)):
            given = getattr(self, name)
            value = default if given is None else flag.checked(flag_name(name), given)
            object.__setattr__(self, name, value)

    @classmethod
    def from_values(cls, values: Mapping[str, object]) -> Self:
        """For values whose types are not known until they have been checked."""
        return cls(**values)

    def conflicts(self) -> Iterator[str]:
        """Why some of these options cannot go together. A subclass adds its own to those of `super()`."""
        yield from ()


class Declared(NamedTuple):
    field: str
    flag: Flag
    default: object


def declared(options: type[Flags]) -> Iterator[Declared]:
    for own in fields(options):
        if annotated := get_args(own.type):
            yield Declared(own.name, annotated[1], own.default)


def flag_name(field: str) -> str:
    return "--" + field.rstrip("_").replace("_", "-")
