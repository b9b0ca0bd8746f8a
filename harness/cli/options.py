"""Options that several commands take."""

from typing import Annotated, Literal

import typer

EngineName = Annotated[
    Literal["vllm", "server", "transformers", "simulated"] | None,
    typer.Option(help="Default: vLLM if it is installed, else transformers."),
]
Concurrency = Annotated[int, typer.Option(min=1, max=1000, help="Most requests in flight to a server.")]
UnsafeNoSandbox = Annotated[
    bool, typer.Option("--unsafe-no-sandbox", help="Run generated code without bubblewrap, with all your rights.")
]
