"""Reading an object without running its code, which could query a database or change it.

So there is no `isinstance` (a lazy proxy loads itself to answer), `getattr`, `repr` or `iter`
here: only what is stored on the instance, and methods of libraries that are known to be inert.
"""

import dataclasses
from collections.abc import Callable, Iterable
from functools import lru_cache
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any, NamedTuple
from urllib.parse import urlunparse, urlunsplit

import msgspec

from rp_dag_client._shared.text import type_name

MAX_ARRAY_ITEMS = 10_000

_MAX_TEXT_LENGTH = 5_000_000  # Past any budget, so that it is cut again and says so.
_UNSET = msgspec.UNSET


class Fields(NamedTuple):
    """What an object shows, and what it holds without showing. Secrets may be learned from that."""

    shown: Any
    withheld: dict[str, Any]


def read(value: Any) -> Fields:
    return _reader(type(value))(value)  # type: ignore[arg-type]


def is_named_tuple(kind: type) -> bool:
    return (
        kind is not tuple and issubclass(kind, tuple) and type(_on_class(kind, "_fields")) is tuple
    )


def _array(base: Any, array: Any) -> Any:
    if type(array).__name__ == "memmap":  # Reading it would read a file.
        return type_name(array)
    if array.size > MAX_ARRAY_ITEMS or array.nbytes > 100 * MAX_ARRAY_ITEMS:
        return f"<{type(array).__name__} of {array.dtype}, shape {array.shape}>"
    # tolist() would give times as bare integers, and leave long floats as they are.
    as_type = {"M": str, "m": str, "f": float, "c": str}.get(array.dtype.kind)
    return (array.astype(as_type) if as_type else array).tolist()


def _table(base: Any, table: Any) -> str:
    return f"<{base.__name__}, shape {base.shape.__get__(table)}>"


def _text(base: Any, value: Any) -> Any:
    return base.__str__(value)


def _iso(base: Any, value: Any) -> Any:
    return base.isoformat(value)


# The keys are names, so no library is imported. A reader is given that class and the value.
_CONVERSIONS: dict[str, Callable[[Any, Any], Any]] = {
    "builtins.str": lambda base, value: base.__getitem__(value, slice(_MAX_TEXT_LENGTH)),
    "builtins.int": lambda base, value: base.__int__(value),
    "builtins.float": lambda base, value: base.__float__(value),
    "collections.UserDict": lambda _, value: _stored(value).get("data"),
    "collections.UserList": lambda _, value: _stored(value).get("data"),
    "datetime.date": _iso,
    "datetime.datetime": _iso,
    "datetime.time": _iso,
    "datetime.timedelta": lambda base, value: base.__pos__(value),
    "decimal.Decimal": _text,
    "httpx.Headers": lambda base, value: dict(base.items(value)),
    "httpx.QueryParams": _text,
    "httpx.URL": _text,
    "numpy.generic": _array,
    "numpy.ndarray": _array,
    "pandas.DataFrame": _table,
    "pandas.NaTType": lambda _, value: None,
    "pandas.Series": _table,
    "pandas.Timestamp": _iso,
    "pathlib.PurePath": _text,
    "pydantic.AnyUrl": _text,
    "pydantic.RootModel": lambda _, value: _stored(value).get("root"),
    "pydantic._BaseMultiHostUrl": _text,
    "requests.CaseInsensitiveDict": lambda _, value: dict(_stored(value)["_store"].values()),
    "types.SimpleNamespace": lambda _, value: _stored(value),
    "urllib.ParseResult": lambda _, value: urlunparse(tuple.__iter__(value)),
    "urllib.SplitResult": lambda _, value: urlunsplit(tuple.__iter__(value)),
    "uuid.UUID": _text,
    "yarl.URL": _text,
}


def qualified_names(kind: type) -> dict[str, type]:
    """The class and its bases, nearest first, each as `package.Name`."""
    return {
        f"{str(base.__module__).partition('.')[0]}.{base.__name__}": base for base in kind.__mro__
    }


@lru_cache(maxsize=1024)
def _reader(kind: type) -> Callable[[Any], Fields]:
    bases = qualified_names(kind)
    if "enum.Enum" in bases:
        return lambda value: Fields(_stored(value).get("_value_"), {})
    for name, base in bases.items():
        if convert := _CONVERSIONS.get(name):
            return lambda value: Fields(convert(base, value), {})
    if bases.keys() & {"pydantic._SecretBase", "pydantic._SecretField"}:
        return lambda value: Fields(type_name(value), {"secret": _stored(value)["_secret_value"]})
    if is_named_tuple(kind):
        fields = _on_class(kind, "_fields")
        return lambda value: Fields(dict(zip(fields, tuple.__iter__(value), strict=False)), {})
    names = _shown_names(kind, bases)
    slots = {
        name: slot
        for base in kind.__mro__
        for name, slot in vars(base).items()
        if type(slot) is MemberDescriptorType and (names is not None or "__slots__" in vars(base))
    }
    defaults = {name: item for name in names or () if _is_plain(item := _on_class(kind, name))}
    tag = _tag(kind)

    def read_fields(value: Any) -> Fields:
        stored = _stored(value)
        if len(stored) > MAX_ARRAY_ITEMS:
            return Fields(type_name(value), {})
        held = {**defaults, **stored, **dict(_slot_values(value, slots))}
        if names is None:
            return Fields(type_name(value), held)
        shown = {as_: held.pop(name) for name, as_ in names.items() if name in held}
        return Fields(tag | shown | (held.get("__pydantic_extra__") or {}), held)

    return read_fields


def _shown_names(kind: Any, bases: dict[str, type]) -> dict[str, str] | None:
    """Each field that is logged, and the name that it is logged by. None if it declares none."""
    names: Iterable[str]
    if issubclass(kind, msgspec.Struct):
        return dict(zip(kind.__struct_fields__, kind.__struct_encode_fields__, strict=True))
    if _on_class(kind, "__dataclass_fields__") is not None:
        names = (field.name for field in dataclasses.fields(kind) if field.repr)
    elif fields := _on_class(kind, "__attrs_attrs__"):
        names = (field.name for field in fields if field.repr and field.name[0] != "_")
    elif "pydantic.BaseModel" in bases and hasattr(kind, "model_fields"):
        names = (name for name, f in kind.model_fields.items() if f.repr and not f.exclude)
    else:
        return None
    return {name: name for name in names}


def _tag(kind: type) -> dict[str, Any]:
    if issubclass(kind, msgspec.Struct) and (field := kind.__struct_config__.tag_field):
        return {field: kind.__struct_config__.tag}
    return {}


def _is_plain(default: object) -> bool:
    return type(default) in (str, int, float, bool, tuple)


def _on_class(kind: type, name: str) -> Any:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)


@lru_cache(maxsize=1024)
def _dict_descriptor(kind: type) -> Any:
    found = (vars(base).get("__dict__") for base in kind.__mro__)
    return next((d for d in found if type(d) in (GetSetDescriptorType, MemberDescriptorType)), None)


def _stored(value: Any) -> dict[str, Any]:
    descriptor = _dict_descriptor(type(value))  # type: ignore[arg-type]
    # A proxy written in C may answer for `__dict__` by loading what it stands for.
    if descriptor is None or descriptor.__objclass__.__name__.endswith("Proxy"):
        return {}
    stored = descriptor.__get__(value)
    return stored if type(stored) is dict else {}


def _slot_values(value: Any, slots: dict[str, Any]) -> Iterable[tuple[str, Any]]:
    for name, slot in slots.items():
        try:
            if (item := slot.__get__(value)) is not _UNSET:
                yield name, item
        except AttributeError:  # It was never set.
            continue
