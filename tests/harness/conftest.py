import shutil

import pytest

from tests.studies import SMALL, Folder


@pytest.fixture(scope="session")
def only_locked(tmp_path_factory):
    study = Folder(tmp_path_factory.mktemp("only-locked"), SMALL)
    study("lock")
    return study


@pytest.fixture
def locked(only_locked, tmp_path):
    """A copy of a locked study of which nothing has been run."""
    return Folder(shutil.copytree(only_locked.root, tmp_path / "study"))


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    study = Folder(tmp_path_factory.mktemp("original"), SMALL)
    study("lock")
    study("run", code=4)
    return study


@pytest.fixture
def finished(original, tmp_path):
    """A copy of a finished study, in another folder."""
    return Folder(shutil.copytree(original.root, tmp_path / "copy"))
