"""The tagged forms of the standard library's single values, and of Pydantic's URLs."""

import base64
import contextlib
import ipaddress
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pydantic

from stepmesh.langgraph import _tags

Fields = dict[str, Any]

_URLS = {name: getattr(pydantic, name) for name in ("AnyUrl", "AnyHttpUrl", "HttpUrl", "FileUrl")}
# An interface is also an address, so it comes first.
_ADDRESSES = {
    name: getattr(ipaddress, name)
    for name in ("IPv4Interface", "IPv6Interface", "IPv4Address", "IPv6Address", "IPv4Network", "IPv6Network")
}


def _zone_key(zone: tzinfo | None) -> str | None:
    """Returns a name such as "Europe/Berlin", for a zone whose offset follows the calendar."""
    if isinstance(zone, ZoneInfo):
        return zone.key
    # A zone of dateutil's knows only the file that it came from.
    _, in_database, key = str(getattr(zone, "_filename", "")).rpartition("zoneinfo/")
    return key if in_database else None


def _given_name(zone: tzinfo | None) -> str | None:
    """Returns the name of a fixed offset, unless it is the one that Python would make up."""
    if isinstance(zone, timezone) and zone.tzname(None) != timezone(zone.utcoffset(None)).tzname(None):
        return zone.tzname(None)
    return None


def _write_time(value: datetime | time) -> Fields:
    fields: Fields = {"v": datetime.isoformat(value) if isinstance(value, datetime) else time.isoformat(value)}
    if key := _zone_key(value.tzinfo):
        fields["zone"] = key
    if name := _given_name(value.tzinfo):
        fields["name"] = name
    if value.fold:
        fields["fold"] = 1
    return fields


def _zoned(value: Any, fields: Fields) -> Any:
    zone = value.tzinfo
    if "name" in fields:
        zone = timezone(value.utcoffset(), fields["name"])
    if "zone" in fields:
        # Where this machine does not know the zone, the offset still gives the right instant.
        with contextlib.suppress(ZoneInfoNotFoundError):
            zone = ZoneInfo(fields["zone"])
    return value.replace(tzinfo=zone, fold=fields.get("fold", 0))


def _write_zone(value: ZoneInfo) -> Fields:
    if value.key is None:
        raise ValueError("it holds a ZoneInfo that has no key")
    return {"v": value.key}


def _write_timedelta(value: timedelta) -> Fields:
    return {"v": [value.days, value.seconds, value.microseconds]}


def _write_pattern(value: re.Pattern[Any]) -> Fields:
    return {"v": value.pattern, "flags": value.flags}


def _write_timezone(value: timezone) -> Fields:
    return {"v": value.tzname(None), "offset": value.utcoffset(None).total_seconds()}


def _read_timezone(fields: Fields) -> timezone:
    unnamed = timezone(timedelta(seconds=fields["offset"]))
    return unnamed if unnamed.tzname(None) == fields["v"] else timezone(unnamed.utcoffset(None), fields["v"])


def _write_text(value: Any) -> Fields:
    return {"v": str(value)}


def _write_bytes(value: Any) -> Fields:
    return {"v": base64.b64encode(bytes(value)).decode()}


def _write_address(value: Any) -> Fields:
    return {"kind": next(name for name, cls in _ADDRESSES.items() if isinstance(value, cls)), "v": str(value)}


class _Form(NamedTuple):
    """`write` gives the fields that go beside the tag, and `read` makes the value of them again."""

    tag: str
    types: type | tuple[type, ...]
    write: Callable[[Any], Fields]
    read: Callable[[Fields], Any]


# A subclass comes before its base.
_FORMS = [
    _Form("datetime", datetime, _write_time, lambda fields: _zoned(datetime.fromisoformat(fields["v"]), fields)),
    _Form("date", date, lambda value: {"v": date.isoformat(value)}, lambda fields: date.fromisoformat(fields["v"])),
    _Form("time", time, _write_time, lambda fields: _zoned(time.fromisoformat(fields["v"]), fields)),
    _Form("timedelta", timedelta, _write_timedelta, lambda fields: timedelta(*fields["v"])),
    _Form("uuid", UUID, _write_text, lambda fields: UUID(fields["v"])),
    _Form("decimal", Decimal, _write_text, lambda fields: Decimal(fields["v"])),
    _Form("bytes", (bytes, memoryview), _write_bytes, lambda fields: base64.b64decode(fields["v"])),
    _Form("bytearray", bytearray, _write_bytes, lambda fields: bytearray(base64.b64decode(fields["v"]))),
    _Form("path", PurePath, _write_text, lambda fields: Path(fields["v"])),
    _Form("timezone", timezone, _write_timezone, _read_timezone),
    _Form("zone", ZoneInfo, _write_zone, lambda fields: ZoneInfo(fields["v"])),
    _Form("pattern", re.Pattern, _write_pattern, lambda fields: re.compile(fields["v"], fields["flags"])),
    _Form("ip", tuple(_ADDRESSES.values()), _write_address, lambda fields: _ADDRESSES[fields["kind"]](fields["v"])),
]
# A URL goes by its exact class, and a float is tagged only if it is not finite, so neither is among the forms.
_URL = "url"

READERS: dict[str, Callable[[Fields], Any]] = {form.tag: form.read for form in _FORMS} | {
    _URL: lambda fields: _URLS[fields["kind"]](fields["v"]),
    _tags.FLOAT: lambda fields: float(fields["v"]),
}


def write(value: Any) -> tuple[str, Fields] | None:
    """Returns the value's tag and fields, or None if it is of none of these types."""
    for form in _FORMS:
        if isinstance(value, form.types):
            return form.tag, form.write(value)
    if type(value) in _URLS.values():
        return _URL, {"kind": type(value).__name__, "v": str(value)}
    return None
