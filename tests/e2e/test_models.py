"""Choosing a model, and what the person sees when it fails."""

import socket

import pytest

from benchmarks.scripted_model import Calls, Error, Gate, Shell, Text
from byway.runtime.errors import Misuse
from byway.runtime.protocol import requests as req
from tests.frontend import Frontend
from tests.harness import PATIENCE, tool_results, until

NOW = {"retry-after": "0"}


def asked(request):
    return request.json["model"], request.json.get("reasoning_effort")


def test_a_key_in_the_turns_environment_is_enough_and_is_stored_nowhere(byway, model):
    byway.config.unlink()
    byway.ok("daemon", "start")
    env = {"ANTHROPIC_API_KEY": "sk-secret", "ANTHROPIC_BASE_URL": "http://models.test"}
    env["HTTP_PROXY"] = model.url
    model.steps += [Shell("env"), Error(401, {"error": {"message": "sk-secret is wrong"}})]

    done = byway.run("exec", "go", env=env)

    assert done.returncode == 1
    assert "answered 401: [key] is wrong. Check the key in ANTHROPIC_API_KEY." in done.stderr
    assert [request.headers["x-api-key"] for request in model.requests] == ["sk-secret"] * 2
    assert not [path for path, content in byway.stored().items() if b"sk-secret" in content]


def test_a_missing_key_is_a_mistake_of_configuration(byway):
    done = byway.run("exec", "--model", "openai/gpt-6.2-sol", "go")

    assert (done.returncode, byway.sessions()) == (2, [])
    assert "OPENAI_API_KEY is not set" in done.stderr


def test_a_session_goes_from_api_to_api_with_its_calls_and_reasoning(byway, model):
    apis = ("messages", "responses", "chat")
    tables = (f'[providers.{api}]\napi = "{api}"\nbase_url = "{model.url}"\n' for api in apis)
    byway.configure(tables="".join(tables))
    model.strict = model.thinks = True
    frontend = Frontend(byway)

    for turn, api in enumerate((*apis, "messages"), 1):
        model.steps += [Shell(f"echo $(({turn}00 + 11))", "true"), Text(api)]
        frontend.submit(f"/model {api}/m")
        frontend.submit("go")
        assert frontend.wait_for("turn_ended", turn)["answer"] == api

    last = model.requests[-1].body
    assert [r.form for r in model.requests[::2]] == [
        "messages",
        "responses",
        "completions",
        "messages",
    ]
    assert all(b"%d11" % turn in last for turn in (1, 2, 3, 4))
    assert (last.count(b"signed-"), model.refused) == (3, [])


def test_the_picker_offers_what_has_a_key_and_lists_a_server_only_when_asked(byway, model):
    byway.env["DEEPSEEK_API_KEY"] = "k"
    model.documents["/v1/models"] = {"data": [{"id": "b"}, {"id": "a"}]}
    frontend = Frontend(byway)

    choices = {choice.value: choice.current for choice in frontend.submit("/model").choices}

    assert [value for value, current in choices.items() if current] == ["/model local/scripted"]
    assert {"/model deepseek/deepseek-flash", "/model local", "/model ollama"} <= choices.keys()
    assert not [value for value in choices if "openai" in value]
    assert model.lookups == []
    listed = [choice.value for choice in frontend.submit("/submodel local").choices]
    assert listed == ["/submodel default", "/submodel local/a", "/submodel local/b"]
    assert frontend.submit("/model deepseek-flash").text == "Model: deepseek/deepseek-flash"
    for mistake in ("nobody/m", "local/m hihg", "openai/gpt-6.2-sol", "embedded/missing.gguf"):
        with pytest.raises(Misuse):
            frontend.submit(f"/model {mistake}")


def test_a_side_uses_the_chosen_model_and_effort_and_not_the_files(byway, model):
    frontend = Frontend(byway)
    assert frontend.submit("/model local/other High").text == "Model: local/other, effort high"

    side = frontend.open_side("why?")
    assert asked(model.wait(0)) == ("other", "high")
    frontend.escape(side)

    frontend.submit("/model default")
    frontend.submit("go")
    assert asked(model.wait(1)) == ("other", None)


def test_a_side_uses_the_model_that_a_flag_gave_main(byway, model):
    byway.ok("exec", "--model", "local/flagged", "go")

    byway.ok("side", "why?")

    assert asked(model.wait(1)) == ("flagged", None)


def test_retries_are_shown_and_end_in_an_answer_or_the_last_error(byway, model):
    model.steps += [Error(529, headers=NOW), Error(429, headers=NOW), Text("at last")]
    done = byway.run("exec", "go")
    assert (done.stdout, done.stderr.count("Retrying")) == ("at last\n", 2)
    assert len({request.body for request in model.requests}) == 1

    model.respond = lambda _: Error(503, headers=NOW)
    done = byway.run("exec", "go")
    assert (done.returncode, len(model.requests)) == (1, 3 + 5)
    assert done.stderr.endswith("answered 503: scripted error.\n")

    model.respond = lambda _: Error(429, headers={"retry-after": "121"})
    assert (byway.run("exec", "go").returncode, len(model.requests)) == (1, 3 + 5 + 1)


def test_an_interrupt_ends_the_wait_for_a_retry(byway, model):
    model.steps += [Error(429, headers={"retry-after": "100"})]
    frontend = Frontend(byway)
    frontend.submit("go")
    assert frontend.wait_for("retry_scheduled")["seconds"] == 100

    frontend.do(req.Interrupt(frontend.session))

    assert (frontend.wait_for("turn_ended")["outcome"], len(model.requests)) == ("interrupted", 1)


def test_an_interrupt_closes_the_connection(byway):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        byway.configure(tables=f'[providers.mute]\nbase_url = "{url}"')
        session = byway.ok("exec", "--detach", "--model", "mute/m", "go")
        with server.accept()[0] as peer:
            peer.settimeout(PATIENCE)
            Frontend(byway, session)  # It keeps the session's process alive.

            byway.ok("interrupt", session)

            until(lambda: not peer.recv(1 << 16), "the end of the connection")


def test_a_stalled_reply_is_asked_for_again_without_its_half(byway, model):
    byway.configure(provider="stall_seconds = 3")
    model.steps += [Gate(Text("half done", deltas=2), before=1), Text("whole")]

    done = byway.run("exec", "go")

    assert (done.stdout, "sent nothing for 3 s" in done.stderr) == ("whole\n", True)
    assert model.requests[-1].body == model.requests[0].body


def test_broken_arguments_go_back_to_the_model_as_an_error(byway, model):
    model.strict = True
    model.steps += [Calls(("shell", '{"command": "touch ran')), Text("sorry")]

    assert byway.ok("exec", "go") == "sorry"
    assert "valid JSON" in tool_results(model.wait(1))[0]
    assert not (byway.project / "ran").exists()


def test_a_model_that_repeats_a_call_is_stopped(byway, model):
    model.respond = lambda _: Shell("echo again")

    done = byway.run("exec", "go")

    assert (done.returncode, "kept repeating" in done.stderr) == (1, True)
    assert len(model.requests) < 10
