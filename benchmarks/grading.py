"""Grading math answers, against plain math-verify on each: python -m benchmarks.grading --help"""

import argparse
import json
import time
from contextlib import closing
from pathlib import Path

from math_verify import parse, verify

from sampling.checkers.catalogue import open_checker

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="JSON Lines with a `gold` and its `completions` on each line")
    problems = [json.loads(line) for line in parser.parse_args().file.read_text().splitlines()]
    parse(r"$\sqrt{7}$")  # neither side is charged for starting
    with closing(open_checker("math")) as checker:
        checker.grade(r"\sqrt{7}", ["1"])
        started = time.perf_counter()
        for problem in problems:
            checker.grade(problem["gold"], problem["completions"])
        ours = time.perf_counter() - started
    started = time.perf_counter()
    for problem in problems:
        gold = parse(f"${problem['gold']}$")
        for completion in problem["completions"]:
            verify(gold, parse(completion))
    plain = time.perf_counter() - started
    print(f"{ours:.2f} s against {plain:.2f} s: {plain / ours:.1f} times as fast")
