"""`@frozen` is `@dataclass(frozen=True)`, made quicker to import.

A dataclass compiles its own methods. Over all the classes that was a third of a small job's time, so these share one
of each.
"""

from collections.abc import Callable
from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, NoReturn, TypeVar, dataclass_transform

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Instance = TypeVar("Instance")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[Instance]) -> type[Instance]:
    return _frozen_dataclass(cls, kw_only=False)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def frozen_with_keywords(cls: type[Instance]) -> type[Instance]:
    """The fields can only be given by name."""
    return _frozen_dataclass(cls, kw_only=True)


def _frozen_dataclass(cls: type[Instance], kw_only: bool) -> type[Instance]:
    cls.__doc__ = cls.__doc__ or cls.__name__
    for name, method in _SHARED.items():
        setattr(cls, name, method)
    return dataclass(init=False, kw_only=kw_only, eq=False, repr=False)(cls)


class _Layout(NamedTuple):
    names: frozenset[str]
    positional: list[str]
    required: frozenset[str]
    defaults: dict[str, object]
    factories: dict[str, Callable[[], object]]


@cache
def _layout(cls: "type[DataclassInstance]") -> _Layout:
    declared = fields(cls)
    names = frozenset(own.name for own in declared)
    positional = [own.name for own in declared if not own.kw_only]
    defaults = {own.name: own.default for own in declared if own.default is not MISSING}
    factories = {own.name: own.default_factory for own in declared if own.default_factory is not MISSING}
    return _Layout(names, positional, names.difference(defaults, factories), defaults, dict(factories))


def _initialise(instance: "DataclassInstance", /, *values: object, **named: object) -> None:
    layout = _layout(type(instance))
    given = dict(zip(layout.positional, values), **named)
    if len(given) < len(values) + len(named) or not layout.required <= given.keys() <= layout.names:
        raise TypeError(f"{type(instance).__name__}() has a missing, repeated or unknown field")
    for name, make in layout.factories.items():
        if name not in given:
            given[name] = make()
    vars(instance).update(layout.defaults | given)
    if hasattr(instance, "__post_init__"):
        instance.__post_init__()


def _refuse_change(instance: object, name: str, value: object = None) -> NoReturn:
    raise FrozenInstanceError(f"{type(instance).__name__}.{name} cannot be changed")


def _values(instance: "DataclassInstance") -> tuple[object, ...]:
    return tuple(getattr(instance, own.name) for own in fields(instance))


def _equal(first: "DataclassInstance", second: "DataclassInstance") -> bool:
    return type(first) is type(second) and _values(first) == _values(second)


def _hash(instance: "DataclassInstance") -> int:
    return hash(_values(instance))


def _repr(instance: "DataclassInstance") -> str:
    parts = (f"{own.name}={value!r}" for own, value in zip(fields(instance), _values(instance)))
    return f"{type(instance).__qualname__}({', '.join(parts)})"


_SHARED = {
    "__init__": _initialise,
    "__setattr__": _refuse_change,
    "__delattr__": _refuse_change,
    "__eq__": _equal,
    "__hash__": _hash,
    "__repr__": _repr,
}
