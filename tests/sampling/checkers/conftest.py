from contextlib import closing

import pytest

from sampling.checkers.catalogue import open_checker


def _shared_checker(name):
    @pytest.fixture(scope="session", name=f"{name}_checker")
    def checker():
        with closing(open_checker(name)) as opened:
            yield opened

    return checker


integer_checker, math_checker, choice_checker, code_checker = map(
    _shared_checker, ("integer", "math", "choice", "code")
)
