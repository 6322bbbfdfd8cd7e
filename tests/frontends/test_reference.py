"""The reference pages keep up with the code."""

import re
from pathlib import Path

import pytest

from byway.frontends import relay
from byway.frontends.cli.parser import COMMANDS, COMMON
from byway.runtime.conversation import events
from byway.runtime.protocol import replies, requests

DOCS = Path(__file__).parents[2] / "docs"
PROTOCOL = (DOCS / "protocol.md").read_text()
FAMILIES = {
    "Requests": requests.Request,
    "Notices": replies.Notice,
    "Events": events.Event,
    "Passing messages": replies.Passing,
}


def section(title):
    return re.split(r"\n#+ ", PROTOCOL.partition(f"# {title}\n")[2])[0]


def members(family):
    for kind in family.__subclasses__():
        yield from members(kind) if kind.__subclasses__() else [kind]


def names(text):
    return set(re.findall(r"`(\w+)`", text))


@pytest.mark.parametrize("title", FAMILIES)
def test_every_message_is_documented_with_exactly_its_fields(title):
    rows = re.findall(r"^\| `(\w+)` \|([^|]*)\|", section(title), re.MULTILINE)
    documented = {tag: names(fields) for tag, fields in rows}
    if title == "Notices":
        documented["done"] = names(
            "".join(re.findall(r"(?m)^\|[^|]*", section("The fields of `done`")))
        )
        assert relay.Bridged in members(replies.Notice)

    common = {"seq", "at"} if title == "Events" else {"id"}
    assert documented == {
        kind.__struct_config__.tag: set(kind.__struct_fields__) - common
        for kind in members(FAMILIES[title])
    }


def test_every_field_of_the_status_is_documented():
    first_column = "".join(re.findall(r"(?m)^\|[^|]*", section("Status")))

    assert names(first_column) == set(replies.Status.__struct_fields__)


def test_every_command_and_flag_is_documented():
    page = (DOCS / "cli.md").read_text()
    flags = {name for _, arguments in COMMANDS.values() for name in arguments | COMMON}
    wanted = [f"`byway {name}" for name in COMMANDS] + [flag for flag in flags if flag[0] == "-"]

    assert [text for text in wanted if text not in page] == []


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_between_pages_leads_somewhere():
    broken = []
    for page in (*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")):
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")

    assert broken == []
