"""Tells whether a connection stays on its own machine."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address


@lru_cache(maxsize=4096)
def parse_address(written: str | None) -> IPv4Address | IPv6Address | None:
    """An IP address in any spelling, or None if the text is none. IPv4 inside IPv6 is given as IPv4."""
    if not isinstance(written, str):
        return None
    try:
        address = ip_address(written.strip().strip("[]").partition("%")[0])
    except ValueError:
        return None
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address


def is_local(destination: IPv4Address | IPv6Address, source: IPv4Address | IPv6Address | None) -> bool:
    """Whether the destination is the machine itself. Connecting to the unspecified address reaches it too."""
    return destination.is_loopback or destination.is_unspecified or destination == source
