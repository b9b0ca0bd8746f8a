"""Where a plan runs, as opposed to what it does."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.errors import IntegrityError, UsageError, suggestion
from harness.plan.schema import Plan
from harness.text import note
from sampling.engines.server.patience import WAIT_SECONDS, Patience

ENGINES = ("auto", "vllm", "server", "transformers", "simulated")
LOCAL_RAY = "local"
_USABLE_MEMORY = 0.9
_LEAST_POLICY_MEMORY = 0.05


@dataclass(frozen=True, slots=True)
class RunOptions:
    """The options of one run. None of them enters a lock, and none can change a seed or a sampling setting."""

    engine: str | None = None
    servers: Sequence[str] = ()
    concurrency: int = 64
    unsafe_no_sandbox: bool = False
    prm_engine: str | None = None
    prm_device: int | None = None  # None shares the policy's GPU
    prm_memory: float = 0.25  # each PRM's share of its GPU
    wait: float = WAIT_SECONDS  # seconds that a server may be away
    timeout: float | None = None  # seconds for one answer of a server; None goes by its length
    ray: str | None = None  # the address of a cluster, or LOCAL_RAY
    command: str = ""  # the line that asked for all this, which `status` gives back after an interruption

    @classmethod
    def to_lock(cls, servers: Sequence[str], prm_engine: str | None) -> "RunOptions":
        """Make the options for locking a plan, which loads at most one PRM and no policy."""
        return cls(servers=servers, prm_engine=prm_engine, prm_memory=_USABLE_MEMORY)

    @property
    def patience(self) -> Patience:
        return Patience(wait=self.wait, timeout=self.timeout, warn=note)

    def engine_for(self, plan: Plan) -> str:
        """Name the engine that is asked for, and refuse one that the plan does not allow."""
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
        """Return vLLM's share of the GPU beside so many PRMs, or None where the policy has the GPU to itself."""
        if not prms or self.prm_device is not None:
            return None
        share = _USABLE_MEMORY - prms * self.prm_memory
        if share < _LEAST_POLICY_MEMORY:
            raise UsageError(
                f"{prms} PRMs at --prm-memory {self.prm_memory:g} leave the policy no room on their GPU. "
                "Lower it, or give them another GPU with --prm-device."
            )
        return share
