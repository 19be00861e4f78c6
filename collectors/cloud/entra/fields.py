"""Maps the fields of a sign-in, under any of their names and spellings, to a log record."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from afteraction.collectors.batches import Record
from afteraction.collectors.cloud.entra.times import Calendar
from afteraction.collectors.json_records import decode_at
from afteraction.collectors.source import Notes

# A record's values as text, by their names as `plain` spells them.
Fields = dict[str, str]

# When the sign-in began comes first; the others tell when it was logged, which can be minutes later.
TIME = ("createddatetime", "createddatetimeutc", "dateutc", "date", "time", "timegenerated", "timegeneratedutc")
USER = ("userprincipalname", "username")
APP = ("appid", "applicationid")
APP_NAME = ("appdisplayname", "application")
SERVICE = ("serviceprincipalid", "serviceprincipalname")
_TEXT_ATTRS = {
    "id": ("id", "requestid"),
    "app_name": APP_NAME,
    "user_id": ("userid",),
    "resource_id": ("resourceidentity", "resourceid"),
    "resource_name": ("resourcedisplayname", "resource"),
    "ip": ("ipaddress", "calleripaddress"),
    "user_agent": ("useragent",),
    "client_app": ("clientappused", "clientapp"),
    "correlation_id": ("correlationid",),
    "service_principal_id": ("serviceprincipalid",),
    "service_principal_name": ("serviceprincipalname",),
}
_ERROR_CODE = ("errorcode", "signinerrorcode", "resulttype")
_CATEGORY = ("signineventtypes", "category", "type")
USED = frozenset(
    (*TIME, *USER, *APP, *_ERROR_CODE, *_CATEGORY, *(name for names in _TEXT_ATTRS.values() for name in names))
) | {"status", "isinteractive", "authenticationprotocol", "originaltransfermethod", "operationname"}

_PROTOCOLS = {
    "none": "none",
    "oauth2": "oAuth2",
    "oauth20": "oAuth2",
    "ropc": "ropc",
    "resourceownerpasswordcredential": "ropc",
    "resourceownerpasswordcredentials": "ropc",
    "resourceownerpasswordcredentialsropc": "ropc",
    "wsfederation": "wsFederation",
    "saml20": "saml20",
    "devicecode": "deviceCode",
    "devicecodeflow": "deviceCode",
    "authenticationtransfer": "authenticationTransfer",
    "nativeauth": "nativeAuth",
    "nativeauthentication": "nativeAuth",
}
_TRANSFER_METHODS = {
    "none": "none",
    "devicecode": "deviceCodeFlow",
    "devicecodeflow": "deviceCodeFlow",
    "authenticationtransfer": "authenticationTransfer",
}
# Each is a part of Graph's word for the type, and of the category and table that hold it. The order matters.
_SIGNIN_TYPES = {
    "noninteractive": "nonInteractiveUser",
    "serviceprincipal": "servicePrincipal",
    "managedidentity": "managedIdentity",
    "interactive": "interactiveUser",
}
_OUTCOMES = {"success": True, "failure": False, "interrupted": False}
_NUMBER = re.compile(r"(-?[0-9]{1,15})(?:\.0+)?")


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """A name in lower case, with only its letters and digits."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


def fields_of(record: Mapping[str, Any]) -> Fields:
    """The fields that are used. Those in a diagnostic record's `properties` outrank those around it."""
    named = {plain(name): value for name, value in record.items()}
    fields = _texts(named)
    if isinstance(properties := _unquoted(named.get("properties")), dict):
        fields |= _texts({plain(name): value for name, value in properties.items()})
    return fields


def _texts(named: dict[str, Any]) -> Fields:
    if isinstance(status := _unquoted(named.get("status")), dict):
        named = named | {plain(name): value for name, value in status.items() if plain(name) in _ERROR_CODE}
    if isinstance(types := named.get("signineventtypes"), list):
        named = named | {"signineventtypes": types[0] if types else None}
    texts = {name: str(value).strip() for name, value in named.items() if name in USED and _is_scalar(value)}
    # In Azure Monitor and Log Analytics these two are the tenant's log, not what was signed in to.
    if texts.get("resourceid", "").startswith("/"):
        del texts["resourceid"]
    if texts.get("resource", "").lower() == "microsoft.aadiam":
        del texts["resource"]
    return {name: text for name, text in texts.items() if text}


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _unquoted(value: Any) -> Any:
    """Some Log Analytics tables keep an object as JSON inside a string."""
    if not isinstance(value, str) or not value.startswith("{"):
        return value
    try:
        return decode_at(value, 0)[0]
    except ValueError:
        return None


def _first(fields: Fields, names: tuple[str, ...]) -> str | None:
    return next((fields[name] for name in names if name in fields), None)


def is_other_log(fields: Fields) -> bool:
    """The record says that it belongs to another of the logs that Azure Monitor exports alongside."""
    return "category" in fields and not _says_signin(fields)


def is_signin(fields: Fields) -> bool:
    if _says_signin(fields):
        return True
    has_party = any(name in fields for name in USER + APP)
    has_context = any(name in fields for name in (*TIME, "ipaddress", "errorcode", "clientappused", "isinteractive"))
    return "category" not in fields and has_party and has_context


def _says_signin(fields: Fields) -> bool:
    category, operation = plain(fields.get("category", "")), plain(fields.get("operationname", ""))
    return "signin" in category or operation == "signinactivity"


def written_times(fields: Fields) -> list[str]:
    return [fields[name] for name in TIME if name in fields]


def record_of(ref: str, fields: Fields, calendar: Calendar, notes: Notes) -> Record:
    user, app = (text.lower() if (text := _first(fields, names)) else None for names in (USER, APP))
    found: dict[str, Any] = {attr: _first(fields, names) for attr, names in _TEXT_ATTRS.items()}
    found |= _interactivity(fields) | _outcome(fields)
    found["protocol"] = _in_graphs_spelling(fields.get("authenticationprotocol"), _PROTOCOLS)
    found["transfer_method"] = _in_graphs_spelling(fields.get("originaltransfermethod"), _TRANSFER_METHODS)
    attrs = {name: value for name, value in found.items() if value is not None}
    time = _time(ref, fields, calendar, notes)
    return Record(
        ref, "auth.signin", _message(user, app, attrs), user_name=user, app=app, attrs=attrs, device_time=time
    )


def _in_graphs_spelling(written: str | None, spellings: dict[str, str]) -> str | None:
    return written and spellings.get(plain(written), written)


def _interactivity(fields: Fields) -> dict[str, Any]:
    interactive = {"true": True, "false": False}.get(fields.get("isinteractive", "").lower())
    category = plain(_first(fields, _CATEGORY) or "")
    signin_type = next((name for part, name in _SIGNIN_TYPES.items() if part in category), None)
    if signin_type is None and (interactive or (category == "signinlogs" and interactive is None)):
        signin_type = "interactiveUser"
    if interactive is None and signin_type:
        interactive = signin_type == "interactiveUser"
    return {"interactive": interactive, "signin_type": signin_type}


def _outcome(fields: Fields) -> dict[str, Any]:
    if number := _NUMBER.fullmatch(_first(fields, _ERROR_CODE) or ""):
        return {"error_code": int(number[1]), "succeeded": int(number[1]) == 0}
    return {"succeeded": _OUTCOMES.get(fields.get("status", "").lower())}


def _time(ref: str, fields: Fields, calendar: Calendar, notes: Notes) -> int | None:
    written = written_times(fields)
    if not written:
        notes.remark(ref, "the sign-in has no time")
    for text in written:
        try:
            return calendar.micros(text)
        except ValueError as error:
            notes.remark(ref, f"the time {text[:40]!r} was not used: {error}")
    return None


def _message(user: str | None, app: str | None, attrs: dict[str, Any]) -> str:
    who = user or attrs.get("service_principal_name") or "an unnamed account"
    verb = {True: "signed in", False: "failed to sign in", None: "made a sign-in"}[attrs.get("succeeded")]
    parts = {"to": attrs.get("resource_name"), "with": attrs.get("app_name", app), "from": attrs.get("ip")}
    line = " ".join([who, verb, *(f"{word} {value}" for word, value in parts.items() if value)])
    return " ".join(line.split()) + (f" (error {attrs['error_code']})" if attrs.get("error_code") else "")
