"""A real llama.cpp server on loopback, and a hub model written out as the GGUF file that it needs."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.vllm_server import await_health, free_port

HOSTILE = shlex.split(
    "--temp 0 --top-k 1 --top-p 0.01 --min-p 0.99 --repeat-penalty 2 --presence-penalty 2 --typical 0.1 --mirostat 2 "
    "--dry-multiplier 2 --xtc-probability 1 --dynatemp-range 1 --logit-bias 504+50 --ignore-eos --predict 2 --seed 1"
)
_NAMES = {
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "q_proj": "attn_q",
    "k_proj": "attn_k",
    "v_proj": "attn_v",
    "o_proj": "attn_output",
    "gate_proj": "ffn_gate",
    "up_proj": "ffn_up",
    "down_proj": "ffn_down",
    "embed_tokens": "token_embd",
    "norm": "output_norm",
}


def require_llama_cpp():
    if not shutil.which("llama-server"):
        pytest.skip("needs llama.cpp's llama-server on the PATH")
    pytest.importorskip("gguf", reason="needs the gguf package, to write a model for llama.cpp")


def write_gguf(model, folder):
    """Write a SmolLM2 model in 16 bits. It is marked as wanting a start token, which a prompt of ids must not get."""
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    config, tokenizer = (
        json.loads(Path(hf_hub_download(model, name)).read_bytes()) for name in ("config.json", "tokenizer.json")
    )
    path = folder / f"{Path(model).name}-F16.gguf"
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(vocabulary)
    writer.add_token_types([gguf.TokenType["CONTROL" if token in special else "NORMAL"] for token in vocabulary])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(True)

    width = config["hidden_size"] // config["num_attention_heads"]
    for name, weight in load_file(hf_hub_download(model, "model.safetensors")).items():
        parts = name.split(".")
        if parts[-2] in ("q_proj", "k_proj"):  # llama.cpp rotates neighbouring rows, and transformers a head's halves
            weight = weight.unflatten(0, (-1, 2, width // 2)).transpose(1, 2).flatten(0, 2)
        block = f"blk.{parts[2]}." if parts[1] == "layers" else ""
        values = weight.half() if weight.ndim == 2 else weight.float()
        writer.add_tensor(f"{block}{_NAMES[parts[-2]]}.weight", values.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@contextmanager
def llama_server(file, *options):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = ["llama-server", "--offline", "--host", "127.0.0.1", "--port", str(port), "--model", str(file)]
    command += ["--threads", os.environ.get("OMP_NUM_THREADS", "2"), *options]
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            await_health("llama.cpp", server, url, log, seconds=120)
            yield url
        finally:
            server.kill()
