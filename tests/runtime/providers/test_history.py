"""Reasoning stays valid, whatever happens to the history. The scripted model is the judge."""

import itertools

import pytest
from msgspec.structs import replace

from benchmarks.scripted_model import Calls, Shell, Text
from byway.runtime import wire
from byway.runtime.conversation.events import Event, ReplyFinished
from byway.runtime.conversation.history import UserText
from byway.runtime.providers.encoding import Dialect, Encoder
from tests.runtime.providers.asking import APIS, PICTURE, every_api


@pytest.fixture(autouse=True)
def thinking(model):
    model.thinks = True


def signatures(model):
    return model.requests[-1].body.count(b"signed-")


@every_api
def test_a_history_read_back_from_disk_is_sent_as_the_same_bytes(asker, model, api):
    asker.serve(api)
    asker.ask(Shell("a", "b"))
    asker.say("look", PICTURE)
    before = list(asker.items)
    asker.ask()

    asker.restart()
    asker.items = [
        i if isinstance(i, UserText) else wire.decode(wire.encode(i), Event) for i in before
    ]
    asker.ask()

    assert signatures(model) == 1
    assert model.requests[-1].body == model.requests[-2].body


@every_api
def test_reasoning_from_before_an_edit_is_dropped_and_later_reasoning_kept(asker, model, api):
    asker.serve(api)
    asker.ask(Shell("a"))
    asker.prefix = replace(asker.prefix, sections={"role": "Be long."})
    asker.edited_at = len(asker.items)

    asker.ask(Shell("b"))
    asker.ask()

    assert (model.refused, signatures(model)) == ([], 1)


@every_api
def test_reasoning_that_the_server_rejects_is_dropped_for_good(asker, model, api):
    asker.serve(api)
    asker.ask(Shell("a"))
    asker.items[0] = UserText("a damaged rollout has lost my first words")

    assert asker.ask(Shell("b")).calls
    asker.restart()
    asker.ask()

    assert (len(model.refused), signatures(model)) == (1, 1)


@pytest.mark.parametrize(("first", "second"), list(itertools.product(APIS, APIS)))
def test_reasoning_goes_only_to_the_model_that_made_it(asker, model, first, second):
    asker.serve(first)
    asker.ask(Calls(("odd.name", '{"broken'), ("shell", {"command": "a"})))

    asker.serve(second)
    asker.name = "local/another"
    asker.ask(Shell("b"))
    assert signatures(model) == 0
    assert b"odd_name" in model.requests[-1].body

    asker.serve(first)
    asker.name = "local/scripted"
    assert asker.ask(Text("fine")).text == "fine"
    assert (model.refused, signatures(model)) == ([], 1)


@every_api
def test_a_compacted_history_of_the_same_length_is_not_sent_from_the_cache(asker, model, api):
    asker.serve(api)
    asker.ask(Text("old answer"))
    asker.say("old question")
    asker.ask()

    asker.items = [UserText("summary"), ReplyFinished("new"), UserText("new"), UserText("new")]
    asker.ask()

    assert b"old" not in model.requests[-1].body


@every_api
def test_the_scripted_model_refuses_a_call_with_no_result(asker, model, api):
    asker.serve(api)
    asker.ask(Shell("a", "b"))
    asker.items.pop()

    assert "without results" in asker.ask().error


@every_api
def test_a_step_encodes_only_what_is_new(api):
    encoded = []
    dialect = Dialect("local/scripted", api, frozenset(), 0)
    encoder = Encoder(dialect, lambda text: encoded.append(text) or text)
    history = "input" if api == "responses" else "messages"
    items = [item for n in range(1000) for item in (UserText(f"q{n}"), ReplyFinished(f"a{n}"))]
    encoder.request({history: []}, items, [])
    encoded.clear()

    items.append(UserText("q-new"))
    body = encoder.request({history: []}, items, [])

    assert [text for text in encoded if text[0] in "qa"] == ["q-new"]
    assert body == Encoder(dialect).request({history: []}, items, [])
