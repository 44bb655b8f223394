"""Downloads a Llama or BERT model from Hugging Face, and writes it in llama.cpp's format.

Usage: convert.py MODEL OUTPUT. It knows only what SmolLM2 and MiniLM need.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  It teaches NumPy the type bfloat16.
import numpy
from huggingface_hub import hf_hub_download
from safetensors import safe_open


def read(model: str, name: str) -> Any:
    return json.loads(Path(hf_hub_download(model, name)).read_text(encoding="utf-8"))


def describe_llama(writer: gguf.GGUFWriter, config: Any, tokenizer: Any, tokens: list[str]) -> None:
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(value=False)


def respell(token: str) -> str:
    """BERT marks the pieces that continue a word, and llama.cpp those that start one."""
    if token.startswith("[") and token.endswith("]"):
        return token
    return token[2:] if token.startswith("##") else "\u2581" + token


def describe_bert(writer: gguf.GGUFWriter, config: Any, tokens: list[str]) -> None:
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(value=False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_tokenizer_model("bert")
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_token_list([respell(token) for token in tokens])


def add_weights(writer: gguf.GGUFWriter, model: str, config: Any) -> None:
    is_llama = config["model_type"] == "llama"
    names = gguf.get_tensor_name_map(
        gguf.MODEL_ARCH.LLAMA if is_llama else gguf.MODEL_ARCH.BERT, config["num_hidden_layers"]
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config.get("num_key_value_heads")}
    with safe_open(hf_hub_download(model, "model.safetensors"), "numpy") as file:
        for key in file.offset_keys():
            name = names.get_name(key, try_suffixes=(".weight", ".bias"))
            if name is None or key.startswith("pooler."):
                continue
            weights = file.get_tensor(key).astype(numpy.float32)
            count = heads.get(key.split(".")[-2])
            if count:
                # Hugging Face rotates the two halves of a head, and llama.cpp its neighbouring rows.
                weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
            if is_llama and weights.ndim == 2:
                kind = gguf.GGMLQuantizationType.Q8_0
                writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)
            else:
                writer.add_tensor(name, weights)


def convert(model: str, output: str) -> None:
    config = read(model, "config.json")
    tokenizer = read(model, "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer = gguf.GGUFWriter(output, config["model_type"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    if config["model_type"] == "llama":
        describe_llama(writer, config, tokenizer, tokens)
    else:
        describe_bert(writer, config, tokens)
    add_weights(writer, model, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(*sys.argv[1:])
