"""Gathers the fields of a sign-in, under any of the names that Microsoft's exports give them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from afteraction.collectors.json_records import decode_at

# Names are as `plain` spells them. When the sign-in began comes first; the others tell when it was logged,
# which can be minutes later.
_BEGAN = ("createddatetime", "createddatetimeutc", "createddatetimelocaltime", "dateutc", "date", "datelocaltime")
_LOGGED = ("time", "timegenerated", "timegeneratedutc", "timegeneratedlocaltime")
TIME = (*_BEGAN, *_LOGGED)
LOCAL_TIME_SUFFIX = "localtime"
USER = ("userprincipalname", "username")
APP = ("appid", "applicationid")
APP_NAME = ("appdisplayname", "application")
SERVICE = ("serviceprincipalid", "serviceprincipalname")
_ERROR_CODE = ("errorcode", "signinerrorcode", "resulttype")
# The names of each text field of `SignIn`, the best first.
_NAMES = {
    "user": USER,
    "user_id": ("userid",),
    "app": APP,
    "app_name": APP_NAME,
    "id": ("id", "requestid"),
    "correlation_id": ("correlationid",),
    "resource_id": ("resourceidentity", "resourceid"),
    "resource_name": ("resourcedisplayname", "resource"),
    "ip": ("ipaddress", "calleripaddress"),
    "user_agent": ("useragent",),
    "client_app": ("clientappused", "clientapp"),
    "service_principal_id": ("serviceprincipalid",),
    "service_principal_name": ("serviceprincipalname",),
    "error_code": _ERROR_CODE,
    "status": ("status",),
    "is_interactive": ("isinteractive",),
    "signin_type": ("signineventtypes", "category", "type"),
    "protocol": ("authenticationprotocol",),
    "transfer_method": ("originaltransfermethod",),
    "category": ("category",),
    "operation": ("operationname",),
}
USED = frozenset(TIME).union(*_NAMES.values())
_CONTEXT = frozenset({*TIME, "ipaddress", "errorcode", "clientappused", "isinteractive"})


@dataclass(frozen=True)
class WrittenTime:
    text: str
    # It is in the zone of whoever exported it, which the file does not state.
    is_local: bool


@dataclass(frozen=True, kw_only=True)
class SignIn:
    """A record of an export, with each value as it was written. It may turn out to be of another log."""

    times: list[WrittenTime]
    # It has a time, an address or some other detail of an attempt, and so is more than a user or an app.
    has_context: bool
    user: str | None
    user_id: str | None
    app: str | None
    app_name: str | None
    id: str | None
    correlation_id: str | None
    resource_id: str | None
    resource_name: str | None
    ip: str | None
    user_agent: str | None
    client_app: str | None
    service_principal_id: str | None
    service_principal_name: str | None
    error_code: str | None
    status: str | None
    is_interactive: str | None
    signin_type: str | None
    protocol: str | None
    transfer_method: str | None
    # The log that Azure Monitor filed it under.
    category: str | None
    operation: str | None

    @property
    def is_signin(self) -> bool:
        """Whether it says that it is a sign-in, or names no log and has the fields of one."""
        if "signin" in plain(self.category or "") or plain(self.operation or "") == "signinactivity":
            return True
        return self.category is None and bool(self.user or self.app) and self.has_context

    @property
    def names_a_party(self) -> bool:
        return any((self.user, self.app, self.app_name, self.service_principal_id, self.service_principal_name))


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """Spells a name in lower case, with only its letters and digits."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


def signin_of(record: Mapping[str, Any]) -> SignIn:
    """Picks out the fields that are used. Those in a diagnostic record's `properties` outrank those around it."""
    named = _with_plain_names(record)
    texts = _texts(named)
    properties = _unquoted(named.get("properties"))
    if isinstance(properties, dict):
        texts |= _texts(_with_plain_names(properties))
    return SignIn(
        times=[WrittenTime(texts[name], name.endswith(LOCAL_TIME_SUFFIX)) for name in TIME if name in texts],
        has_context=not _CONTEXT.isdisjoint(texts),
        **{field: _first(texts, names) for field, names in _NAMES.items()},
    )


def _with_plain_names(record: Mapping[str, Any]) -> dict[str, Any]:
    return {plain(name): value for name, value in record.items()}


def _texts(named: dict[str, Any]) -> dict[str, str]:
    """Gives the used values of one object as text, without the empty ones."""
    values = dict(named)
    status = _unquoted(named.get("status"))
    if isinstance(status, dict):
        values |= {name: value for name, value in _with_plain_names(status).items() if name in _ERROR_CODE}
    types = named.get("signineventtypes")
    if isinstance(types, list) and types:
        values["signineventtypes"] = types[0]
    texts = {}
    for name, value in values.items():
        if name in USED and isinstance(value, str | int | float) and (text := str(value).strip()):
            texts[name] = text
    # In Azure Monitor and Log Analytics these two are the tenant's log, not what was signed in to.
    if texts.get("resourceid", "").startswith("/"):
        del texts["resourceid"]
    if texts.get("resource", "").lower() == "microsoft.aadiam":
        del texts["resource"]
    return texts


def _unquoted(value: Any) -> Any:
    """Parses an object that is kept as JSON inside a string, as in some Log Analytics tables."""
    if not isinstance(value, str) or not value.startswith("{"):
        return value
    try:
        return decode_at(value, 0)[0]
    except ValueError:
        return None


def _first(texts: dict[str, str], names: tuple[str, ...]) -> str | None:
    for name in names:
        if name in texts:
            return texts[name]
    return None
