"""Failures whose message is written for the user."""


class SetupError(Exception):
    """A model, benchmark or engine cannot be used as asked. Trying again will not help."""


class EngineError(Exception):
    """An engine failed to answer.

    That never counts as a chain's outcome: the request is made again, by this run or a later one.
    """


class RequestError(EngineError):
    """One request fails whenever it is made. Its ticket is gone, and the engine keeps all others."""

    def __init__(self, message: str, ticket: int) -> None:
        super().__init__(message)
        self.ticket = ticket


class EngineLostError(EngineError):
    """An engine has been waited for as long as the user allows. Opening it again will not help."""


def described(what: str, error: BaseException) -> str:
    """Describe an error in a sentence. An `EngineError` already is one, but a library's error is not."""
    return str(error) if isinstance(error, EngineError) else f"{what} failed with {type(error).__name__}: {error}"
