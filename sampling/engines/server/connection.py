"""What every request to a server shares."""

import os

import openai

from sampling.errors import EngineError, SetupError

RETRIES = 6  # the client backs off for about 20 seconds in all, on lost connections, 408, 409, 429 and 5xx
CONNECT_SECONDS = 10
_QUEUE_SECONDS = 300
_SECONDS_PER_TOKEN = 1


def time_allowed(new_tokens: int) -> openai.Timeout:
    return openai.Timeout(_QUEUE_SECONDS + _SECONDS_PER_TOKEN * new_tokens, connect=CONNECT_SECONDS)


def api_key() -> str:
    return os.environ.get("VLLM_API_KEY") or "none"  # left unset, the client would send OPENAI_API_KEY


def explained(url: str, error: openai.APIError) -> Exception:
    if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
        return SetupError(f"the server at {url} refused the API key. Set VLLM_API_KEY to the key it was started with.")
    if isinstance(error, openai.APIStatusError):
        return EngineError(f"the server at {url} answered {error.status_code}: {error.message[:300]}. See its log.")
    return EngineError(f"no answer from the server at {url}. Start it, or correct --server.")
