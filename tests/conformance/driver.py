"""A client for the MCP conformance suite: the real `byway`, a scripted model, a pretend browser.

The suite gives its server's URL as the argument. run.sh says how to start it.
"""

import json
import os
import re
import sys
import tempfile
import urllib.request
from pathlib import Path

from benchmarks.scripted_model import Calls, ScriptedModel, Text
from tests.harness import Byway, tool_results, until

SIGN_INS = 2  # A second one is for when a call needs more rights than listing did.
METADATA_DOCUMENT = "https://conformance-test.local/client-metadata.json"  # An id; never fetched.


def browse(page):
    """The suite's sign-in page agrees at once, and redirects to Byway's port."""
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(page).read()


def configure(byway, url, oauth):
    keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in oauth.items())
    byway.configure(tables=f'[mcp.suite]\nurl = "{url}"\n[mcp.suite.oauth]\n{keys}')


def sign_in(byway, url):
    done = byway.run("exec", "/apps login suite")
    if issuer := re.search(r'issuer = "(.*?)"', done.stderr):  # Do as the message says.
        given = json.loads(os.environ["MCP_CONFORMANCE_CONTEXT"])
        client = {key: given[key] for key in ("client_id", "client_secret")}
        configure(byway, url, client | {"issuer": issuer[1]})
        done = byway.run("exec", "/apps login suite")
    print(done.stdout, done.stderr, file=sys.stderr)
    if page := re.search(r"^http\S+", done.stdout, re.MULTILINE):
        browse(page[0])
    return bool(page)


def call_every_tool(byway, model):
    listed = until(lambda: "starting" not in (t := byway.ok("exec", "/mcp tools suite")) and t)
    calls = [(name, {"a": 40, "b": 2}) for name in re.findall(r"^suite__\S+", listed, re.MULTILINE)]
    model.steps += [Calls(*calls)] * bool(calls) + [Text("done")]
    byway.ok("exec", "go")
    said = f"{listed}\n{tool_results(model.requests[-1])}"
    print(said, file=sys.stderr)
    return said


def main(url):
    scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
    with ScriptedModel(keep_bodies=True) as model:
        byway = Byway(Path(tempfile.mkdtemp(prefix="byway-test-", dir="/var/tmp")), model)
        try:
            configure(
                byway, url, {"client_metadata_url": METADATA_DOCUMENT} if "cimd" in scenario else {}
            )
            if not scenario.startswith("auth/"):
                call_every_tool(byway, model)
                return
            for _ in range(SIGN_INS):
                if not sign_in(byway, url) or "/apps login" not in call_every_tool(byway, model):
                    return
        finally:
            byway.close()


if __name__ == "__main__":
    main(sys.argv[1])
