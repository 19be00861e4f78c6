"""Describes a network connection, and tells whether it stays on its own machine."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

from afteraction.collectors.windows.sysmon.events import Payload, integer

_TRUTH_VALUES = {"true": True, "false": False}


def connection_attrs(payload: Payload) -> dict[str, object]:
    """The attributes of a connection. `address` and `port` are its destination's, whichever side initiated it."""
    attrs = dict(_address_attrs(payload.source_ip, payload.destination_ip))
    source_port = integer(payload.source_port)
    if source_port is not None:
        attrs["source_port"] = source_port
    port = integer(payload.destination_port)
    if port is not None:
        attrs["port"] = port
        attrs["destination_port"] = port
    initiated = _TRUTH_VALUES.get(str(payload.initiated).lower())
    if initiated is not None:
        attrs["initiated"] = initiated
    return attrs


@lru_cache(maxsize=4096)
def _address_attrs(source_ip: str | None, destination_ip: str | None) -> dict[str, object]:
    destination = _address(destination_ip)
    if destination is None:
        return {}
    # Connecting to the unspecified address reaches the machine itself too.
    is_local = destination.is_loopback or destination.is_unspecified or destination == _address(source_ip)
    return {"address": str(destination), "is_local": is_local}


def _address(written: str | None) -> IPv4Address | IPv6Address | None:
    """An IP address in any spelling, or None if the text is none. IPv4 inside IPv6 is given as IPv4."""
    bare, _, _zone = (written or "").strip().strip("[]").partition("%")
    try:
        address = ip_address(bare)
    except ValueError:
        return None
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address
