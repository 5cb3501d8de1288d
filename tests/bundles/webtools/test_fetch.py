import asyncio
import gzip
import itertools
import shutil
import socket
import ssl
import subprocess
import zlib

import pytest

from tackroom.runtime import TackroomError
from tackroom.runtime.seams.tools import Tools

PAGE = """<!doctype html><title>Guide</title><style>p {}</style><![odd]>
<script>let a = "<p>hidden</p>"</script><svg><svg></svg><title>icon</title></svg>
<h2>Set <b>up</b></h2><p>Read   the <a href="../faq?a=1&amp;b=2">FAQ</a><a href="/empty"></a>
&amp; run <code>make</code>.<ol><li>One<ul><li><p>Inner</p></ul><li>Two</ol>
<pre><code>if a &lt; b:
    go()</code></pre><table><tr><th>Key<th>Value<tr><td>a<td><img alt="tick"></table>R&D"""
TEXT = """Guide

## Set up

Read the [FAQ]({faq}) & run `make`.
1. One

  - Inner

2. Two

```
if a < b:
    go()
```

Key | Value
a | (image: tick)

R&D"""


def codes(outcomes):
    return [code for code, _ in outcomes]


async def test_the_bundle_alone_gives_web_fetch_and_unloads_cleanly(project, web):
    project.patch("")
    tasks = asyncio.all_tasks()
    async with project.boot() as app:
        tools = app.get("tools", Tools)
        assert [name for name in tools.available(app.scope) if "web" in name] == ["web_fetch"]

    assert not project.compile().diagnostics
    assert not tools.available(app.scope) and asyncio.all_tasks() == tasks


async def test_html_comes_back_as_text(web, site):
    url = site.page("/guide/start", PAGE, "text/html")
    text = TEXT.format(faq=site.url("/faq?a=1&b=2"))

    assert await web.fetch(url + "#top") == [(None, f"Content of {url}\n\n{text}")]
    assert web.questions == []


async def test_broken_html_keeps_what_can_be_read(web, site):
    page = f"</ul></pre><p>A &#{'9' * 5000}; <a href='http://['>b</a><p " + "x " * 50_000

    [(code, text)] = await web.fetch(site.page("/", page, "text/html"))

    assert code is None and text.endswith("\n\nA \ufffd b")


async def test_text_is_decoded_by_the_charset_that_it_declares(web, site):
    outcomes = await web.fetch(
        site.page("/header", "café “x”".encode("cp1252"), "text/plain; charset=ISO-8859-1"),
        site.page("/meta", '<meta charset="shift_jis">日本'.encode("shift_jis"), "text/html"),
        site.page("/mark", "wide".encode("utf-16"), "text/plain; charset=utf-8"),
        site.page("/unknown", '{"a": "é"}', "application/ld+json; charset=zip"),
        site.page("/packed", gzip.compress(b"packed"), Content_Encoding="gzip"),
    )

    shown = [text.partition("\n\n")[2] for _, text in outcomes]
    assert shown == ["café “x”", "日本", "wide", '{"a": "é"}', "packed"]


async def test_an_unlisted_domain_is_not_even_resolved_without_approval(web, site, lookups):
    site.page("/", "Hello.")
    url = site.url("/", "other.test")

    assert codes(await web.fetch(url)) == ["APPROVAL_REJECTED"]
    assert (web.questions, lookups, site.requests) == ([{"url": url}], [], [])
    web.answer = "allowed-once"
    assert await web.fetch(url) == [(None, f"Content of {url}\n\nHello.")]


async def test_a_name_is_resolved_once_and_no_proxy_is_used(web, site, lookups, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", site.url("", "127.0.0.1"))

    assert codes(await web.fetch(site.page("/", "Hello."))) == [None]
    [(path, headers)] = site.requests
    assert (lookups, path, headers["Host"]) == (["docs.test"], "/", f"docs.test:{site.port}")


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
async def test_a_certificate_is_checked_against_the_name(web, site, tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key"
    make += " -out cert -subj /CN=docs.test -addext subjectAltName=DNS:docs.test"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    site.socket = context.wrap_socket(site.socket, server_side=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    web.configure(allow_domains=["*.test"])
    url = site.page("/", "Hello.").replace("http:", "https:")

    right, wrong = await web.fetch(url, url.replace("docs", "other"))

    assert right == (None, f"Content of {url}\n\nHello.")
    assert wrong[0] == "WEB_UNREACHABLE" and "CERTIFICATE_VERIFY_FAILED" in wrong[1]


async def test_a_redirect_to_an_unlisted_domain_is_not_followed(web, site, lookups):
    site.page("/end", "Arrived.")
    target = site.url("/end", "other.test")

    [(code, text)] = await web.fetch(site.page("/away", status=302, Location=target))

    assert code == "WEB_REDIRECTED" and text.endswith(target)
    assert lookups == ["docs.test"] and [path for path, _ in site.requests] == ["/away"]


async def test_redirects_within_the_approved_host_and_to_listed_ones_are_followed(web, site):
    web.answer, end = "allowed-once", site.page("/end", "Arrived.")
    site.page("/a", status=301, Location="b", Set_Cookie="id=1")
    site.page("/b", status=307, Location=end)

    outcomes = await web.fetch(site.url("/a", "other.test"))

    assert outcomes == [(None, f"Content of {end}\n\nArrived.")] and len(web.questions) == 1
    assert not any("Cookie" in headers for _, headers in site.requests)


async def test_size_is_bounded_after_decompression(web, site):
    packer = zlib.compressobj(wbits=31)
    endless = (packer.compress(b"a" * 2**20) + packer.flush(2) for _ in itertools.count())
    links = f'<base href="/{"a" * 400}/">' + '<a href="b">c</a>' * 20
    web.configure(max_bytes=1000)

    *cut, exact = await web.fetch(
        site.page("/packed", endless, Content_Encoding="gzip"),
        site.page("/plain", itertools.repeat(b"a" * 4096)),
        site.page("/links", links, "text/html"),
        site.page("/exact", "a" * 1000),
    )

    for _, text in cut:
        _, shown, note = text.split("\n\n")
        assert (len(shown), note) == (1000, "[the page is cut short here]")
    assert exact[1].endswith("\n" + "a" * 1000)


async def test_a_page_that_drips_for_ever_times_out_and_leaves_no_task(web, site):
    web.configure(timeout_seconds=0.3)
    drips = (b"a" for _ in iter(lambda: site.closed.wait(0.02), True))
    tasks = asyncio.all_tasks()

    assert codes(await web.fetch(site.page("/", drips))) == ["TOOL_TIMEOUT"]
    assert asyncio.all_tasks() == tasks


async def test_each_fault_has_its_code(web, site):
    web.configure(allow_domains=["*"])
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        expected = {
            site.page("/gone", "No such page.", status=404): "WEB_HTTP_ERROR",
            site.page("/image", b"\x89PNG", "image/png"): "WEB_UNSUPPORTED_CONTENT",
            site.page("/br", "x", Content_Encoding="br"): "WEB_UNSUPPORTED_CONTENT",
            site.page("/lie", "plain", Content_Encoding="gzip"): "WEB_UNSUPPORTED_CONTENT",
            site.page("/short", "half", Content_Length="8"): "WEB_UNREACHABLE",
            site.page("/loop", status=302, Location="/loop"): "WEB_TOO_MANY_REDIRECTS",
            site.page("/ftp", status=302, Location="ftp://docs.test/"): "WEB_INVALID_URL",
            f"http://127.0.0.1:{deaf.getsockname()[1]}/": "WEB_UNREACHABLE",
            site.url("/", "nowhere.invalid"): "WEB_UNREACHABLE",
        }
        outcomes = await web.fetch(*expected)

    assert dict(zip(expected, codes(outcomes), strict=True)) == expected
    assert outcomes[0][1].endswith("answered 404: No such page.")


async def test_nobody_is_asked_about_a_malformed_url(web, site, lookups):
    urls = ["", "docs.test/a", "ftp://docs.test/", "http://docs.test:99999/", "http://[docs/"]
    urls += [site.url("/", "docs.test@other.test"), site.url("/a\r\nX: y"), "http://xn--/"]

    assert codes(await web.fetch(*urls)) == ["WEB_INVALID_URL"] * len(urls)
    assert web.questions == lookups == []


async def test_a_mistaken_allow_list_is_reported(project, web):
    web.configure(allow_domains=["https://docs.test"], allow_addresses=["docs.test"])
    assert [problem.code for problem in project.compile().diagnostics] == ["INVALID_CONFIG"] * 2

    web.configure(allow_addresses=["127.0.0.1/40"])
    with pytest.raises(TackroomError, match=r"row 'tool-web'.*allow_addresses"):
        await web.fetch()
