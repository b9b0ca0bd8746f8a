"""Where a plan runs, as opposed to what it does."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.errors import IntegrityError, UsageError, suggestion
from harness.plan.schema import Plan
from harness.text import note
from sampling.engines.server.patience import WAIT_SECONDS, Patience

ENGINES = ("auto", "vllm", "server", "transformers", "simulated")
LOCAL_RAY = "local"
USABLE_MEMORY = 0.9  # of a GPU, for all that is loaded on it


@dataclass(frozen=True, slots=True)
class RunOptions:
    """The options of one run. None of them enters a lock, and none can change a seed or a sampling setting."""

    engine: str | None = None
    servers: Sequence[str] = ()
    concurrency: int = 64
    unsafe_no_sandbox: bool = False
    prm_engine: str | None = None
    prm_servers: Sequence[str] = ()  # unlike `servers`, they leave the policy where it is
    prm_device: int | None = None  # None leaves it to the placement
    prm_memory: float = 0.25  # each PRM's share of its GPU
    wait: float = WAIT_SECONDS  # seconds that a server may be away
    timeout: float | None = None  # seconds that a request may be silent; None goes by the pace of its peers
    skip_disk_check: bool = False
    ray: str | None = None  # the address of a cluster, or LOCAL_RAY
    command: str = ""  # the line that asked for all this, which `status` gives back after an interruption

    @classmethod
    def to_lock(cls, servers: Sequence[str], prm_engine: str | None) -> "RunOptions":
        """Make the options for locking a plan, which loads at most one PRM and no policy."""
        return cls(servers=servers, prm_engine=prm_engine, prm_memory=USABLE_MEMORY)

    @property
    def patience(self) -> Patience:
        return Patience(wait=self.wait, timeout=self.timeout, warn=note)

    def engine_for(self, plan: Plan) -> str:
        """Name the engine that is asked for, and refuse one that the plan does not allow."""
        asked = self.engine or ("server" if self.servers else plan.engine)
        if asked not in ENGINES:
            raise UsageError(f"there is no engine {asked!r}; {suggestion(asked, ENGINES)}")
        if self.servers and asked != "server":
            raise UsageError(
                f"--server contradicts --engine {asked}. Give one of them, or --prm-server for a server of PRMs."
            )
        if asked != plan.engine and (plan.engine != "auto" or asked == "simulated"):
            instead = ", or give --prm-server for a server of PRMs" if self.servers and plan.scorers else ""
            raise IntegrityError(
                f"the plan locks `engine: {plan.engine}`, so it cannot run on {asked}. Drop the option{instead}."
            )
        if self.prm_servers and self.prm_engine not in (None, "server"):
            raise UsageError(f"--prm-server contradicts --prm-engine {self.prm_engine}. Give one of them.")
        return asked
