"""Tables of a TOML file to typed structs, with errors that name the key, the value and the fix."""

import math
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from sensord.errors import InputError
from sensord.files import STDIN
from sensord.names import normalised_name
from sensord.units import parse_degrees, parse_hz, parse_hz_range

Table = TypeVar("Table")

_RANGE_KEY = re.compile(
    r"((detector\.)?ignore|clips\.ranges_hz|scan\.ranges)\[\d+\](\.range)?|source\.band_hz"
)
_HEMISPHERES = {"latitude": "NS", "longitude": "EW"}

_EVERYDAY_WORDS = {
    "`int`": "a whole number",
    "`float`": "a number",
    "`str`": "text in quotes",
    "`bool`": "true or false",
    "`array`": "a list",
    "`int | array`": "a whole number or a list",
    "`object`": "a table",
    "Object missing required field": "add the missing key",
    "Expected": "expected",
}


def read_table(raw: object, kind: type[Table], where: str = "", folder: Path = Path()) -> Table:
    """Check ``raw`` against ``kind``. ``where`` is its key, and paths start from ``folder``.

    Keys that end in ``_hz`` also take text such as ``"433.92M"``, a range is ``"LOW:HIGH"`` or
    ``[LOW, HIGH]``, and a latitude or a longitude may be text such as ``"53°21'N"``.
    """

    def to_path(_: type, value: object) -> Path:
        if not isinstance(value, str) or not value:
            raise ValueError("expected a path in quotes")
        if re.search(r"^\s+[/~]|[\x00-\x1f]", value):
            raise ValueError("expected a path with / between its folders, and no space before it")
        return STDIN if value == "-" else folder / Path(value).expanduser()

    raw = _prepare(raw, inspect.type_info(kind), where)
    try:
        return msgspec.convert(raw, kind, dec_hook=to_path)
    except (msgspec.ValidationError, RuntimeError) as error:
        raise InputError(_explain(str(error), raw, where)) from None


def _prepare(value: Any, kind: inspect.Type | None, key: str) -> Any:
    """Read units, normalise names and refuse unknown keys, at every depth."""
    choices = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
    try:
        value = _read_units(value, choices, key)
    except ValueError as error:
        raise InputError(f"{key}: {error}") from None
    if isinstance(value, dict):
        struct = next((c for c in choices if isinstance(c, inspect.StructType)), None)
        if struct is None:
            return value
        fields = {field.encode_name: field.type for field in struct.fields}
        prepared = {}
        for name, item in value.items():
            inner = f"{key}.{name}".lstrip(".")
            if name not in fields:
                close = get_close_matches(name.lower(), fields, n=1)
                fix = f"did you mean {close[0]}?" if close else f"use {', '.join(fields)}"
                raise InputError(f"unknown key {inner}: {fix}")
            prepared[name] = _prepare(item, fields[name], inner)
        return prepared
    if isinstance(value, list):
        of = next((c.item_type for c in choices if isinstance(c, inspect.CollectionType)), None)
        return [_prepare(item, of, f"{key}[{index}]") for index, item in enumerate(value)]
    if isinstance(value, str) and re.search(r"(^|\]\.|^mqtt\.user)name$", key):
        value = normalised_name(value)
    options = [v for c in choices if isinstance(c, inspect.LiteralType) for v in c.values]
    if isinstance(value, str) and options and value not in options:
        raise InputError(f"{key} = {value[:60]!r}: use one of {', '.join(map(str, options))}")
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InputError(f"{key} = {value}: expected a finite number")
        if value.is_integer() and any(isinstance(c, inspect.IntType) for c in choices):
            return int(value)
    return value


def _read_units(value: Any, choices: tuple[inspect.Type | None, ...], key: str) -> Any:
    """A range stays text for a key that holds text."""
    as_text = any(isinstance(choice, inspect.StrType) for choice in choices)
    as_pair = any(isinstance(choice, inspect.TupleType) for choice in choices)
    if _RANGE_KEY.fullmatch(key) and (as_text or as_pair) and isinstance(value, str | list):
        text = value if isinstance(value, str) else ":".join(map(str, value))
        span = parse_hz_range(text)
        return text if as_text else span
    name = re.sub(r".*\.|\[\d+\]", "", key)
    if isinstance(value, str) and name.endswith("_hz"):
        return parse_hz(value)
    if isinstance(value, str) and name in _HEMISPHERES:
        return parse_degrees(value, _HEMISPHERES[name])
    return value


def _explain(error: str, raw: Any, where: str) -> str:
    problem, _, path = error.rpartition(" - at `$") if " - at `$" in error else (error, "", "")
    path, value = path.rstrip("`"), raw
    for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", path):
        value = value[name or int(index)]
    key = (where + path).lstrip(".")
    if isinstance(value, dict) and problem.startswith("Expected `array"):
        return f"{key} is a list: start each entry with [[{key}]], in double brackets"
    problem = re.sub(r", got `\w+`$", "", problem).replace(" | null", "")
    for jargon, words in _EVERYDAY_WORDS.items():
        problem = problem.replace(jargon, words)
    if isinstance(value, dict):
        return f"{key}: {problem}" if key else problem
    return f"{key} = {msgspec.json.encode(value).decode()[:60]}: {problem}"
