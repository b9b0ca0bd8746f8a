"""Where a plan runs, as opposed to what it does."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.errors import IntegrityError, UsageError, suggestion
from harness.plan.schema import Plan

ENGINES = ("auto", "vllm", "server", "transformers", "simulated")
LOCAL_RAY = "local"
_USABLE_MEMORY, _LEAST_POLICY_MEMORY = 0.9, 0.05


@dataclass(frozen=True, slots=True)
class RunOptions:
    """Where to run. None of it enters a lock, and none of it can change a seed or a sampling setting."""

    engine: str | None = None
    servers: Sequence[str] = ()
    concurrency: int = 64
    unsafe_no_sandbox: bool = False
    prm_engine: str | None = None
    prm_device: int | None = None  # None shares the policy's GPU
    prm_memory: float = 0.25  # each PRM's share of its GPU
    wait: float = 60  # seconds that a server may be away
    timeout: float | None = None  # seconds for one answer of a server; None goes by its length
    ray: str | None = None  # the address of a cluster, or LOCAL_RAY
    command: str = ""  # the line that asked for all this, which `status` gives back after an interruption

    @classmethod
    def to_lock(cls, servers: Sequence[str], prm_engine: str | None) -> "RunOptions":
        """A lock loads at most one PRM, and no policy."""
        return cls(servers=servers, prm_engine=prm_engine, prm_memory=_USABLE_MEMORY)

    def engine_for(self, plan: Plan) -> str:
        asked = self.engine or ("server" if self.servers else plan.engine)
        if asked not in ENGINES:
            raise UsageError(f"there is no engine {asked!r}; {suggestion(asked, ENGINES)}")
        if self.servers and asked != "server":
            raise UsageError(f"--server contradicts --engine {asked}. Give one of them.")
        if asked != plan.engine and (plan.engine != "auto" or asked == "simulated"):
            raise IntegrityError(
                f"the plan locks `engine: {plan.engine}`, so it cannot run on {asked}. Drop the option."
            )
        return asked

    def policy_memory(self, prms: int) -> float | None:
        """vLLM's share of the GPU beside so many PRMs; None where the policy has it to itself."""
        if not prms or self.prm_device is not None:
            return None
        if (share := _USABLE_MEMORY - prms * self.prm_memory) < _LEAST_POLICY_MEMORY:
            raise UsageError(
                f"{prms} PRMs at --prm-memory {self.prm_memory:g} leave the policy no room on their GPU. "
                "Lower it, or give them another GPU with --prm-device."
            )
        return share
