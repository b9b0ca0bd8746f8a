"""What a forger would do to a study's files."""

import json
import re

import pyarrow as pa
import pyarrow.parquet as pq

from harness.files import file_digest
from harness.lock.ledger.ledger import Ledger
from harness.plan.study import LEDGER_HEADER, Study
from harness.store.tables import METADATA_KEY


def findings(study, *options):
    """By file. The audit must exit 3 and change nothing."""
    before, found = study.files(), {}
    for finding in study.json("audit", *options, code=3)["findings"]:
        found[finding["file"]] = found.get(finding["file"], "") + "{problem} {expected} {found}\n".format(**finding)
    assert study.files() == before
    return found


def first(study, pattern):
    return next(iter(study.files(pattern)))


def rewrite(path, column=None, change=None, **metadata):
    table = pq.read_table(path)
    if column:
        field = table.schema.field(column)
        table = table.set_column(
            table.schema.get_field_index(column), field, pa.array(change(table[column].to_pylist()), field.type)
        )
    header = json.loads(table.schema.metadata[METADATA_KEY]) | metadata
    pq.write_table(table.replace_schema_metadata({METADATA_KEY: json.dumps(header)}), path)


def keep_entries(study, order):
    blocks = re.split(r"(?m)^(?=## )", (study.root / "LOCKFILE.md").read_text())
    (study.root / "LOCKFILE.md").write_text("\n".join(blocks[index] for index in order))


def reseal(study, change=lambda entry: entry.body):
    """Rebuild the ledger around the files as they are now."""
    entries = Ledger.read(Study(study.root)).entries
    (study.root / "LOCKFILE.md").write_text(LEDGER_HEADER)
    ledger = Ledger.read(Study(study.root))
    for entry in entries:
        files = {name: file_digest(study.root / "reports/small" / name) for name in entry.files}
        ledger.append(entry.kind, entry.plan, "Entry", "Prose", change(entry), files)
