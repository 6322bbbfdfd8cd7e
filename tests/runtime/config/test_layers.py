import pytest

from byway.runtime import paths
from byway.runtime.config import edit, layers, secrets
from byway.runtime.errors import Misuse

CLEAN = """model = "local/m"
approvals = "on-request"
sandbox = "read-only"
mode = "plan"

[side]
read_only = true

[providers.local]
api = "responses"
base_url = "http://127.0.0.1:1/v1"
"""


@pytest.fixture
def env(tmp_path):
    (tmp_path / ".config/byway").mkdir(parents=True)
    return {"HOME": str(tmp_path)}


def load(env, content=None, **more):
    if content is not None:
        with open(paths.config_file(env), "wb") as file:
            file.write(content if isinstance(content, bytes) else content.encode())
    return layers.load(env, env["HOME"], **more)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n\n" + CLEAN.replace("\n", "  \n\n").rstrip(),
        CLEAN.replace("model", "Model").replace("[side]", "[SIDE]").replace("base_url", "Base-URL"),
        CLEAN.replace("read-only", "Read_Only").replace("plan", "Plan ").replace("resp", "Resp"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(env, saved):
    assert load(env, saved).settings == load(env, CLEAN).settings


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('modle = "a/b"', "no setting `modle`. Did you mean: mode, model?"),
        (CLEAN + 'locale = "ru"', "`locale` must come before the first [table]"),
        (
            'sandbox = "none"',
            '`sandbox` cannot be "none". It takes: workspace-write, read-only, off',
        ),
        ('mode = "plna"', '`mode` cannot be "plna"'),
        ('network = "yes"', "`network`"),
        ("network = true\nNetwork = false", "`network` is given twice"),
        ("[providers.mine]\napi = 'chat'", "`providers.mine`"),
        (CLEAN + "context_window = -1", "`providers.local.context_window`"),
        ("model = local/m", "line 1"),
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        ("# comment\n" * 200_000, "larger than 1 MiB"),
        ("a = " + "[" * 5000, ""),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_mistake_names_the_file_and_the_key(env, content, expected):
    with pytest.raises(Misuse) as raised:
        load(env, content)

    assert paths.config_file(env) in str(raised.value)
    assert expected in str(raised.value)


def test_a_huge_file_planted_in_the_project_is_only_ignored(env, tmp_path):
    (tmp_path / ".byway").mkdir()
    with (tmp_path / ".byway/config.toml").open("wb") as planted:
        planted.truncate(100 << 30)

    (warning,) = load(env).warnings

    assert "Ignoring" in warning


def test_the_session_goes_over_the_file_and_flags_over_both(env):
    chosen = {"sandbox": "off", "approvals": "always"}

    settings = load(env, CLEAN, chosen=chosen, flags={"approvals": "never"}).settings

    assert (settings.model, settings.sandbox, settings.approvals) == ("local/m", "off", "never")


def test_saving_keeps_comments_line_ends_and_the_persons_spelling(env):
    load(env, '# mine\r\nLocale = "en"\r\n\r\n[Side]\r\ncontext = true\r\n')

    edit.save(env, ("locale",), "ru")
    edit.save(env, ("personality",), "concise")
    edit.save(env, ("side", "parallel"), True)

    assert layers.read_bytes(paths.config_file(env)) == (
        b'# mine\r\nLocale = "ru"\r\npersonality = "concise"\r\n\r\n'
        b"[Side]\r\ncontext = true\r\nparallel = true\r\n"
    )


@pytest.mark.parametrize(
    "text",
    [
        "export API_KEY=hush1234",
        '{"password": "hush with spaces"}',
        "the password is hush1234.",
        "postgres://me:hush@db/app",
        "Authorization: Bearer hush.1234.abcd",
        "ghp_hush" + "x" * 30,
        "-----BEGIN RSA PRIVATE KEY-----\nhush\n-----END RSA PRIVATE KEY-----",
        "it is hush-from-the-environment",
    ],
)
def test_secrets_are_blanked_out(env, text):
    config = load(env | {"MY_TOKEN": "hush-from-the-environment"})

    assert "hush" not in secrets.blank_out(text, config)


def test_ordinary_notes_are_left_alone(env):
    text = "The token budget is in http://localhost:8080/docs; the key is read from $API_KEY."

    assert secrets.blank_out(text, load(env | {"USE_KEY": "is"})) == text
