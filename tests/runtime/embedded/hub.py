"""A stand-in for Hugging Face on loopback, with one repository."""

import contextlib
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPOSITORY = "maker/model-GGUF"


class Hub(ThreadingHTTPServer):
    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = files
        self.env = {"HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}"}
        self.starts = []  # The first byte that each download asked for.
        self.cuts = []  # The next downloads end after this many bytes each.
        self.token = ""
        self.sizes = {}  # Claimed instead of the true ones.
        self.garbles = self.ignores_ranges = self.trickles = False
        self.hung_up = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.hung_up.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        if self.admitted():
            name = self.path.partition("/resolve/main/")[2]
            content = self.server.files[name]
            size = self.server.sizes.get(name, len(content))
            self.begin(200, size, ETag=hashlib.sha256(content).hexdigest())

    def do_GET(self):
        if not self.admitted():
            return
        if self.path.startswith("/api/"):
            listed = [{"type": "file", "path": n, "size": 1, "oid": "0"} for n in self.server.files]
            self.begin(200, len(body := json.dumps(listed).encode()))
            self.wfile.write(body)
        else:
            with contextlib.suppress(ConnectionError):
                self.download(self.server.files[self.path.partition("/resolve/main/")[2]])

    def download(self, content):
        hub = self.server
        hub.starts.append(start := int(self.headers["Range"].removeprefix("bytes=").rstrip("-")))
        body = content if hub.ignores_ranges else content[start:]
        self.begin(200 if hub.ignores_ranges else 206, len(body))
        if hub.trickles:
            with contextlib.suppress(ConnectionError):
                for index in range(len(body)):
                    self.wfile.write(body[index : index + 1])
                    if hub.hung_up.wait(0.05):
                        break
            hub.hung_up.set()
        else:
            body = body[::-1] if hub.garbles else body
            self.wfile.write(body[: hub.cuts.pop(0)] if hub.cuts else body)

    def admitted(self):
        token = self.server.token
        if token and self.headers["Authorization"] != f"Bearer {token}":
            self.begin(401, 0)
            return False
        return True

    def begin(self, status, length, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": length, "X-Repo-Commit": "0"}).items():
            self.send_header(name, str(value))
        self.end_headers()
