"""The checkers a plan can name."""

from sampling.checkers.choice import ChoiceChecker
from sampling.checkers.code.checker import CodeChecker
from sampling.checkers.integer import IntegerChecker
from sampling.checkers.math.checker import MathChecker
from sampling.checkers.protocol import Checker
from sampling.errors import SetupError

CHECKERS = ("integer", "math", "choice", "code")


def open_checker(name: str, *, unsafe_no_sandbox: bool = False) -> Checker:
    match name:
        case "integer":
            return IntegerChecker()
        case "math":
            return MathChecker()
        case "choice":
            return ChoiceChecker()
        case "code":
            return CodeChecker(unsafe_no_sandbox=unsafe_no_sandbox)
    raise SetupError(f"there is no checker {name!r}; choose one of {', '.join(CHECKERS)}")
