import re
import stat
import urllib.request

import pytest

from benchmarks.scripted_model import Calls, Shell, Text
from byway.runtime.errors import Refusal
from tests.frontend import Frontend
from tests.harness import tool_results, until
from tests.servers.guarded import Guarded

INBOX = Calls(("mail__inbox", {}))
BROWSER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture
def service(byway):
    with Guarded() as server:
        byway.configure(tables=f'[mcp.mail]\nurl = "{server.url}"')
        yield server


def page_in(text):
    return re.search(r"http://\S+", text)[0]


def test_a_sign_in_lasts_through_expiry_and_ends_with_the_sign_out(byway, model, service):
    frontend = Frontend(byway)

    def result_of(step):
        model.steps += [step, Text("done")]
        ended = len(frontend.events("turn_ended"))
        frontend.submit("go")
        frontend.wait_for("turn_ended", ended + 1)
        return tool_results(model.requests[-1])[-1]

    def listed():
        return until(lambda: "starting" not in (text := frontend.submit("/apps").text) and text)

    [choice] = until(lambda: frontend.submit("/apps").choices)
    address = service.consent(page_in(frontend.submit(choice.value).text))
    with pytest.raises(Refusal, match="No sign-in is waiting"):
        frontend.submit(f"/apps finish {address}-of-another-sign-in")
    assert b"Signed in to mail" in BROWSER.open(address).read()
    until(lambda: frontend.status() and "Signed in to mail" in str(frontend.items), "the remark")
    assert "1 tool  (signed in)" in listed()
    assert result_of(INBOX) == "two letters"

    service.tokens.clear()
    service.sessions.clear()
    assert result_of(INBOX) == "two letters"
    assert len(service.issued) == 2

    service.unknown_session = 400
    service.sessions.clear()
    assert "HTTP 400" in result_of(INBOX)
    assert result_of(INBOX) == "two letters"

    token = service.issued[-1].encode()
    [store] = [path for path, content in byway.stored().items() if token in content]
    assert stat.S_IMODE(store.stat().st_mode) == 0o600
    assert "No such file" in result_of(Shell(f"cat {store}"))

    assert "revoked" in frontend.submit("/apps logout mail").text
    assert service.revoked
    assert "needs a sign-in" in listed()


def test_without_a_browser_the_address_can_be_pasted_into_any_session(byway, service):
    address = service.consent(page_in(byway.ok("exec", "/apps login mail")))

    assert "Signed in to mail" in byway.ok("exec", f"/apps finish {address}")

    assert "already signed in" in byway.ok("exec", "/apps login mail")
    assert byway.run("exec", f"/apps finish {service.url}").returncode == 2
    assert byway.sessions() == []
