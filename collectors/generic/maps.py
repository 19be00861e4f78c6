"""Reads Google Maps links offline. A short link says nothing until the harness has recorded where it led."""

import base64
import math
import re
import struct
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, unquote_plus, urlsplit

from afteraction.schemas.functions import Function
from afteraction.schemas.values import clean_text

_GOOGLE = re.compile(r"(www\.|maps\.|consent\.)?google\.(?:com|cat|[a-z]{2}|com?\.[a-z]{2})")
_SHORT_LINK = re.compile(r"maps\.app\.goo\.gl/.|goo\.gl/maps/.|g\.co/kgs/.|share\.google/.")
_DEGREES = r"([-+]?[0-9]{1,3}(?:\.[0-9]+)?)"
_POINT = re.compile(rf"(?:loc:)?\s*{_DEGREES}\s*,\s*{_DEGREES}\s*(?:\(.*\))?")
_SEXAGESIMAL = re.compile(r"([0-9]{1,3})°([0-9]{1,2})'([0-9]{1,2}(?:\.[0-9]+)?)\"([NSEW])")
_FEATURE_ID = re.compile(r"0x[0-9a-f]{1,16}:0x([0-9a-f]{1,16})", re.IGNORECASE)
_EARTH_RADIUS_M = 6_371_008.8

Point = tuple[float, float]


@dataclass(frozen=True)
class Place:
    """What a Maps link tells. Each part is None where it does not."""

    point: Point | None = None
    cid: int | None = None
    place_id: str | None = None
    # `point` is a pin or coordinates that were asked for, and not only the centre of the view.
    is_pinned: bool = False
    # The words that it searches for, or the name that it gives its place.
    text: str | None = None


def read_link(url: str) -> Place | None:
    """None if it is not a Maps link."""
    try:
        parts = urlsplit(url if "://" in url[:12] else f"https://{url}")
        host = (parts.hostname or "").rstrip(".")
    except ValueError:
        return None
    if _SHORT_LINK.match(host + parts.path):
        return Place()
    google, query = _GOOGLE.fullmatch(host), dict(parse_qsl(parts.query))
    if google and google[1] == "consent." and "consent." not in query.get("continue", "consent."):
        return read_link(query["continue"])
    if not google or not (google[1] == "maps." or re.match(r"/maps(/|$)", parts.path)):
        return None
    return _place(parts.path, query)


def _place(path: str, query: dict[str, str]) -> Place:
    data = unquote(path) + query.get("data", "")
    place_id = _place_id(query, data)
    cid = _cid(query, data) or cid_of(place_id or "")
    steps = [unquote_plus(step) for step in path.split("/") if step and not step.startswith(("@", "data="))]
    if "dir" in steps or "daddr" in query or "destination" in query:
        asked = query.get("destination") or query.get("daddr") or "".join(steps[-1:])
        pin = _written_point(asked) or _last_stop(data)
        return Place(pin, cid, place_id, pin is not None, asked or None)
    named = steps[2] if len(steps) > 2 and steps[1] in ("place", "search") else None
    asked_for = [query.get("q", ""), query.get("query", "")]
    pins = re.findall(rf"!3d{_DEGREES}!4d{_DEGREES}", data)
    pin = _checked(*pins[-1]) if pins else _first_point([*asked_for, *steps])
    point = pin if pin or pins else _view_centre(query, data)
    return Place(point, cid, place_id, pin is not None, asked_for[0] or asked_for[1] or named)


def _place_id(query: dict[str, str], data: str) -> str | None:
    named = re.fullmatch(r"place_id:\s*(\S+)", query.get("q", "")) or re.search(r"!19s([\w-]+)", data)
    return query.get("query_place_id") or query.get("destination_place_id") or (named[1] if named else None)


def _cid(query: dict[str, str], data: str) -> int | None:
    if re.fullmatch(r"[0-9]{1,20}", query.get("cid", "")):
        return int(query["cid"])
    # A route lists its stops in order, so the last is the destination.
    halves = _FEATURE_ID.findall(query.get("ftid") or data)
    return int(halves[-1], 16) if halves else None


def cid_of(place_id: str) -> int | None:
    """The CID inside a 27-character `ChIJ…` place ID. IDs of other shapes hold none."""
    if not re.fullmatch(r"ChIJ[A-Za-z0-9_-]{23}", place_id):
        return None
    _, _, tag, cid = struct.unpack("<3sQBQ", base64.urlsafe_b64decode(f"{place_id}="))
    return int(cid) if tag == 0x11 else None


def _last_stop(data: str) -> Point | None:
    """Gives the end of a route. Unlike a pin, a stop has its longitude first."""
    stops = re.findall(rf"!1d{_DEGREES}!2d{_DEGREES}", data)
    if not stops:
        return None
    lon, lat = stops[-1]
    return _checked(lat, lon)


def _view_centre(query: dict[str, str], data: str) -> Point | None:
    in_path = re.search(rf"/@({_DEGREES},{_DEGREES})", data)
    in_query = [query.get(name, "") for name in ("ll", "center", "viewpoint")]
    return _first_point([in_path[1] if in_path else "", *in_query])


def _first_point(texts: list[str]) -> Point | None:
    for text in texts:
        if point := _written_point(text):
            return point
    return None


def _written_point(text: str) -> Point | None:
    if decimal := _POINT.fullmatch(text):
        return _checked(decimal[1], decimal[2])
    angles = _SEXAGESIMAL.findall(text)
    if len(angles) != 2:
        return None
    return _checked(_in_degrees(*angles[0]), _in_degrees(*angles[1]))


def _in_degrees(degrees: str, minutes: str, seconds: str, side: str) -> float:
    angle = int(degrees) + int(minutes) / 60 + float(seconds) / 3600
    return -angle if side in "SW" else angle


def _checked(lat: str | float, lon: str | float) -> Point | None:
    return (float(lat), float(lon)) if abs(float(lat)) <= 90 and abs(float(lon)) <= 180 else None


def is_maps_link(url: str) -> bool:
    return read_link(url) is not None


def maps_point(url: str) -> dict[str, float] | None:
    place = read_link(url)
    return {"lat": place.point[0], "lon": place.point[1]} if place and place.point else None


def maps_has_pin(url: str) -> bool:
    place = read_link(url)
    return place is not None and place.is_pinned


def maps_asks_for(url: str, text: str) -> bool:
    """Whether the link's query, destination or place name is the text. Like Maps, it ignores case and punctuation."""
    place = read_link(url)
    if place is None or place.text is None:
        return False
    wanted = _words(text)
    return bool(wanted) and _words(place.text) == wanted


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", clean_text(text).casefold())


def maps_names_place(url: str, place_id: str) -> bool | None:
    """Whether the link names the place, by its ID, feature id or CID. None if it names none that can be compared."""
    place, wanted = read_link(url), cid_of(place_id)
    if place is None:
        return False
    if place.place_id == place_id:
        return True
    if place.cid and wanted:
        return place.cid == wanted
    return False if place.place_id else None


def distance_m(lat: float, lon: float, other_lat: float, other_lon: float) -> float:
    """Along the surface of the earth."""
    north, east = math.radians(other_lat - lat), math.radians(other_lon - lon)
    across = math.cos(math.radians(lat)) * math.cos(math.radians(other_lat))
    haversine = math.sin(north / 2) ** 2 + across * math.sin(east / 2) ** 2
    return 2 * _EARTH_RADIUS_M * math.asin(math.sqrt(min(1.0, max(0.0, haversine))))


_URL = {"url": "VARCHAR"}

FUNCTIONS = {
    "is_maps_link": Function(_URL, "BOOLEAN", "It is a Google Maps link, long or short.", is_maps_link),
    "maps_point": Function(
        _URL, "STRUCT(lat DOUBLE, lon DOUBLE)", "A Maps link's pin, or else the centre of its view.", maps_point
    ),
    "maps_has_pin": Function(
        _URL, "BOOLEAN", "A Maps link's point is a pin, and not only the centre of its view.", maps_has_pin
    ),
    "maps_asks_for": Function(
        _URL | {"text": "VARCHAR"},
        "BOOLEAN",
        "A Maps link's query, destination or place name is the text, whatever its case and punctuation.",
        maps_asks_for,
    ),
    "maps_names_place": Function(
        _URL | {"place_id": "VARCHAR"},
        "BOOLEAN",
        "A Maps link names the place, by place ID, feature id or CID.",
        maps_names_place,
    ),
    "distance_m": Function(
        dict.fromkeys(("lat", "lon", "other_lat", "other_lon"), "DOUBLE"),
        "DOUBLE",
        "Metres between two points.",
        distance_m,
    ),
}
