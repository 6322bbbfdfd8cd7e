import select
import socket
import socketserver
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from benchmarks.scripted_model import Error, Gate, Hang, ScriptedModel, Text
from byway.runtime.errors import Misuse
from byway.runtime.providers.route import route_to
from tests.harness import PATIENCE, until
from tests.runtime.providers.asking import chat, delta, every_api

NAME = "models.test"  # Only the test's proxy knows where it is.


@every_api
def test_requests_share_one_connection(asker, model, api):
    asker.serve(api)

    for _ in range(3):
        asker.ask()

    assert len({request.port for request in model.requests}) == 1


def test_a_kept_connection_that_has_died_is_replaced_unseen(asker):
    asker.ask()

    assert asker.ask(Hang(0), Text("hi")).text == "hi"


def test_a_new_connection_that_dies_is_left_to_the_engines_retries(asker, model):
    assert asker.ask(Hang(0)).retry
    assert len(model.requests) == 1


def test_a_request_after_an_error_is_not_confused_by_its_unread_body(asker):
    asker.ask(Error(500, b"x" * 200_000))

    assert asker.ask(Text("hi")).text == "hi"


@pytest.mark.parametrize("before", [0, 1], ids=["at the start", "in the middle"])
def test_a_stalled_stream_times_out_and_is_retried(asker, before):
    asker.serve(more="stall_seconds = 0.2")

    failed = asker.ask(Gate(Text("ab", deltas=2), before))

    assert ("sent nothing for 0.2 s" in failed.error, failed.retry) == (True, True)


@pytest.fixture
def listener(asker):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as server:
        server.settimeout(PATIENCE)
        asker.serve(url=f"http://127.0.0.1:{server.getsockname()[1]}/v1")
        yield server


def test_a_server_that_is_not_running_is_named(asker):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # While it is held, no other test's server gets the port.
        port = deaf.getsockname()[1]
        asker.serve(url=f"http://127.0.0.1:{port}/v1")

        assert f"Cannot reach http://127.0.0.1:{port}: Connection refused" in asker.ask().error


@pytest.mark.parametrize("scheme", ["http", "https"], ids=["waiting", "in the TLS handshake"])
def test_cancel_closes_the_connection(asker, listener, scheme):
    asker.serve(url=f"{scheme}://127.0.0.1:{listener.getsockname()[1]}/v1")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(asker.ask)
        with listener.accept()[0] as peer:
            peer.recv(1)

            asker.client.cancel()

            until(lambda: not peer.recv(1 << 16), "the end of the connection")
            assert "sent nothing" not in asking.result(PATIENCE).error


@pytest.mark.parametrize("end", ["finished", "cancelled"])
def test_a_stream_without_chunks_is_shown_as_it_comes_and_can_be_cancelled(asker, listener, end):
    asker.serve(more="context_window = 9000", url=f"http://127.0.0.1:{listener.getsockname()[1]}")
    first, *rest = chat(delta(content="hi")).pieces
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(asker.ask)
        with listener.accept()[0] as peer:
            peer.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + first)
            until(lambda: asker.deltas)

            if end == "finished":
                peer.sendall(b"".join(rest))
                assert asking.result(PATIENCE).text == "hi"
            else:
                asker.client.cancel()
                assert "broke off" in asking.result(PATIENCE).error


def test_an_answer_that_comes_before_the_whole_request_is_read(asker, listener):
    asker.say("x" * (20 << 20))
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(asker.ask)
        with listener.accept()[0] as peer:
            peer.recv(1)
            peer.sendall(b"HTTP/1.1 413 Too large\r\nContent-Length: 0\r\n\r\n")

        assert asking.result(PATIENCE).overflow


def test_cancel_ends_a_connection_that_is_still_being_made(asker, listener):
    address = listener.getsockname()
    waiting = f":{address[1]:04X} 02 "  # In the state SYN_SENT.
    # The first connection fills the backlog.
    with socket.create_connection(address), ThreadPoolExecutor() as pool:
        asking = pool.submit(asker.ask)
        until(lambda: waiting in Path("/proc/net/tcp").read_text())

        asker.client.cancel()

        assert "timed out" not in asking.result(PATIENCE).error


def test_nothing_is_sent_after_a_cancel(asker, model):
    asker.client.cancel()

    assert asker.ask().error
    assert model.requests == []


@pytest.fixture
def secure(tmp_path):
    """A scripted model behind a certificate that nobody trusts."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={NAME}")
    day = timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    names = x509.SubjectAlternativeName([x509.DNSName(NAME), x509.DNSName("localhost")])
    certificate = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (tmp_path / "ca.pem").write_bytes(certificate.public_bytes(pem))
    (tmp_path / "key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key")
    server = ScriptedModel()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with server:
        yield server


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_certificate_is_trusted_only_once_the_turns_environment_names_it(asker, secure, variable):
    asker.serve(url=f"https://localhost:{secure.server_address[1]}/v1")

    failed = asker.ask()
    assert ("SSL_CERT_FILE" in failed.error, failed.retry, secure.requests) == (True, False, [])

    asker.env[variable] = "ca.pem"
    assert asker.ask().text == "ok"


def test_a_trusted_certificate_for_another_name_is_refused(asker, secure):
    asker.serve(url=f"https://127.0.0.1:{secure.server_address[1]}/v1")
    asker.env["SSL_CERT_FILE"] = "ca.pem"

    assert "mismatch" in asker.ask().error


def test_a_missing_certificate_file_is_named(asker, secure):
    asker.serve(url=f"https://localhost:{secure.server_address[1]}/v1")
    asker.env["SSL_CERT_FILE"] = "nowhere.pem"

    with pytest.raises(Misuse, match=r"nowhere\.pem"):
        asker.ask()


class Tunnel(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.heads.append(head := self.request.recv(4096))
        if b"Basic bWU6cEBzcw==" not in head:
            self.request.sendall(b"HTTP/1.1 407 Who are you\r\n\r\n")
            return
        self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(self.server.upstream) as upstream:
            other = {self.request: upstream, upstream: self.request}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)


def test_https_goes_through_a_tunnel_and_each_secret_only_to_its_owner(asker, secure):
    asker.serve(more='api_key_env = "KEY"\ncontext_window = 9000', url=f"https://{NAME}/v1")
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.heads, proxy.upstream, proxy.daemon_threads = [], secure.server_address, True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        address = f"127.0.0.1:{proxy.server_address[1]}"
        asker.env |= {"KEY": "secret", "SSL_CERT_FILE": "ca.pem"}

        asker.env["HTTPS_PROXY"] = f"http://me:wrong@{address}"
        refused = asker.ask()
        asker.env["HTTPS_PROXY"] = f"http://me:p%40ss@{address}"
        reply = asker.ask()
        proxy.shutdown()

    assert ("407" in refused.error, "wrong" in refused.error) == (True, False)
    assert reply.text == "ok"
    assert proxy.heads[1].startswith(b"CONNECT models.test:443 ")
    assert b"secret" not in proxy.heads[1]
    assert "proxy-authorization" not in secure.requests[0].headers


def test_plain_http_goes_to_the_proxy_with_its_whole_url(asker, model):
    asker.serve(url=f"http://{NAME}/v1")
    asker.env["http_proxy"] = f"127.0.0.1:{model.server_address[1]}"

    assert asker.ask().text == "ok"
    assert model.requests[0].path == f"http://{NAME}/v1/chat/completions"


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("localhost:1", "", True),
        ("[::1]:1", "", True),
        ("a.corp.test", "x.test, .corp.test", True),
        ("corp.test:8000", "CORP.test:8000", True),
        ("notcorp.test", "corp.test", False),
        ("127.evil.test", "", False),
        ("192.0.2.7", "192.0.2.0/24", True),
        ("any.test", "*", True),
    ],
)
def test_no_proxy_and_loopback_are_direct(host, no_proxy, direct):
    env = {"ALL_PROXY": "http://proxy.test:3128", "NO_PROXY": no_proxy}

    assert (route_to(f"https://{host}/v1", env, "/").proxy is None) == direct


def test_a_proxy_that_cannot_be_used_is_not_bypassed():
    with pytest.raises(Misuse, match="ALL_PROXY must look like"):
        route_to("https://any.test/v1", {"ALL_PROXY": "socks5://proxy.test:1080"}, "/")
