"""The way to a server: its address, any proxy, and the certificates to trust.

All of it comes from the environment of the turn. The daemon's own may be days old.
"""

import binascii
import contextlib
import os
import ssl
from functools import lru_cache
from urllib.parse import SplitResult, unquote, urlsplit

from byway import __version__
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.paths import Env
from byway.runtime.providers.target import is_loopback
from byway.runtime.wire import Value

CERTIFICATE_FILES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Proxy(Value, frozen=True):
    """An HTTP proxy."""

    host: str
    port: int
    headers: dict[str, str]


class Route(Value, frozen=True):
    """Requests with equal routes can share a connection."""

    secure: bool
    host: str
    port: int
    authority: str
    query: str
    proxy: Proxy | None
    certificates: tuple[str, str]  # A file and a folder. Without either, the system's.

    @property
    def origin(self) -> str:
        return f"{'https' if self.secure else 'http'}://{self.authority}"

    @property
    def label(self) -> str:
        if self.proxy:
            return say(
                "model.by_proxy", url=self.origin, host=self.proxy.host, port=self.proxy.port
            )
        return self.origin

    @property
    def first_hop(self) -> tuple[str, int]:
        return (self.proxy.host, self.proxy.port) if self.proxy else (self.host, self.port)

    def target(self, path: str) -> str:
        path = f"{path}?{self.query}" if self.query else path
        return self.origin + path if self.proxy and not self.secure else path

    def headers(self) -> dict[str, str]:
        headers = {"Host": self.authority, "User-Agent": f"byway/{__version__}"}
        return headers | self.proxy.headers if self.proxy and not self.secure else headers

    def tunnel_request(self) -> bytes:
        assert self.proxy is not None
        address = f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
        headers = "".join(f"{name}: {value}\r\n" for name, value in self.proxy.headers.items())
        return f"CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n{headers}\r\n".encode()

    def tls(self) -> ssl.SSLContext:
        try:
            return _context(*self.certificates)
        except OSError as error:
            path = self.certificates[0] or self.certificates[1]
            raise Misuse(say("model.bad_certificates", path=path, error=error.strerror)) from None


def route_to(base_url: str, env: Env, cwd: str) -> Route:
    url = urlsplit(base_url)
    secure, host = url.scheme == "https", url.hostname or ""
    file = next(filter(None, map(env.get, CERTIFICATE_FILES)), "")
    folder = env.get("SSL_CERT_DIR", "")
    certificates = (file and os.path.join(cwd, file), folder)
    port = url.port or (443 if secure else 80)
    return Route(secure, host, port, url.netloc, url.query, _proxy_for(url, env), certificates)


@lru_cache(maxsize=4)
def _context(file: str, folder: str) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=file or None, capath=folder or None)


def _proxy_for(url: SplitResult, env: Env) -> Proxy | None:
    names = (f"{url.scheme}_proxy", f"{url.scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    name = next(filter(env.get, names), None)
    if name is None or _is_exempt(url, env.get("no_proxy") or env.get("NO_PROXY", "")):
        return None
    value = env[name].strip()
    with contextlib.suppress(ValueError):
        proxy = urlsplit(value if "://" in value else f"http://{value}")
        if proxy.scheme == "http" and proxy.hostname:
            login = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
            basic = f"Basic {binascii.b2a_base64(login, newline=False).decode()}"
            headers = {"Proxy-Authorization": basic} if proxy.username else {}
            return Proxy(proxy.hostname, proxy.port or 80, headers)
    raise Misuse(say("model.bad_proxy", variable=name))  # Its value may hold a password.


def _is_exempt(url: SplitResult, no_proxy: str) -> bool:
    host = url.hostname or ""
    if is_loopback(host):
        return True
    from ipaddress import ip_address, ip_network

    for entry in no_proxy.lower().replace(",", " ").split():
        domain = entry.lstrip("*.")
        if entry == "*" or any(f".{n}".endswith(f".{domain}") for n in (host, url.netloc.lower())):
            return True
        with contextlib.suppress(ValueError):
            if ip_address(host) in ip_network(entry, strict=False):
                return True
    return False
