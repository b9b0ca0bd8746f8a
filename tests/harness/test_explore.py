import pandas as pd
import pytest

from tests.oracles import REFERENCES, R
from tests.studies import Folder

CELLS = (REFERENCES / "cells.csv").read_text()
ROLLOUTS = "".join((REFERENCES / "rollouts.csv").read_text().splitlines(keepends=True)[:400])


@pytest.fixture
def run(tmp_path):
    def command(name, content, code=0, suffix=".csv"):
        (tmp_path / f"t{suffix}").write_bytes(content if isinstance(content, bytes) else content.encode())
        return Folder(tmp_path).json(name, f"t{suffix}", code=code)

    return command


def test_profile_against_R(run):
    found = run("profile", (REFERENCES / "rollouts.csv").read_text())["profile"]
    for row, expected in zip(found, R["profile"], strict=True):
        assert {key: row[key] for key in expected} == pytest.approx(expected, abs=1e-9)
        assert row["v_ci"][0] < row["v"] < row["v_ci"][1]


def test_lomo_against_R(run):
    found = run("lomo", CELLS)
    assert {key: found[key] for key in R["lomo"]} == pytest.approx(R["lomo"], abs=1e-9)
    assert (found["verdict"], found["exploratory"]) == ("PASS", True)


def test_a_constant_f1_is_dropped_and_said_to_be(run):
    found = run("lomo", CELLS.replace("\n", ",73.5\n").replace("73.5", "ProcessBench F1", 1))
    assert (found["mse_full"], len(found["notes"])) == (run("lomo", CELLS)["mse_full"], 1)


SAVED = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "header case": lambda text: text.replace(text.split()[0], text.split()[0].upper().replace(",", " , ")),
    "blank rows": lambda text: text.replace("\n", "\n\n,,,,,\n", 5),
    "title": lambda text: 'My "model" run, day 2\n\n' + text,
    "words for grades": lambda text: text.replace(",1\n", ",TRUE\n").replace(",0\n", ",False\n"),
    "quotes": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize(("command", "clean"), [("profile", ROLLOUTS), ("lomo", CELLS)], ids=["profile", "lomo"])
def test_files_as_people_save_them(run, command, clean, save):
    assert run(command, save(clean)) == run(command, clean)


def test_json_lines_and_parquet(run):
    frame = pd.read_csv(REFERENCES / "rollouts.csv", nrows=399).astype({"correct": bool, "depth": float})
    expected = run("profile", ROLLOUTS)
    assert run("profile", frame.to_json(orient="records", lines=True), suffix=".jsonl") == expected
    assert run("profile", frame.to_parquet(), suffix=".parquet") == expected


@pytest.mark.parametrize(
    ("command", "content", "parts"),
    [
        ("profile", ROLLOUTS.replace("correct", "corect"), ["line 1", "no column correct", "corect"]),
        ("profile", ROLLOUTS.replace(",0,1\n", ",0,\n", 1), ["line 2", "correct is empty"]),
        ("profile", ROLLOUTS.replace(",0,1\n", ",0,0.5\n", 1), ["line 2", "'0.5'"]),
        ("profile", ROLLOUTS.replace(",0,1\n", ",0,1,9\n", 1), ["line 2", "7 values under 6"]),
        ("profile", ROLLOUTS.replace(",p01,", ',"p01,', 1), ["line 2", "quote"]),
        ("profile", ROLLOUTS.replace(",64,", ",NaN,", 1), ["line 2", "depth"]),
        ("profile", ROLLOUTS.split()[0], ["no rows"]),
        ("profile", "", ["is empty"]),
        ("profile", ROLLOUTS.encode("utf-16"), ["UTF-8"]),
        ("lomo", CELLS.replace("1163.5", "0"), ["line 2", "length must be above 0"]),
        ("lomo", CELLS.replace("1163.5", "long"), ["line 2", "'long'"]),
        ("lomo", CELLS + CELLS.split()[1], ["line 32", "earlier row"]),
        ("lomo", "model;dataset;gain;v;difficulty;length\nm;d;1;1;1;1,163", ["line 2", "1163 or 1.163"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_bad_input_names_file_place_and_cause(run, command, content, parts):
    message = run(command, content, code=2)["error"]
    assert all(part in message for part in ["t.csv", *parts]), message


def test_names_cannot_steer_the_terminal(tmp_path):
    (tmp_path / "t.csv").write_text(ROLLOUTS.replace("m01", "\x1b[2J[bold]x"))
    shown = Folder(tmp_path)("profile", "t.csv").output
    assert "\\x1b[2J[bold]x" in shown
    assert "\x1b" not in shown
