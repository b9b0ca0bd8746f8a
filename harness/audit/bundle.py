"""One zip with all that a reviewer needs: the ledger, the locked plans, their results and any timestamps."""

import io
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import yaml

from harness.errors import UsageError
from harness.files import write_atomically
from harness.lock.ledger.ledger import Ledger
from harness.lock.ledger.witness import token_path
from harness.lock.lock import read_lock
from harness.plan.study import LEDGER_NAME, Study

MOST_BYTES = 2_000_000_000  # unpacked
MOST_FILES = 100_000
_READ_ME = """\
Open reports/PLAN/report.html in a browser. To check it, install guidance-headroom from a source that you trust and run

    harness audit THIS-FILE.zip

Then compare the ledger's head, which it prints, with the one that the authors published.
"""


def write_bundle(study: Study, path: Path) -> list[str]:
    """Pack the ledger and the files that it records into a zip, and return their names.

    A plan goes in as it was locked, without its comments and paths.
    """
    ledger = Ledger.read(study)
    contents = {
        "README.txt": f"{_READ_ME}The head of this ledger is {ledger.head}\n".encode(),
        LEDGER_NAME: ledger.text.encode(),
    }
    for name in ledger.locked_plans():
        plan = read_lock(ledger, name).plan.canonical()
        contents[f"prereg/{name}.yaml"] = yaml.safe_dump(plan, sort_keys=False, default_flow_style=None).encode()
        for file in sorted(ledger.recorded_files(name)):
            contents[f"reports/{name}/{file}"] = (study.reports(name) / file).read_bytes()
    for token in (token_path(study, entry.body["head"]) for entry in ledger.entries if entry.kind == "timestamp"):
        contents[study.relative(token)] = token.read_bytes()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in contents.items():
            member = zipfile.ZipInfo(name)  # with no clock and no owner, so the same study gives the same bytes
            member.external_attr = (stat.S_IFREG | 0o644) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    write_atomically(path, buffer.getvalue())
    return list(contents)


def require_private_answers(ledger: Ledger) -> None:
    """Refuse to pack a ledger from which the answers of a benchmark that is not public can be guessed."""
    exposed = {
        benchmark.name
        for name in ledger.locked_plans()
        for version in read_lock(ledger, name).versions
        for benchmark in version.plan.benchmarks
        if version.pins.benchmarks[benchmark.name].text_hashes and benchmark.may_be_private
    }
    if exposed:
        raise UsageError(
            f"{LEDGER_NAME} was begun before release 0.3.0, and has a hash of each answer of "
            f"{', '.join(sorted(exposed))}. Whoever gets the bundle can guess short answers from those, so none was "
            "written. If they may be known, add --reveal-answers."
        )


def require_free(path: Path) -> None:
    """Refuse to write a bundle over any file but an earlier bundle."""
    with (
        suppress(OSError, KeyError, RuntimeError, zipfile.BadZipFile, zlib.error),
        zipfile.ZipFile(path) as archive,
        archive.open("README.txt") as read_me,
    ):
        if read_me.read(len(_READ_ME)) == _READ_ME.encode() and LEDGER_NAME in archive.namelist():
            return
    if path.exists():
        raise UsageError(f"{path} exists and is no bundle, so it was left alone. Give the bundle another name.")


@contextmanager
def unpacked(path: Path) -> Iterator[Study]:
    """Unpack a bundle into a temporary folder. The study may lie in one folder of the zip, as after zipping by hand."""
    with TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                root = _checked_root(path, archive.infolist())
                archive.extractall(folder)  # it writes no more than a member's stated size, and checks its CRC
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) and error.strerror else error
            raise UsageError(f"{path} is not a readable zip file ({cause}). Get the bundle again.") from error
        yield Study(Path(folder, root))


def _checked_root(path: Path, members: list[zipfile.ZipInfo]) -> PurePosixPath:
    def refuse(problem: str) -> UsageError:
        return UsageError(
            f"{path} {problem}, so it was not unpacked. Ask for a bundle made by `harness report --bundle`."
        )

    if len(members) > MOST_FILES or sum(member.file_size for member in members) > MOST_BYTES:
        raise refuse(f"holds over {MOST_FILES:,} files or {MOST_BYTES:,} bytes, the limits for a bundle")
    names = [PurePosixPath(member.filename) for member in members]
    for name, member in zip(names, members, strict=True):
        if name.is_absolute() or ".." in name.parts or "\\" in member.filename or member.filename[1:2] == ":":
            raise refuse(f"has the path {member.filename[:100]!r}, which leaves it")
        is_link = stat.S_ISLNK(member.external_attr >> 16)
        if is_link or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise refuse(f"has {member.filename[:100]!r} as a link or in an unusual compression")
    if len({str(name).casefold() for name in names}) < len(names):
        raise refuse("has two files of one name, and a reader might see the other")
    roots = [name.parent for name in names if name.name == LEDGER_NAME and len(name.parts) <= 2]
    if len(roots) != 1:
        raise refuse(f"does not hold exactly one {LEDGER_NAME}")
    return roots[0]
