"""Properties of the plan's hash, and of the digests."""

import copy
import json
import random
from pathlib import Path

import yaml
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import UsageError
from harness.files import canonical_digest
from harness.plan.source import PlanSource
from harness.plan.study import Study
from tests.tampering import findings

WRITTEN = yaml.safe_load((Path(__file__).parents[3] / "prereg/simulated.yaml").read_text())
WRITTEN |= {"models": WRITTEN["models"][:2], "rationale": "Two\nlines\n", "pilot": {}}
SETS = {"models", "benchmarks", "scorers", "guidance", "kill_tests", "aggregation", "slopes"}
OTHER_WORDS = [
    "sft",
    "instruct",
    "chat",
    "min",
    "zero",
    "qwen",
    "math",
    "paragraph",
    "float32",
    "steiger",
    "halving",
    "c",
]


def resolved(folder, text):
    (folder / "prereg").mkdir(exist_ok=True)
    (folder / "prereg/small.yaml").write_bytes(text.encode())
    return PlanSource.read(Study(folder), "small").plan.canonical()


def respelt(value, rng, key=""):
    if isinstance(value, dict):
        return {name: respelt(value[name], rng, name) for name in rng.sample(list(value), len(value))}
    if isinstance(value, list):
        return [respelt(item, rng) for item in (rng.sample(value, len(value)) if key in SETS else value)]
    if isinstance(value, float):
        return rng.choice([value, f"{value:e}", f"{value:.6f}", f"{value:g}".removeprefix("0") or "0"])
    return value


@given(st.integers(0, 2**32), st.booleans())
def test_no_cosmetic_rewrite_changes_the_hash(tmp_path_factory, seed, spell_out_defaults):
    folder, rng = tmp_path_factory.mktemp("cosmetic"), random.Random(seed)
    original = resolved(folder, yaml.safe_dump(WRITTEN))
    style = {"default_flow_style": rng.choice([True, False, None]), "default_style": rng.choice([None, "'", '"'])}
    text = yaml.safe_dump(
        respelt(original if spell_out_defaults else WRITTEN, rng), indent=rng.randint(2, 8), sort_keys=False, **style
    )
    text = (
        rng.choice(["", "\ufeff"])
        + rng.choice(["", "# a comment\n\n", "---\n"])
        + text
        + rng.choice(["", "\n# the end"])
    )
    assert canonical_digest(resolved(folder, text.replace("\n", rng.choice(["\n", "\r\n"])))) == canonical_digest(
        original
    )


def leaves(value, place=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from leaves(value[key], (*place, key))
    else:
        yield place, value


def neighbours(value):
    if isinstance(value, str):
        digits = [value.replace(digit, str(int(digit) + 1), 1) for digit in value if digit.isdigit()]
        return [other for other in (value + "\u0301", *digits, *OTHER_WORDS) if other != value]
    return [value + 1, value - 1] if isinstance(value, int) else [value + 1e-9, value - 1e-9]


def test_every_change_of_a_value_changes_the_hash(tmp_path):
    original, changed = resolved(tmp_path, yaml.safe_dump(WRITTEN)), 0
    for place, value in leaves(original):
        for other in neighbours(value)[: None if place[-1] in ("regime", "prompt", "dtype", "overflow") else 3]:
            holder = edited = copy.deepcopy(original)
            for key in place[:-1]:
                holder = holder[key]
            holder[place[-1]] = other
            try:
                found = resolved(tmp_path, json.dumps(edited))
            except UsageError:
                continue
            assert canonical_digest(found) != canonical_digest(original), place
            changed += 1
            break
    assert changed > 150


def test_a_changed_byte_in_any_file_is_found(finished):
    before, rng = finished.files("r[ue]*/**/[!.]*"), random.Random(0)
    for where in (lambda _: 0, lambda size: size - 1, *[rng.randrange] * 6):
        for name, content in before.items():
            at = where(len(content))
            (finished.root / name).write_bytes(
                content[:at] + bytes([content[at] ^ rng.randint(1, 255)]) + content[at + 1 :]
            )
            if name.endswith("units.parquet"):  # they hold the digests of the rollouts, and have their own turn below
                (finished.root / name).write_bytes(content)
        assert set(findings(finished)) == {name for name in before if not name.endswith("units.parquet")}
    for name, content in before.items():
        (finished.root / name).write_bytes(
            content[:-9] + b"?" + content[-8:] if name.endswith("units.parquet") else content
        )
    assert set(findings(finished)) == {name for name in before if name.endswith("units.parquet")}
