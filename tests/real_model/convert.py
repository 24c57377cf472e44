"""Converts a SmolLM2 model from safetensors to GGUF. llama.cpp's own converter is not packaged, and needs PyTorch."""

import json

import gguf
import numpy as np


def convert(folder, target):
    config = read_json(folder / "config.json")
    if config["model_type"] != "llama" or config.get("rope_scaling"):
        raise ValueError("only the plain Llama architecture is supported, as in SmolLM2")
    writer = gguf.GGUFWriter(target, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, folder, config)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def read_json(path):
    return json.loads(path.read_bytes())


def add_shape(writer, config):
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer, folder, config):
    tokenizer = read_json(folder / "tokenizer.json")
    # GGUF only names the way text is split, and the wrong name would garble prompts without an error.
    steps = (tokenizer["pre_tokenizer"] or {}).get("pretokenizers", [])
    if [step["type"] for step in steps] != ["Digits", "ByteLevel"]:
        raise ValueError("only SmolLM2's tokenizer is supported")
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(ids, key=ids.get)
    merges = tokenizer["model"]["merges"]  # strings in older files, pairs in newer ones
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)  # the chat template writes it
    template = read_json(folder / "tokenizer_config.json").get("chat_template")
    if not template:
        raise ValueError("it has no chat template; choose an Instruct model")
    writer.add_chat_template(template)


def add_weights(writer, folder, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for path in sorted(folder.glob("*.safetensors")):
        for name, weights in read_tensors(path):
            if name.endswith("q_proj.weight"):
                weights = interleave(weights, config["num_attention_heads"])
            elif name.endswith("k_proj.weight"):
                weights = interleave(weights, config["num_key_value_heads"])
            # Eight bits are faster on a CPU, but llama.cpp wants norms in full precision.
            kind = gguf.GGMLQuantizationType.F32 if weights.ndim == 1 else gguf.GGMLQuantizationType.Q8_0
            new_name = names.get_name(name, try_suffixes=[".weight", ".bias"])
            writer.add_tensor(new_name, gguf.quantize(weights, kind), raw_dtype=kind)


def read_tensors(path):
    """Read directly, since the safetensors library cannot hand bfloat16 to numpy."""
    data = np.memmap(path, mode="r")
    header_end = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:header_end].tobytes())
    header.pop("__metadata__", None)
    for name, tensor in header.items():
        start, end = tensor["data_offsets"]
        raw = data[header_end + start : header_end + end]
        if tensor["dtype"] == "BF16":  # the upper half of a float32
            values = (raw.view("<u2").astype(np.uint32) << 16).view(np.float32)
        else:
            values = raw.view({"F16": "<f2", "F32": "<f4"}[tensor["dtype"]])
        yield name, values.reshape(tensor["shape"])


def interleave(weights, heads):
    """Rotary embedding pairs the two halves of a head in Transformers, but neighbouring rows in llama.cpp."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
