"""The four verdicts that a criterion can get."""

from enum import StrEnum


class Verdict(StrEnum):
    NOT_TESTABLE = "NOT_TESTABLE"  # the data cannot support any reading
    FAIL = "FAIL"  # the kill rule fired: the claim is withdrawn, not disproved
    PASS = "PASS"  # the kill rule did not fire and a calibrated test supports the claim
    INCONCLUSIVE = "INCONCLUSIVE"  # the claim survived the kill rule but is not supported
