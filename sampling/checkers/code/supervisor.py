"""The supervisor, which runs inside the sandbox. It is passed as text, so it imports only the standard library.

For each input it forks a child that takes on the limits and becomes the program. As process 1 of the sandbox it
cannot be signalled by that child, so its own death is always the checker's failure and never the program's doing.
"""

import ctypes
import json
import os
import random
import resource
import select
import signal
import site
import struct
import sys
import tempfile
import types
from contextlib import suppress
from pathlib import Path
from typing import Any

# LiveCodeBench's names. builtins comes last so that math's pow does not hide the three-argument one.
_MODULES = "typing string re datetime collections heapq bisect copy math random statistics itertools functools"
_PRELUDE = [*_MODULES.split(), "operator", "io", "sys", "json", "builtins"]
_SET_PDEATHSIG = 1
_SET_DUMPABLE = 4
_SET_SECCOMP = 22
_SET_NO_NEW_PRIVS = 38
_RESULT = 3  # the descriptor for a returned value
_OUT_OF_MEMORY = 86
_STACK_BYTES = 120 << 20  # the kernel leaves the stack at least 128 MiB to grow into


def _prctl(option: int, *arguments: int) -> None:
    if sys.platform == "linux" and ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, [*arguments, 0, 0, 0][:4])):
        raise OSError(f"prctl {option} was refused")


def _scratch(content: bytes = b"") -> int:
    """Open a nameless file that holds `content`. A pipe would not do: programs call fstat and mmap on their input."""
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("stream")
    else:
        descriptor, path = tempfile.mkstemp()
        Path(path).unlink()
    os.pwrite(descriptor, content, 0)
    return descriptor


def _confine(job: dict[str, Any], given: int, output: int, ready: int) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null if job["function"] else given, 0)
    os.dup2(null if job["function"] else output, 1)
    for kind, cap in (
        (resource.RLIMIT_CPU, job["cpu_seconds"] + 1),
        (resource.RLIMIT_AS, job["memory_bytes"]),
        (resource.RLIMIT_FSIZE, job["output_bytes"] + 1),
        (resource.RLIMIT_STACK, _STACK_BYTES),
        (resource.RLIMIT_NOFILE, 64),
        (resource.RLIMIT_CORE, 0),
    ):
        hard = resource.getrlimit(kind)[1]
        limit = cap if hard == resource.RLIM_INFINITY else min(cap, hard)
        resource.setrlimit(kind, (limit, limit))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    _prctl(_SET_DUMPABLE, 1)  # for /dev/stdin
    _prctl(_SET_PDEATHSIG, signal.SIGKILL)
    if rules := bytes.fromhex(job["filter"]):
        steps = ctypes.create_string_buffer(rules)
        header = ctypes.create_string_buffer(struct.pack("HP", len(rules) // 8, ctypes.addressof(steps)))
        _prctl(_SET_NO_NEW_PRIVS, 1)
        _prctl(_SET_SECCOMP, 2, ctypes.addressof(header))
    os.write(ready, b"!")
    os.dup2(null, 2)
    os.dup2(output, _RESULT)
    os.closerange(_RESULT + 1, max(null, int(sys.argv[-1])) + 1)
    signal.setitimer(signal.ITIMER_PROF, job["cpu_seconds"])


def _execute(job: dict[str, Any], names: dict[str, Any]) -> None:
    # A method is graded as if imported, so a demonstration under a main guard does not run.
    module = types.ModuleType("solution" if job["function"] else "__main__")
    vars(module).update(names)
    sys.modules[module.__name__] = module
    sys.argv = ["solution.py"]
    sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
    sys.__stdin__ = sys.stdin  # type: ignore[misc]
    sys.setrecursionlimit(50_000)
    sys.set_int_max_str_digits(0)
    random.seed(0)
    try:
        exec(compile(job["program"], "solution.py", "exec"), vars(module))
        if job["function"]:
            owner = module.Solution() if hasattr(module, "Solution") else module
            arguments = [json.loads(line) for line in job["input"].split("\n") if line.strip()]
            value = getattr(owner, job["function"])(*arguments)
            with open(_RESULT, "w", encoding="utf-8") as result:
                result.write(json.dumps(value, default=lambda array: array.tolist()))
    except MemoryError:
        os._exit(_OUT_OF_MEMORY)


def _thread_states(child: int) -> list[bytes]:
    states = []
    with suppress(OSError):
        for thread in Path(f"/proc/{child}/task").iterdir():
            with suppress(OSError):
                states.append((thread / "stat").read_bytes().rpartition(b")")[2][1:2])
    return states


def _watch(child: int, job: dict[str, Any]) -> str | None:
    """Wait for the program, and name its fault if it has one."""
    fault = None
    asleep = 0.0
    pause = 0.001
    while True:
        ended, wait_status, usage = os.wait4(child, os.WNOHANG)
        if ended:
            break
        if select.select([int(sys.argv[-1])], [], [], pause)[0]:  # the harness has died
            os.kill(child, signal.SIGKILL)
            sys.exit(1)
        states = _thread_states(child)
        # Waiting for a free core is the machine's fault, so only sleep is counted beside CPU time.
        if b"R" not in states and b"D" not in states:
            asleep += pause
        if asleep > job["cpu_seconds"] or len(states) > job["threads"]:
            fault = "time limit" if asleep > job["cpu_seconds"] else "thread limit"
            os.kill(child, signal.SIGKILL)
        pause = min(pause * 1.2, 0.02)
    status = os.waitstatus_to_exitcode(wait_status)
    if fault or status == 0:
        return fault
    if status == -signal.SIGPROF or usage.ru_utime + usage.ru_stime >= job["cpu_seconds"]:
        return "time limit"
    if status == -signal.SIGKILL:  # no limit of ours explains it: most likely the machine ran out of memory
        sys.exit("the program was killed from outside")
    return {-signal.SIGXFSZ: "output limit", _OUT_OF_MEMORY: "memory limit"}.get(status, "runtime error")


def main() -> None:
    names: dict[str, Any] = {}
    exec("".join(f"from {name} import *\n" for name in _PRELUDE) + f"import {', '.join(_PRELUDE)}", names)
    site.setquit()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 receives only the signals it handles
    _prctl(_SET_DUMPABLE, 0)  # hides our descriptors and memory from the program
    print("{}", flush=True)
    for line in sys.stdin.buffer:
        job = json.loads(line)
        given = _scratch(job["input"].encode())
        output = _scratch()
        confined, ready = os.pipe()
        child = os.fork()
        if child == 0:
            _confine(job, given, output, ready)
            _execute(job, names)
            return  # an ordinary exit joins the program's threads and flushes its files
        os.close(ready)
        if not os.read(confined, 1):
            os.waitpid(child, 0)
            sys.exit("the limits could not be applied")
        fault = _watch(child, job)
        size = os.fstat(output).st_size
        if size > job["output_bytes"]:
            fault = "output limit"
        text = "" if fault else os.pread(output, size, 0).decode(errors="replace")
        for descriptor in (given, output, confined):
            os.close(descriptor)
        print(json.dumps({"fault": fault, "output": text}), flush=True)


if __name__ == "__main__":
    main()
