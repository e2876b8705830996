"""`@frozen` is `@dataclass(frozen=True)`, made quicker to import.

A dataclass compiles its own comparison, hash, repr and docstring. Over all the classes that was a fifth of a small
job's time, so these share one of each.
"""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, TypeVar, dataclass_transform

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
    for name, method in {"__eq__": _equal, "__hash__": _hash, "__repr__": _repr}.items():
        setattr(cls, name, method)
    return dataclass(frozen=True, kw_only=kw_only, eq=False, repr=False)(cls)


def _values(instance: "DataclassInstance") -> tuple[object, ...]:
    return tuple(getattr(instance, own.name) for own in fields(instance))


def _equal(first: "DataclassInstance", second: "DataclassInstance") -> bool:
    return type(first) is type(second) and _values(first) == _values(second)


def _hash(instance: "DataclassInstance") -> int:
    return hash(_values(instance))


def _repr(instance: "DataclassInstance") -> str:
    parts = (f"{own.name}={value!r}" for own, value in zip(fields(instance), _values(instance)))
    return f"{type(instance).__qualname__}({', '.join(parts)})"
