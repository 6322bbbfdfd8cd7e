"""A remote server's OAuth tokens. The SDK stores and refreshes them, across processes."""

import contextlib
import os
from urllib.parse import urlsplit

from mcp.client.oauth import (
    Challenge,
    FileOAuthStore,
    OAuthApp,
    RegisteredClient,
    ServerSettings,
    UserAuth,
)

from byway.runtime import paths
from byway.runtime.config import trust
from byway.runtime.mcp.servers import Server

LOOPBACK = ("127.0.0.1", "::1", "localhost")


def folder() -> str:
    return os.path.join(paths.data_dir(), "apps")


def auth_for(server: Server) -> UserAuth | None:
    """Return nothing if the server has a key of its own, or a token would travel in the clear."""
    spec, oauth, address = server.spec, server.spec.oauth, urlsplit(server.spec.url)
    has_key = "authorization" in map(str.lower, spec.headers)
    if has_key or not (address.scheme == "https" or address.hostname in LOOPBACK):
        return None
    client = None
    if oauth.client_id and oauth.issuer:  # The secret goes to that issuer alone.
        secret = oauth.client_secret or None
        client = RegisteredClient(
            issuer=oauth.issuer, client_id=oauth.client_id, client_secret=secret
        )
    settings = ServerSettings(
        client=client, allow_fixed_redirect_uri=bool(oauth.client_metadata_url)
    )
    app = OAuthApp(
        "Byway",
        store=FileOAuthStore(paths.make_private(folder()), encryption_key=None),
        client_metadata_url=oauth.client_metadata_url or None,
        server_settings={spec.url: settings},
    )
    return app.auth(spec.url, user_id="local")


def _challenge_file(server: Server) -> str:
    return os.path.join(folder(), f"{trust.digest(server.spec.url.encode())}.json")


def keep_challenge(server: Server, challenge: Challenge | None) -> None:
    """Note the rights that a call lacked, for a sign-in that may come in another session."""
    with contextlib.suppress(OSError):
        if challenge:
            paths.write_private(_challenge_file(server), challenge.model_dump_json().encode())
        else:
            os.unlink(_challenge_file(server))


def kept_challenge(server: Server) -> Challenge | None:
    with contextlib.suppress(OSError, ValueError), open(_challenge_file(server), "rb") as file:
        return Challenge.model_validate_json(file.read())
    return None
