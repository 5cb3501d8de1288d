"""Which URLs go through a proxy. Nothing here is looked up or connected to."""

import pytest

from tackroom.runtime.kit.proxies import proxy_for

PROXY = "http://proxy.invalid:3128"
LISTED = "[2001:db8::1], FD00::/8 192.0.2.0/24,.corp.invalid,*.lab.invalid,port.invalid:8443,,[,a:b,http://plain.invalid"


@pytest.mark.parametrize(
    ("url", "is_direct"),
    [
        ("https://localhost", True),
        ("https://127.8.0.1:9", True),
        ("https://[::1]:9", True),
        ("https://[2001:db8::1]", True),
        ("https://[2001:db8::2]", False),
        ("https://[fd12::9]:8000/v1", True),
        ("https://192.0.2.77", True),
        ("https://198.51.100.1", False),
        ("https://corp.invalid", True),
        ("https://LLM.Corp.invalid./v1", True),
        ("https://notcorp.invalid", False),
        ("https://a.lab.invalid", True),
        ("https://port.invalid:8443", True),
        ("https://port.invalid", False),
        ("http://plain.invalid", True),
        ("https://plain.invalid", False),
    ],
)
def test_no_proxy_takes_domains_addresses_ranges_and_ports(monkeypatch, url, is_direct):
    monkeypatch.setenv("ALL_PROXY", PROXY)
    monkeypatch.setenv("NO_PROXY", LISTED)

    assert proxy_for(url) == (None if is_direct else PROXY)


def test_each_scheme_has_its_variable_and_a_star_spares_all(monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.invalid:3128")
    assert [proxy_for(f"{scheme}://a.invalid") for scheme in ("https", "http")] == [PROXY, None]

    monkeypatch.setenv("no_proxy", "b.invalid,*")
    assert proxy_for("https://a.invalid") is None
