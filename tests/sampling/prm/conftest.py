from functools import cache

import pytest

from sampling.checkpoints import Checkpoint


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The checkpoint of a format's tiny PRM."""
    from tests.tiny_prms import build_tiny_prm

    return cache(lambda format: Checkpoint(str(build_tiny_prm(tmp_path_factory.mktemp(format), format))))
