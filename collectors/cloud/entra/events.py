"""Turns a sign-in into a log record, with its codes in Graph's spelling."""

import re
from dataclasses import dataclass

from afteraction.collectors.batches import Record
from afteraction.collectors.cloud.entra.signin import SignIn, plain
from afteraction.collectors.cloud.entra.times import Calendar
from afteraction.collectors.source import Notes

_GRAPH_PROTOCOLS = """
    none oAuth2 ropc wsFederation saml20 deviceCode authenticationTransfer nativeAuth clientCredentials
    authorizationCodeWithPkce authorizationCodeWithoutPkce refreshTokenGrant encryptedAuthorizeResponse
    implicitAccessTokenAndGetResponseMode implicitAccessTokenAndPostResponseMode implicitIdTokenAndGetResponseMode
    implicitIdTokenAndPostResponseMode directUserGrant kerberos prtGrant prtBrokerBased prtNonBrokerBased
    seamlessSso onBehalfOf samlOnBehalfOf officeS2S wsTrust
"""
_PROTOCOLS = {plain(name): name for name in _GRAPH_PROTOCOLS.split()} | {
    "oauth20": "oAuth2",
    "resourceownerpasswordcredential": "ropc",
    "resourceownerpasswordcredentials": "ropc",
    "resourceownerpasswordcredentialsropc": "ropc",
    "devicecodeflow": "deviceCode",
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
_BOOLEANS = {"true": True, "false": False}
_OUTCOMES = {"success": True, "failure": False, "interrupted": False}
_VERBS = {True: "signed in", False: "failed to sign in", None: "made a sign-in"}
_NUMBER = re.compile(r"(-?[0-9]{1,15})(?:\.0+)?")


@dataclass(frozen=True)
class _Outcome:
    succeeded: bool | None
    error_code: int | None = None


def record_of(ref: str, signin: SignIn, calendar: Calendar, notes: Notes) -> Record:
    """Makes the `auth.signin` event. A time or code that cannot be read is left out, with a note."""
    outcome = _outcome(signin)
    signin_type = _signin_type(signin)
    attrs = {
        "id": signin.id,
        "app_name": signin.app_name,
        "user_id": signin.user_id,
        "resource_id": signin.resource_id,
        "resource_name": signin.resource_name,
        "ip": signin.ip,
        "user_agent": signin.user_agent,
        "client_app": signin.client_app,
        "correlation_id": signin.correlation_id,
        "service_principal_id": signin.service_principal_id,
        "service_principal_name": signin.service_principal_name,
        "interactive": _is_interactive(signin, signin_type),
        "signin_type": signin_type,
        "error_code": outcome.error_code,
        "succeeded": outcome.succeeded,
        "protocol": _in_graphs_spelling(ref, signin.protocol, _PROTOCOLS, notes),
        "transfer_method": _in_graphs_spelling(ref, signin.transfer_method, _TRANSFER_METHODS, notes),
    }
    return Record(
        ref,
        "auth.signin",
        _message(signin, outcome),
        user_name=_lower(signin.user),
        app=_lower(signin.app),
        attrs={name: value for name, value in attrs.items() if value is not None},
        device_time=_time(ref, signin, calendar, notes),
    )


def _lower(text: str | None) -> str | None:
    return text.lower() if text else None


def _in_graphs_spelling(ref: str, written: str | None, spellings: dict[str, str], notes: Notes) -> str | None:
    if written is None:
        return None
    spelling = spellings.get(plain(written))
    if spelling is None:
        notes.remark(ref, f"{written[:40]!r} is no known way of signing in, so the way is unknown")
    return spelling


def _signin_type(signin: SignIn) -> str | None:
    written = plain(signin.signin_type or "")
    for part, signin_type in _SIGNIN_TYPES.items():
        if part in written:
            return signin_type
    is_interactive = _is_interactive(signin, None)
    # The log that is simply called SignInLogs is that of interactive ones.
    if is_interactive or (written == "signinlogs" and is_interactive is None):
        return "interactiveUser"
    return None


def _is_interactive(signin: SignIn, signin_type: str | None) -> bool | None:
    stated = _BOOLEANS.get((signin.is_interactive or "").lower())
    if stated is None and signin_type:
        return signin_type == "interactiveUser"
    return stated


def _outcome(signin: SignIn) -> _Outcome:
    if number := _NUMBER.fullmatch(signin.error_code or ""):
        error_code = int(number[1])
        return _Outcome(error_code == 0, error_code)
    return _Outcome(_OUTCOMES.get((signin.status or "").lower()))


def _time(ref: str, signin: SignIn, calendar: Calendar, notes: Notes) -> int | None:
    """Gives the first of the sign-in's times that can be read."""
    if not signin.times:
        notes.remark(ref, "the sign-in has no time")
    for written in signin.times:
        try:
            return calendar.micros(written)
        except ValueError as error:
            notes.remark(ref, f"the time {written.text[:40]!r} was not used: {error}")
    return None


def _message(signin: SignIn, outcome: _Outcome) -> str:
    who = _lower(signin.user) or signin.service_principal_name or "an unnamed account"
    words = [who, _VERBS[outcome.succeeded]]
    details = {"to": signin.resource_name, "with": signin.app_name or _lower(signin.app), "from": signin.ip}
    for preposition, detail in details.items():
        if detail:
            words += [preposition, detail]
    if outcome.error_code:
        words.append(f"(error {outcome.error_code})")
    return " ".join(" ".join(words).split())
