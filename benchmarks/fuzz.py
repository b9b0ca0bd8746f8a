"""Mangled plans and ledgers must be read or refused, never crash or hang: python -m benchmarks.fuzz --help"""

import argparse
import faulthandler
import json
import random
import re
import time
from collections import Counter
from collections.abc import Iterable
from itertools import count, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import rfc8785

from harness.audit.study import audit_study
from harness.errors import HarnessError
from harness.files import canonical_digest, content_digest
from harness.lock.ledger.ledger import Ledger
from harness.lock.locking import lock_plan
from harness.plan.options import RunOptions
from harness.plan.source import PlanSource
from harness.plan.study import LEDGER_HEADER, Study, start_study

_SECONDS_FOR_ONE = 20
_SCRAPS = [
    *"{}[]:,-?*&!|>'\"#%@`\n\t\r\x00\\",
    *("<<: ", "*a", "&a ", "!!binary ", "!!python/none ", "---\n", "\n## ", "```json\n", "\ufeff", "\u2028", "\\ud800"),
    *("null", "1e999", "-1", "0", "9" * 5000, ".nan", "25%", "1 step", "[" * 300, "x" * 5000, "../..", "\U0001f600"),
]
_VALUES: list[Any] = [None, True, -1, 0, 2**52, 0.5, 1e300, "", "a", "../x", "0" * 64, [], [[]], ["a"], {}, {"a": None}]
_BODIES: dict[str, dict[str, Any]] = {
    "unblinding": {"by": "profile", "criteria": ["a"]},
    "verdict": {"criterion": "a", "verdict": "PASS", "headline": True, "complete": False, "version": 0},
    "amendment": {"reason": "", "changes": [], "seen": ["a"]}
    | dict.fromkeys(("planned", "stored", "kept", "stale", "stale_tokens"), 0),
    "timestamp": {"entry": 1, "head": "0" * 64, "time": "", "authority": "", "token": "0" * 64},
    "report": {},
}


def fuzz(seeds: Iterable[int]) -> Counter[tuple[str, str]]:
    """Try a mangled plan or ledger for each seed, and count how many of each were read and refused.

    Any other exception escapes, with its seed.
    """
    outcomes: Counter[tuple[str, str]] = Counter()
    with TemporaryDirectory() as folder:
        study = Study(Path(folder, "ledger"))
        other = Study(Path(folder, "plan"))
        plan = start_study(other.root, "simulated")
        text = plan.read_text()
        records, ledger = _sample_ledger(study)
        for seed in seeds:
            rng = random.Random(seed)
            kind = "ledger" if seed % 2 else "plan"
            faulthandler.dump_traceback_later(_SECONDS_FOR_ONE, exit=True, file=2)
            try:
                if kind == "plan":
                    plan.write_bytes(_mangled(text, rng))
                    canonical_digest(PlanSource.read(other, "simulated").plan.canonical())
                else:
                    study.ledger_path.write_bytes(_mangled(ledger, rng) if seed % 4 == 1 else _resealed(records, rng))
                    json.dumps([str(finding) for finding in audit_study(study).findings])
                    Ledger.read(study)
                outcomes[kind, "read"] += 1
            except HarnessError:
                outcomes[kind, "refused"] += 1
            except Exception as error:
                error.add_note(f"from the seed {seed}")
                raise
            finally:
                faulthandler.cancel_dump_traceback_later()
    return outcomes


def _sample_ledger(study: Study) -> tuple[list[dict[str, Any]], str]:
    (study.root / "prereg").mkdir(parents=True)
    (study.root / "prereg/p.yaml").write_text(
        "{seed: 1, engine: simulated, models: [m], benchmarks: [{source: arithmetic, steps: 1}], scorers: [simulated],"
        " guidance: [beam], problems: {predictor: 2, outcome: 2, oracle: 2}, criteria: {a: {}, c: {}}}"
    )
    lock = lock_plan(study, "p", RunOptions())[0]
    ledger = Ledger.read(study)
    for kind, body in _BODIES.items():
        shared = {"lock": lock.hash, "code": lock.pins.code} | (ledger.entries[0].body if kind == "amendment" else {})
        ledger.append(kind, "p", kind, "Prose.", body | shared, {"report.md": "0" * 64})
    return [entry.model_dump() for entry in ledger.entries], ledger.text


def _mangled(text: str, rng: random.Random) -> bytes:
    pieces = re.findall(r"\w+|\W", text)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(pieces) + 1)
        elsewhere = rng.randrange(len(pieces) + 1)
        new = rng.choice([[], [rng.choice(_SCRAPS)], pieces[elsewhere : elsewhere + rng.choice([1, 30])]])
        pieces[at : at + rng.choice([0, 1, 1, 10])] = new
    content = bytearray("".join(pieces).encode())
    if rng.random() < 0.1:
        content[rng.randrange(len(content))] = rng.randrange(256)
    return bytes(content)


def _resealed(records: list[dict[str, Any]], rng: random.Random) -> bytes:
    """Change one value of a ledger and make every hash right again, so that the change gets past the chain."""
    records = json.loads(json.dumps(records))
    holder: Any = rng.choice([records[0], rng.choice(records)])
    key: Any = rng.choice(["body", rng.choice(list(holder))])
    while holder[key] and isinstance(holder[key], dict | list) and rng.random() < 0.9:
        holder = holder[key]
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice(_VALUES)
    text = LEDGER_HEADER
    head = content_digest(LEDGER_HEADER.rstrip("\n").encode())
    for record in records:
        body = record.get("body")
        if isinstance(body, dict) and "locked" in body:
            body["hash"] = canonical_digest(body["locked"])
        line = rfc8785.dumps(record | {"previous": head}).decode()
        sealed = f"## Entry\n\n<details><summary>Record</summary>\n\n```json\n{line}\n```\n\n"
        head = content_digest(sealed.encode())
        text += f"\n{sealed}Entry hash: `{head}`\n"
    return text.encode()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    end = time.monotonic() + 60 * options.minutes
    seeds = takewhile(lambda _: time.monotonic() < end, count(options.first_seed))
    for (kind, outcome), number in sorted(fuzz(seeds).items()):
        print(f"{number:,} {kind}s {outcome}")
