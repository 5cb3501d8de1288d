"""The rules are pure functions: none of these addresses is resolved or connected to."""

from ipaddress import ip_network

import pytest

from tackroom.bundles.webtools.rules import is_listed, reachable
from tackroom.runtime import TackroomError

INTERNAL = """
0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.100.100.200 127.0.0.1 127.255.0.9 168.63.129.16
169.254.169.254 172.16.0.1 172.31.255.255 192.0.0.192 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1
255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:a9fe:a9fe ::ffff:0:10.0.0.1
64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 2001:db8::1 2002:7f00:1::1 fc00::1 fd00:ec2::254 fe80::1%eth0
fec0::1 ff0e::1
"""
PUBLIC = "1.2.3.4 172.32.0.1 100.128.0.1 2600::1 ::ffff:1.2.3.4 64:ff9b::1.2.3.4"


@pytest.mark.parametrize("address", INTERNAL.split())
def test_an_internal_address_is_refused(address):
    with pytest.raises(TackroomError, match="allow_addresses") as raised:
        reachable("host", [address], [])
    assert raised.value.code == "WEB_ADDRESS_REFUSED"


def test_only_the_public_addresses_of_a_name_remain():
    assert reachable("host", INTERNAL.split() + PUBLIC.split(), []) == PUBLIC.split()


def test_an_allowed_network_opens_itself_and_no_other():
    addresses = ["10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1", "127.0.0.1", "::1"]

    assert reachable("host", addresses, [ip_network("10.1.0.0/16")]) == addresses[:2]


@pytest.mark.parametrize(
    ("host", "pattern", "listed"),
    [
        ("docs.test", "Docs.Test", True),
        ("docs.test.", "docs.test", True),
        ("a.docs.test", "docs.test", False),
        ("a.b.docs.test", "*.docs.test", True),
        ("docs.test", "*.docs.test", False),
        ("otherdocs.test", "*.docs.test", False),
        ("docs.test.other.test", "*.docs.test", False),
        ("any.test", "*", True),
    ],
)
def test_a_pattern_covers_whole_labels(host, pattern, listed):
    assert is_listed(host, [pattern]) is listed
