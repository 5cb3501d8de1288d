"""The ways in which an HTTP/1.1 server may frame a reply, and TLS."""

import asyncio
import contextlib
import datetime
import os
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support import ask

BODY = b'data: {"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n'
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
SIZED = OK + b"Content-Length: %d\r\n\r\n%b" % (len(BODY), BODY)


@contextlib.asynccontextmanager
async def answering(project, monkeypatch, reply, tls=None, noise=b""):
    """An agent whose provider sends `reply`, a few bytes at a time, and then hangs up.

    `noise` follows the reply, outside TLS.
    """

    async def answer(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(head.lower().split(b"content-length:")[1].split()[0]))
        for start in range(0, len(reply), 7):
            writer.write(reply[start : start + 7])
            await asyncio.sleep(0)
        if noise:
            os.write(writer.get_extra_info("socket").fileno(), noise)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0, ssl=tls) as server:
        host = "https://localhost" if tls else "http://127.0.0.1"
        monkeypatch.setenv("DEEPSEEK_BASE_URL", f"{host}:{server.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("DEEPSEEK_API_KEY", "test-key")
        project.patch("- {id: retry, merge: {max_retries: 1, initial_delay_ms: 1}}")
        async with project.agent() as agent:
            yield agent


async def outcome(agent):
    reason = await ask(agent)
    return reason.get("failure", {}).get("code", reason["kind"])


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (SIZED, "completed"),
        (OK + b"Connection: close\r\n\r\n" + BODY, "completed"),
        (b"HTTP/1.1 103 Early Hints\r\nContent-Type: text/html\r\n\r\n" + SIZED, "completed"),
        (SIZED[:-20], "STREAM_CLOSED"),
        (b"", "TRANSPORT"),
        (b"SSH-2.0-not-http\r\n", "TRANSPORT"),
    ],
)
async def test_framing_and_a_connection_that_the_server_closed(
    project, monkeypatch, reply, expected
):
    async with answering(project, monkeypatch, reply) as agent:
        assert [await outcome(agent), await outcome(agent)] == [expected] * 2


@pytest.mark.parametrize(
    ("name", "trusted", "noise", "expected"),
    [
        ("localhost", True, b"", "completed"),
        ("localhost", True, b"no TLS record", "TRANSPORT"),
        ("localhost", False, b"", "TRANSPORT"),
        ("other", True, b"", "TRANSPORT"),
    ],
)
async def test_tls_needs_a_trusted_certificate_for_that_host_and_whole_records(
    project, monkeypatch, tmp_path, name, trusted, noise, expected
):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject, day = x509.Name.from_rfc4514_string(f"CN={name}"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False)
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    secret = key.private_bytes(pem, pkcs8, serialization.NoEncryption())
    (both := tmp_path / "server.pem").write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(pem) + secret
    )
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(both)
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(both))
    reply = SIZED[:-20] if noise else SIZED
    async with answering(project, monkeypatch, reply, tls, noise) as agent:
        assert await outcome(agent) == expected
