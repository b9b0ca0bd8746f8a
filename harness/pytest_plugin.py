"""`pytest prereg/` shows each locked criterion as a test, and only PASS is green.

pytest loads this module in every project of the environment, so the heavy imports wait until a plan is found.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

import pytest

from harness.errors import HarnessError
from harness.plan.study import LEDGER_NAME, Study


def pytest_collect_directory(path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    is_prereg = path.name == "prereg" and (path.parent / LEDGER_NAME).is_file()
    return PlanFolder.from_parent(parent, path=path) if is_prereg else None


@contextmanager
def _own_packages() -> Iterator[None]:
    """Make `estimators` and `sampling` mean this product's packages, for the length of the block.

    `python -m pytest` and a conftest.py put the user's own sampling.py first, and the user's tests may need it.
    """
    before = {}
    for name in ("estimators", "sampling"):
        ours = PathFinder.find_spec(name, [str(Path(__file__).parents[1])])
        found = PathFinder.find_spec(name)
        if ours and found and found.origin != ours.origin:
            before[name] = sys.modules.get(name)
            sys.modules[name] = module_from_spec(ours)  # its __init__.py holds no code
    try:
        yield
    finally:
        for name, module in before.items():
            del sys.modules[name]
            if module:
                sys.modules[name] = module


class PlanFolder(pytest.Directory):
    @_own_packages()
    def collect(self) -> list[pytest.Collector]:
        """List each plan that has a file or a lock, so that deleting its file does not hide a locked plan."""
        from harness.lock.ledger.ledger import Ledger

        study = Study(self.path.parent)
        names = sorted({*study.plan_names(), *Ledger.inspect(study).locked_plans()})
        return [PlanFile.from_parent(self, path=study.plan_path(name)) for name in names]


class PlanFile(pytest.File):
    @_own_packages()
    def collect(self) -> list[pytest.Item]:
        from harness.lock.ledger.ledger import Ledger
        from harness.lock.lock import read_lock

        try:
            ledger = Ledger.read(Study(self.path.parent.parent))
            name = self.path.stem
            criteria = read_lock(ledger, name).criteria if name in ledger.locked_plans() else []
        except HarnessError as error:
            raise self.CollectError(str(error)) from error
        if not criteria:
            pytest.skip(f"{self.path.name} is not locked", allow_module_level=True)
        return [CriterionTest.from_parent(self, name=f"criterion_{criterion}") for criterion in criteria]


class CriterionTest(pytest.Item):
    @_own_packages()
    def runtest(self) -> None:
        from harness.lock.ledger.findings import refusal
        from harness.lock.ledger.ledger import Ledger
        from harness.lock.matching import require_lock
        from harness.report.verdict_sentences import verdict_lines
        from harness.verdict.corrected import beside_its_record
        from harness.verdict.recorded import recompute

        study = Study(self.path.parent.parent)
        criterion = self.name.removeprefix("criterion_")
        ledger = Ledger.read(study)
        lock, _ = require_lock(ledger, self.path.stem)
        entry = ledger.verdicts(lock.name).get(criterion)
        if entry is None:
            raise HarnessError(f"PENDING: no verdict yet. Get one: harness run {lock.name} --criterion {criterion}")
        recomputed = recompute(study, lock, entry, ledger.standing(entry))
        verdict = recomputed.verdict
        if recomputed.findings or verdict is None:
            raise refusal(recomputed.findings, "See `harness audit`.")
        shown = beside_its_record(verdict)
        if verdict.simulated:
            shown += " (SIMULATED)"
        for later in ledger.of(lock.name, "verdict"):
            if later.body["criterion"] == criterion and later is not entry:
                word = ledger.standing(later).body["verdict"]
                shown += f"; {word} under amendment {later.body['version']}, after unblinding"
        self.user_properties.append(("verdict", shown))
        if verdict.verdict != "PASS":
            raise HarnessError(f"{verdict.verdict}: " + "\n".join(verdict_lines(verdict)))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value) if isinstance(excinfo.value, HarnessError) else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.stem}: {self.name.replace('_', ' ')}"


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    reports = [*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")]
    lines = sorted(
        f"{report.nodeid} {value}"
        for report in reports
        for key, value in getattr(report, "user_properties", ())
        if key == "verdict" and "::criterion_" in report.nodeid
    )
    if lines:
        terminalreporter.section("verdicts")
        terminalreporter.line("\n".join(lines))
