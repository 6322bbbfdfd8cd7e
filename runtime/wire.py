"""Frozen data, and its form as one line of JSON."""

import json
import re
from typing import Any, TypeVar

import msgspec
import orjson

MAX_MESSAGE_BYTES = 64 << 20

T = TypeVar("T")
_WORD_START = re.compile(r"(?<!^)(?=[A-Z])")
_TYPES: dict[str, type["Message"]] = {}


class Malformed(ValueError):
    """The bytes are not a message that this version knows."""


def _tag(class_name: str) -> str:
    return _WORD_START.sub("_", class_name).lower()


class Value(msgspec.Struct, frozen=True):
    """Data that travels inside a message."""


class Message(msgspec.Struct, frozen=True, tag=_tag, tag_field="type"):
    """Data that names its own type. Commands are imperative, events are in the past tense."""

    def __init_subclass__(cls) -> None:
        if _TYPES.setdefault(_tag(cls.__name__), cls) is not cls:
            raise TypeError(f"two messages are called {cls.__name__}")


def dumps(data: Any) -> bytes:
    """Encode plain data, which may hold Structs and `orjson.Fragment`s."""
    try:
        return orjson.dumps(data, default=msgspec.structs.asdict)
    except orjson.JSONEncodeError:
        # Lone surrogates stand for undecodable bytes in file names, arguments and variables.
        return json.dumps(
            msgspec.to_builtins(data), ensure_ascii=False, separators=(",", ":")
        ).encode(errors="replace")


def encode(message: Message) -> bytes:
    return dumps(msgspec.to_builtins(message))


def decode(line: bytes, kind: type[T]) -> T:
    """Read a message of the family `kind`."""
    try:
        return convert(orjson.loads(line), kind)
    except orjson.JSONDecodeError as error:
        raise Malformed(f"not JSON: {error}") from None


def convert(data: Any, kind: type[T]) -> T:
    """Turn parsed JSON into a message of the family `kind`."""
    tag = data.get("type") if isinstance(data, dict) else None
    found = _TYPES.get(tag) if isinstance(tag, str) else None
    if found is None or not issubclass(found, kind):
        raise Malformed(f"unknown type {tag!r:.80}")
    try:
        return msgspec.convert(data, found)
    except msgspec.ValidationError as error:
        raise Malformed(f"{tag}: {error}") from None
