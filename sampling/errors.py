"""Failures whose message is written for the user."""


class SetupError(Exception):
    """A model, benchmark or engine cannot be used as asked. Trying again will not help."""


class EngineError(Exception):
    """An engine failed to answer. Never an outcome: the request is made again by a later run."""
