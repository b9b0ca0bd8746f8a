"""SGLang, through its OpenAI-compatible completions endpoint."""

from collections.abc import Mapping
from typing import Any

from sampling.engines.protocol import Request
from sampling.engines.server.connection import Connection
from sampling.engines.server.dialect import Dialect, Facts, Piece
from sampling.engines.server.faults import Fault
from sampling.engines.server.vllm import completion_body, read_choice
from sampling.errors import SetupError

_MARGIN = 5  # it refuses a prompt that leaves fewer positions free, besides one for the next token


class Sglang(Dialect):
    name = "SGLang"
    route = "/v1/completions"

    async def facts(self, connection: Connection, card: Mapping[str, Any]) -> Facts:
        model = await connection.get_any("/model_info", "/get_model_info") or {}
        server = await connection.get_any("/server_info", "/get_server_info") or {}
        context = card["max_model_len"] - _MARGIN if card.get("max_model_len") else None
        if longest_prompt := server.get("max_req_input_len"):  # lower still if its memory is short
            context = longest_prompt + 1
        # The card's own `root` only repeats the served name, except for an adapter.
        root = card.get("root") if card.get("parent") else model.get("model_path")
        return Facts(root=root or card["id"], context=context, version=f"SGLang {server.get('version', 'unknown')}")

    def body(self, model: str, request: Request) -> dict[str, object]:
        params = request.params
        if params.repetition_penalty != 1:
            raise SetupError(
                "SGLang's repetition penalty skips the prompt, so a cut chain would go on differently. Serve the "
                "model with vLLM or llama.cpp, or set `repetition_penalty: 1`."
            )
        if params.top_p < 1 and (params.top_k or params.min_p):
            raise SetupError(
                "SGLang measures `top_p` before `top_k` and `min_p`, and the other engines after them, so it would "
                "sample other chains. Serve the model with vLLM or llama.cpp, or set only `top_p`."
            )
        return completion_body(model, request) | {"top_k": params.top_k or -1, "watermark": {"enabled": False}}

    def read(self, document: Any, request: Request, *, is_first: bool) -> Piece:
        piece = read_choice(document, request, is_first=is_first)
        # It makes up an end token for a chain whose logits have broken down.
        if piece.finish == "stop" and document["choices"][0].get("matched_stop") == "NaN happened":
            raise Fault("computed NaN for a chain. See its log.")
        return piece

    def context_options(self, tokens: int) -> str:
        return f"--context-length {tokens + _MARGIN}"
