"""A remote MCP server that is its own OAuth service, on loopback."""

import base64
import hashlib
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit


class Guarded(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/mcp"
        self.tokens, self.refresh_tokens, self.sessions = set(), set(), set()
        self.unknown_session = 404
        self.issued, self.revoked, self.challenge = [], [], ""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def consent(self, page):
        """Agree as a person would, and return the address that their browser is sent to."""
        query = dict(parse_qsl(urlsplit(page).query))
        self.challenge = query["code_challenge"]
        return f"{query['redirect_uri']}?{urlencode({'code': 'granted', 'state': query['state']})}"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=None, **headers):
        content = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        headers |= {"Content_Type": "application/json", "Content_Length": len(content)}
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(content)

    def do_DELETE(self):
        self.reply(204)

    def do_GET(self):
        origin = self.server.origin
        if self.path.startswith("/.well-known/oauth-protected-resource"):
            self.reply(200, {"resource": self.server.url, "authorization_servers": [origin]})
        elif self.path == "/.well-known/oauth-authorization-server":
            kinds = ("authorization", "token", "registration", "revocation")
            endpoints = {f"{kind}_endpoint": f"{origin}/{kind}" for kind in kinds}
            self.reply(
                200, {"issuer": origin, "code_challenge_methods_supported": ["S256"], **endpoints}
            )
        else:
            self.reply(405)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        getattr(self, self.path[1:])(body)

    def registration(self, body):
        self.reply(201, json.loads(body) | {"client_id": "registered"})

    def revocation(self, body):
        self.server.revoked.append(dict(parse_qsl(body))["token"])
        self.reply(200)

    def token(self, body):
        server, form = self.server, dict(parse_qsl(body))
        proof = base64.urlsafe_b64encode(
            hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        )
        has_code = form.get("code") == "granted" and proof.decode().rstrip("=") == server.challenge
        if not (has_code or form.get("refresh_token") in server.refresh_tokens):
            return self.reply(400, {"error": "invalid_grant"})
        access, refresh = secrets.token_hex(12), secrets.token_hex(12)
        server.tokens, server.refresh_tokens = {access}, {refresh}
        server.issued.append(access)
        tokens = {"access_token": access, "refresh_token": refresh, "token_type": "Bearer"}
        return self.reply(200, tokens | {"expires_in": 3600})

    def mcp(self, body):
        request, server = json.loads(body), self.server
        if self.headers.get("Authorization", "").removeprefix("Bearer ") not in server.tokens:
            return self.reply(401, WWW_Authenticate="Bearer")
        session = self.headers.get("Mcp-Session-Id")
        if request["method"] == "initialize":
            server.sessions.add(session := secrets.token_hex(4))
        if session not in server.sessions:
            return self.reply(server.unknown_session if session else 400)
        if "id" not in request:
            return self.reply(202)
        result = {
            "initialize": {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "guarded", "version": "1"},
            },
            "tools/list": {"tools": [{"name": "inbox", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "two letters"}]},
        }[request["method"]]
        answer = {"jsonrpc": "2.0", "id": request["id"], "result": result}
        return self.reply(200, answer, Mcp_Session_Id=session)
