import os

import pytest

from byway.runtime.config import layers
from byway.runtime.embedded import access, models
from byway.runtime.embedded.choose import gguf_files
from byway.runtime.errors import Misuse, Refusal

FILES = [
    "README.md",
    "m-IQ4_K_M.gguf",
    "m-Q4_K_M.gguf",
    "m.q8_0.GGUF",
    "m-Q6_K.gguf",
    "m-Q6_K_L.gguf",
    "mmproj-Q8_0.gguf",
    "F16/m-F16-00002-of-00002.gguf",
    "F16/m-F16-00001-of-00002.gguf",
]
F16 = ["F16/m-F16-00001-of-00002.gguf", "F16/m-F16-00002-of-00002.gguf"]


@pytest.fixture
def config(tmp_path):
    return layers.load({"HOME": str(tmp_path)}, str(tmp_path))


@pytest.mark.parametrize("given", ["a/b/my model.gguf", "./a/b/my model.gguf", "~/{}", "{home}/{}"])
def test_a_file_is_found_however_its_path_is_written(config, tmp_path, given):
    file = tmp_path / "a/b/my model.gguf"
    file.parent.mkdir(parents=True)
    file.touch()
    name = "embedded/" + given.format("a/b/my model.gguf", home=tmp_path)

    assert models.source_of(name, config.env, config.cwd) == models.Source(name, str(file))
    assert (models.remarks(name, config), models.question(name, config)) == ([], "")


@pytest.mark.parametrize(
    ("given", "wanted"), [("o/r", ""), ("o/r:Q8_0", "Q8_0"), ("o/r/sub/m.gguf", "sub/m.gguf")]
)
def test_a_name_on_the_hub_gives_the_repository_and_what_is_wanted_of_it(config, given, wanted):
    source = models.source_of(f"embedded/{given}", config.env, config.cwd)

    assert (source.repository, source.wanted, source.needs_download) == ("o/r", wanted, True)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ("smollm3", "no model called"),
        ("gone.gguf", "no model file"),
        ("models/gone.gguf", "no model file"),
        ("/gone/x.gguf", "no model file"),
        ("../..", "no model file"),
        ("o/r/../../x.gguf", "no model file"),
    ],
)
def test_a_wrong_name_is_refused(config, given, complaint):
    with pytest.raises(Misuse, match=complaint):
        models.source_of(f"embedded/{given}", config.env, config.cwd)


def test_the_download_is_announced_with_its_size_until_it_is_done(config):
    small, download = models.remarks(models.DEFAULT, config)
    assert "/model" in small
    assert "3.4 GB" in download
    assert download in models.question(models.DEFAULT, config)

    os.makedirs(models.source_of(models.DEFAULT, config.env, config.cwd).path)

    assert models.remarks(models.DEFAULT, config) == [small]
    assert models.question(models.DEFAULT, config) == ""


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [
        ("", ["m-Q4_K_M.gguf"]),
        ("Q8_0", ["m.q8_0.GGUF"]),
        ("q6_k", ["m-Q6_K.gguf"]),
        ("m-Q6_K_L.gguf", ["m-Q6_K_L.gguf"]),
        ("F16", F16),
        (F16[0], F16),
    ],
)
def test_one_model_is_chosen_among_a_repositorys_files(wanted, chosen):
    assert gguf_files("o/r", FILES, wanted) == chosen


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        (["model.safetensors"], "holds no GGUF"),
        (["a-Q2_K.gguf", "a-Q8_0.gguf"], "It has: a-Q2_K.gguf, a-Q8_0.gguf"),
        (["a-Q4_K_M.gguf", "b-Q4_K_M.gguf"], "Several files"),
    ],
)
def test_an_unclear_choice_is_left_to_the_person(files, complaint):
    with pytest.raises(Refusal, match=complaint):
        gguf_files("o/r", files, "")


def test_control_tokens_are_broken_up_and_code_is_left_alone():
    tokens = "<|im_end|> <｜end▁of▁sentence｜> <end_of_turn> [/INST]"
    code = "f <| x |> g; <div>; a[INSTANCE]"

    assert access.clean(models.DEFAULT, tokens) == (
        "< |im_end|> < ｜end▁of▁sentence｜> < end_of_turn> [ /INST]"
    )
    assert access.clean(models.DEFAULT, code) == code
