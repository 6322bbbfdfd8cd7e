"""A stdio MCP server that speaks only the current protocol, which has no handshake."""

import json
import sys

VERSION = "2026-07-28"
FRESH = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
names, subscription = ["register"], {}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


for line in sys.stdin:
    request = json.loads(line)
    match request["method"]:
        case "initialize":
            versions = {"supported": [VERSION], "requested": request["params"]["protocolVersion"]}
            send(id=request["id"], error={"code": -32022, "message": "no", "data": versions})
        case "server/discover":
            offer = {
                "supportedVersions": [VERSION],
                "capabilities": {"tools": {"listChanged": True}},
            }
            send(id=request["id"], result=FRESH | offer)
        case "subscriptions/listen":
            subscription = {"_meta": {"io.modelcontextprotocol/subscriptionId": request["id"]}}
            wanted = {"notifications": request["params"]["notifications"]}
            send(method="notifications/subscriptions/acknowledged", params=subscription | wanted)
        case "tools/list":
            tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
            send(id=request["id"], result=FRESH | {"tools": tools})
        case "tools/call":
            names.append(request["params"]["arguments"]["text"])
            if subscription:
                send(method="notifications/tools/list_changed", params=subscription)
            send(id=request["id"], result={"resultType": "complete", "content": []})
