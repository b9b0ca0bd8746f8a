import shutil
import stat
import zipfile

import pytest

from tests.studies import Folder


@pytest.fixture(scope="module")
def bundle(original, tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "study.zip"
    original("report", "--bundle", path)
    return path


def test_an_edited_file_in_a_bundle_is_named(bundle, tmp_path):
    with zipfile.ZipFile(bundle) as honest, zipfile.ZipFile(tmp_path / "edited.zip", "w") as edited:
        for name in honest.namelist():
            content = honest.read(name)
            edited.writestr(
                name, content.replace(b"NOT_TESTABLE", b"PASS") if name.endswith("verdict-c.json") else content
            )
    found = Folder(tmp_path).json("audit", "edited.zip", code=3)["findings"]
    assert {finding["file"] for finding in found} == {"reports/small/verdict-c.json"}


@pytest.mark.parametrize(
    ("member", "message"),
    [
        ("../outside.txt", "which leaves it"),
        ("/outside.txt", "which leaves it"),
        ("reports\\..\\..\\outside.txt", "which leaves it"),
        ("lockfile.MD", "two files of one name"),
        ("other/LOCKFILE.md", "exactly one"),
        ("link", "as a link"),
        ("huge", "the limits for a bundle"),
    ],
)
def test_a_bundle_that_is_not_ours_is_refused(bundle, tmp_path, member, message):
    with zipfile.ZipFile(shutil.copy(bundle, tmp_path), "a") as archive:
        entry = zipfile.ZipInfo(member)
        entry.external_attr = (stat.S_IFLNK << 16) * (member == "link")
        archive.writestr(entry, "x")
        entry.file_size = 3_000_000_000 if member == "huge" else 1  # as its directory states it
    assert message in Folder(tmp_path)("audit", "study.zip", code=2).stderr


def test_a_damaged_bundle_is_refused(bundle, tmp_path):
    content = bundle.read_bytes()
    for damaged in (b"", b"text", content[:-500], content[:2000] + b"\x00" * 50 + content[2050:]):
        (tmp_path / "damaged.zip").write_bytes(damaged)
        assert "Get the bundle again" in Folder(tmp_path)("audit", "damaged.zip", code=2).stderr


def test_a_bundle_replaces_no_other_file_and_packs_no_tampered_study(finished):
    for other in ("LOCKFILE.md", shutil.make_archive(finished.root.parent / "backup", "zip", finished.root)):
        assert "left alone" in finished("report", "--bundle", other, code=2).stderr
    (finished.root / "reports/small/verdict-b.json").write_text("{}")
    assert "No bundle was written" in finished("report", "--bundle", "b.zip", code=3).stderr
    assert not (finished.root / "b.zip").exists()


def test_a_report_without_its_largest_tables_audits_clean(finished):
    assert finished.files("reports/small/tables/*-by-problem.csv")
    finished("report", "--no-by-problem")
    assert not finished.files("reports/small/tables/*-by-problem.csv")
    assert "by-problem" not in (finished.root / "reports/small/report.md").read_text()
    assert finished.json("audit")["clean"]
