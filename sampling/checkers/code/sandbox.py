"""Runs a generated program under bubblewrap, where it sees Python, NumPy and system libraries, all read-only."""

import importlib.util
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

from sampling.checkers.code.seccomp import process_filter
from sampling.checkers.worker import Worker, WorkerError
from sampling.errors import SetupError

_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/etc/alternatives")
_REMEDY = (
    "Install it with `sudo apt-get install bubblewrap` and allow user namespaces, or pass --unsafe-no-sandbox "
    "to run generated code with access to your files and the network."
)


class NoSandboxError(SetupError):
    """This machine cannot confine a program, though another may."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.cause}\n{_REMEDY}"


@dataclass(frozen=True, slots=True)
class Limits:
    """Caps on one run of a program on one input."""

    cpu_seconds: int = 6
    memory_bytes: int = 2 << 30
    output_bytes: int = 16 << 20
    threads: int = 32


@dataclass(frozen=True, slots=True)
class Run:
    fault: str | None  # the program's own, such as "time limit"
    output: str


class Sandbox:
    def __init__(self, limits: Limits, *, unsafe: bool = False) -> None:
        self._limits = limits
        self._filter = process_filter().hex()
        # The interpreter behind any virtual environment, which may itself lie among the user's files.
        python = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
        numpy = importlib.util.find_spec("numpy")
        packages = Path(numpy.origin).parents[1] if numpy and numpy.origin else Path("/nonexistent")
        supervisor = Path(__file__).with_name("supervisor.py").read_text(encoding="utf-8")
        self._command = [str(python), "-S", "-P", "-B", "-X", "utf8", "-c", supervisor]
        if not unsafe:
            self._command = [*self._bubblewrap(python, packages), *self._command]
        self._environment = {
            "PYTHONHASHSEED": "0",
            "PYTHONPATH": str(packages) if unsafe else "/packages",
            "LD_LIBRARY_PATH": str(python.parents[1] / "lib"),
            "OPENBLAS_NUM_THREADS": "1",
            "MALLOC_ARENA_MAX": "1",  # each further arena reserves 64 MiB of the address space
        }
        try:
            (trial,) = self.runs("print(1)", None, [""])
            if trial != Run(fault=None, output="1\n"):
                raise WorkerError(f"a trial program gave {trial}")
        except WorkerError as error:
            if unsafe:
                raise SetupError(f"generated code cannot be run: {error}") from error
            raise NoSandboxError(f"bubblewrap cannot start the sandbox: {error}") from error

    def runs(self, program: str, function: str | None, inputs: Sequence[str]) -> Generator[Run, None, None]:
        """Run the program on each input in turn. Raises WorkerError if the sandbox breaks.

        Each program has a sandbox of its own: in a shared one, a right program's output would linger in memory.
        """
        job = {"program": program, "function": function, "filter": self._filter, **asdict(self._limits)}
        with (
            tempfile.TemporaryDirectory() as directory,
            closing(Worker(self._command, self._environment, directory)) as worker,
        ):
            for given in inputs:
                yield Run(**worker.ask({**job, "input": given}, 60 + 20 * self._limits.cpu_seconds))

    def _bubblewrap(self, python: Path, packages: Path) -> list[str]:
        program = shutil.which("bwrap")
        if program is None:
            raise NoSandboxError("the code checker needs bubblewrap, which was not found.")
        if not self._filter:
            raise NoSandboxError("the bubblewrap sandbox needs Linux on x86-64 or ARM64.")
        command = [
            program,
            "--unshare-all",
            "--as-pid-1",
            "--die-with-parent",
            "--cap-drop",
            "ALL",
            "--hostname",
            "sandbox",
        ]
        own = (python, python.parents[1] / "lib", Path(sys.base_prefix, "lib"), sysconfig.get_path("stdlib"))
        for path in dict.fromkeys([*_LIBRARIES, *map(str, own)]):
            command += ["--ro-bind-try", path, path]
        for name in ("numpy", "numpy.libs"):
            command += ["--ro-bind-try", str(packages / name), f"/packages/{name}"]
        command += ["--proc", "/proc", "--dev", "/dev", "--chdir", "/"]
        return [*command, "--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"]
