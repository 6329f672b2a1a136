"""Turns JSON values into records, as the records' annotations say."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints


@cache
def decoder(kind: Any) -> Callable[[Any], Any]:
    if kind is int:
        return lambda value: int(value, 16) if isinstance(value, str) else value
    if get_origin(kind) is UnionType:
        present = decoder(get_args(kind)[0])
        return lambda value: None if value is None else present(value)
    if get_origin(kind) is tuple:
        item = decoder(get_args(kind)[0])
        return lambda values: tuple(map(item, values))
    if isinstance(kind, type) and is_dataclass(kind):
        fields = {name: decoder(hint) for name, hint in get_type_hints(kind).items()}
        return lambda line: kind(**{name: fields[name](value) for name, value in line.items() if name in fields})
    return lambda value: value
