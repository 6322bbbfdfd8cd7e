"""From SmolLM2's bf16 safetensors to a Q8_0 GGUF file, without torch."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import orjson
from numpy.typing import NDArray

SOURCES = ("config.json", "tokenizer.json", "model.safetensors")
Q8_0 = gguf.GGMLQuantizationType.Q8_0

Tensor = NDArray[np.float32]
OnProgress = Callable[[int, int], None]


def convert(folder: Path, target: Path, on_progress: OnProgress) -> None:
    """Write `target` from the `SOURCES` in `folder`."""
    config_file, tokenizer_file, weights_file = (folder / name for name in SOURCES)
    config = orjson.loads(config_file.read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    _add_architecture(writer, config)
    _add_tokenizer(writer, orjson.loads(tokenizer_file.read_bytes()), config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for source_name, weight in _read_tensors(weights_file, on_progress):
        name = names.get_name(source_name, try_suffixes=(".weight",))
        assert name, source_name
        if weight.ndim == 1:
            writer.add_tensor(name, weight)
        else:
            heads = rotary.get(source_name.split(".")[-2])
            rows = _pair_rotary_rows(weight, heads) if heads else weight
            writer.add_tensor(name, gguf.quantize(rows, Q8_0), raw_dtype=Q8_0)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _read_tensors(path: Path, on_progress: OnProgress) -> Iterator[tuple[str, Tensor]]:
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = orjson.loads(file.read(header_size))
        header.pop("__metadata__", None)
        for done, (name, entry) in enumerate(header.items()):
            on_progress(done, len(header))
            assert entry["dtype"] == "BF16", name
            start, end = entry["data_offsets"]
            file.seek(8 + header_size + start)
            bits = np.frombuffer(file.read(end - start), "<u2").astype(np.uint32)
            bits <<= 16  # A bf16 is the upper half of a float32.
            yield name, bits.view(np.float32).reshape(entry["shape"])


def _pair_rotary_rows(weight: Tensor, heads: int) -> Tensor:
    """Interleave the two halves of each head: llama.cpp rotates adjacent rows."""
    halves = weight.reshape(heads, 2, -1, weight.shape[1])
    return halves.transpose(0, 2, 1, 3).reshape(weight.shape)


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads = config["num_attention_heads"]
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_vocab_size(config["vocab_size"])


def _add_tokenizer(
    writer: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any]
) -> None:
    vocabulary: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.__getitem__)
    # The other added tokens, such as <filename>, are ordinary text in a user's files.
    control = {t["content"] for t in tokenizer["added_tokens"] if t["content"].startswith("<|")}
    kind = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kind.CONTROL if token in control else kind.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_pad_token_id(config["pad_token_id"])
    writer.add_unk_token_id(vocabulary["<|endoftext|>"])
    writer.add_add_bos_token(value=False)  # The template writes <|im_start|> itself.
