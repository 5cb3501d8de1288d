"""Which proxy, if any, a request goes through.

httpx can read the same variables, but it raises if `NO_PROXY` holds `[::1]` or `fd00::/8`, and it
takes `10.0.0.0/8` for one address. So give it `proxy=proxy_for(url)` and `trust_env=False`.
"""

import ipaddress
from urllib.parse import SplitResult, urlsplit

__all__ = ["proxy_for"]

_THIS_MACHINE = ("localhost", "127.0.0.0/8", "::1")  # No proxy reaches it.
_PORTS = {"http": 80, "https": 443}


def proxy_for(url: str) -> str | None:
    """The proxy that `HTTPS_PROXY`, `HTTP_PROXY` or `ALL_PROXY` gives, unless `NO_PROXY` spares it.

    `NO_PROXY` lists domains, addresses and ranges, or `*`. A domain covers its subdomains, and an
    entry with a scheme or a port covers only that. An entry that cannot be read covers nothing.
    """
    from urllib.request import getproxies

    target, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(target.scheme) or proxies.get("all")
    spared = [*_THIS_MACHINE, *proxies.get("no", "").lower().replace(",", " ").split()]
    if not proxy or any(_covers(entry, target) for entry in spared):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, target: SplitResult) -> bool:
    host = (target.hostname or "").rstrip(".")
    if entry == "*" or _is_within(host, entry.replace("[", "").replace("]", "")):
        return True
    try:
        listed = urlsplit(entry if "://" in entry else f"//{entry}")
        is_same_port = listed.port in (None, target.port or _PORTS.get(target.scheme))
    except ValueError:
        return False
    domain = (listed.hostname or "").lstrip("*").strip(".")
    is_same_host = bool(domain) and f".{host}".endswith(f".{domain}")
    return is_same_host and is_same_port and listed.scheme in ("", "all", target.scheme)


def _is_within(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False
