"""Which hosts need no approval, and which addresses may be reached. Nothing here does I/O."""

from collections.abc import Iterable, Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from tackroom.runtime import TackroomError

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

GLOBAL_UNICAST = IPv6Network("2000::/3")
NAT64 = IPv6Network("64:ff9b::/96")
# What `is_global` lets through, on some Python versions or on all.
ALSO_INTERNAL = tuple(
    ip_network(text)
    for text in (
        "168.63.129.16/32",  # Azure's host services
        "192.0.0.0/24",  # protocol assignments
        "192.88.99.0/24",  # 6to4 relays
        "2001::/23",  # protocol assignments, Teredo among them
        "2002::/16",  # 6to4
        "3fff::/20",  # documentation
    )
)


def is_listed(host: str, patterns: Iterable[str]) -> bool:
    """Say whether a pattern is the host, `*`, or `*.` before a domain that the host is under."""
    host = host.lower().removesuffix(".")
    return any(
        host.endswith(pattern[1:]) if pattern.startswith("*") else host == pattern
        for pattern in map(str.lower, patterns)
    )


def reachable(host: str, addresses: Sequence[str], allowed: Sequence[Network]) -> list[str]:
    """Those of a host's addresses that are public or allowed. Raises if there is none."""
    passed = [text for text in addresses if _passes(_unwrap(ip_address(text)), allowed)]
    if not passed:
        message = f"{host} has no public address ({', '.join(addresses)})"
        hint = "the user can list an address under allow_addresses"
        raise TackroomError("WEB_ADDRESS_REFUSED", message, hint)
    return passed


def _unwrap(address: Address) -> Address:
    """The IPv4 address that an IPv6 address stands for, if it stands for one."""
    if isinstance(address, IPv4Address):
        return address
    return IPv4Address(address.packed[-4:]) if address in NAT64 else address.ipv4_mapped or address


def _passes(address: Address, allowed: Sequence[Network]) -> bool:
    if any(address in network for network in allowed):
        return True
    unicast = address in GLOBAL_UNICAST if address.version == 6 else not address.is_multicast
    return unicast and address.is_global and not any(address in n for n in ALSO_INTERNAL)
