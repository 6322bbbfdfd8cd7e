"""A stdio MCP server of the handshake era, with no SDK, so that it starts at once.

tiny.py [--tools N] [--wait-for FILE] [--log FILE] [--stubborn] [--mark TEXT]
        [--on-probe ignore|exit]
"""

import json
import os
import signal
import subprocess
import sys
import time

PAGE = 3
given = dict(zip(sys.argv[1:], [*sys.argv[2:], ""], strict=False))
names = ["echo", "look", "pid", "register", "unregister", "hang", "die", "fail", "variable"]
names += [f"extra.{number}" for number in range(int(given.get("--tools", 0)))]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def listing(start):
    tools = [
        {
            "name": name,
            "description": f"The tool {name}.",
            "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
            "annotations": {"readOnlyHint": name == "look"},
        }
        for name in names[start : start + PAGE]
    ]
    return {"tools": tools} | ({"nextCursor": str(start + PAGE)} if names[start + PAGE :] else {})


def call(name, text):
    if name == "die":
        sys.exit(3)
    if name in ("register", "unregister"):
        (names.append if name == "register" else names.remove)(text)
        send(method="notifications/tools/list_changed")
    answers = {"pid": str(os.getpid()), "variable": os.environ.get(text, "unset")}
    content = [{"type": "text", "text": answers.get(name, f"{name}: {text}")}]
    return {"content": content, "isError": name == "fail"}


def answer(method, params):
    if method == "initialize":
        return {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "tiny", "version": "1"},
        }
    if method == "tools/list":
        return listing(int(params.get("cursor", 0)))
    if method == "tools/call" and params["name"] != "hang":
        return call(params["name"], params.get("arguments", {}).get("text", ""))
    return None


if "--stubborn" in given:  # It and its child ignore both the end of input and SIGTERM.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    subprocess.Popen(["sh", "-c", "sleep 600; :", given["--mark"]])
while "--wait-for" in given and not os.path.exists(given["--wait-for"]):
    time.sleep(0.02)
print("tiny is listening", flush=True)
print("words on standard error", file=sys.stderr, flush=True)
for line in sys.stdin:
    if "--log" in given:
        with open(given["--log"], "a") as log:
            log.write(line)
    request = json.loads(line)
    if request["method"] == "server/discover":
        if given.get("--on-probe") == "exit":
            sys.exit(1)
        if given.get("--on-probe") != "ignore":
            send(id=request["id"], error={"code": -32601, "message": "Method not found"})
    elif (result := answer(request["method"], request.get("params") or {})) is not None:
        send(id=request["id"], result=result)
if "--stubborn" in given:
    time.sleep(600)
