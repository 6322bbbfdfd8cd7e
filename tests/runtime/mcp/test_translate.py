import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from byway.runtime.conversation.signals import Result
from byway.runtime.mcp import translate
from byway.runtime.mcp.translate import Names

WORDS = st.text("a._я ", max_size=3) | st.text("a.", min_size=70, max_size=72)


@given(st.lists(st.tuples(WORDS, WORDS), unique=True, max_size=12))
def test_every_tool_gets_a_lasting_name_of_its_own_that_any_api_takes(tools):
    names = Names({})

    given_out = [names.of(*tool) for tool in tools]

    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in given_out)
    assert [names.owners[name] for name in given_out] == tools
    assert [names.of(*tool) for tool in tools] == given_out


def test_the_list_does_not_depend_on_the_servers_order():
    listed = [{"name": name, "inputSchema": {}} for name in ("b.c", "b_c", "a")]

    tools = translate.tools("s", listed, Names({}))

    assert tools == translate.tools("s", listed[::-1], Names({}))
    assert [(tool.name, tool.description) for tool in tools[:2]] == [
        ("s__a", "a"),
        ("s__b_c", "b_c"),
    ]


@pytest.mark.parametrize(
    ("returned", "expected"),
    [
        ({"content": []}, Result("The tool returned nothing.")),
        ({"content": [], "structuredContent": {"a": 1}}, Result('{"a":1}')),
        ({"content": [{"type": "text", "text": "no"}], "isError": True}, Result("no", ok=False)),
        (
            {"content": [{"type": "resource", "resource": {"uri": "a:b", "text": "c"}}]},
            Result("Resource a:b:\nc"),
        ),
        (
            {"content": [{"type": "image", "mimeType": "image/svg+xml", "data": "AA=="}]},
            Result("[Content of the type image/svg+xml was left out.]"),
        ),
    ],
)
def test_a_result_becomes_words_for_the_model(returned, expected):
    assert translate.result(returned) == expected


def test_a_long_result_keeps_its_start_and_end():
    text = "<" + "x" * 1_000_000 + ">"

    output = translate.result({"content": [{"type": "text", "text": text}]}).output

    assert (output[0], output[-1], len(output) < 41_000) == ("<", ">", True)
    assert "960002 characters were cut" in output
