import numpy as np
import pandas as pd
import pytest

import alba_jax as alba
from alba_jax.data.files import write_table

CLEAN = "subject,cue,response,rt\n01,None,left,0.512\n1,fast,right,1.25\n1,fast,left,0.75\n"


def read(tmp_path, text, **settings):
    path = tmp_path / "trials.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return alba.read_trials(path, **settings)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("left", '"left"').replace("rt", '"rt"'),
        CLEAN.replace("rt", "RT").replace("response", "Response").replace("subject", "SUBJECT"),
        "Study 2, day 1, room 4, with, many, commas\n\n" + CLEAN,
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",,\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text).to_dict("list") == {
        "subject": ["01", "1", "1"],
        "cue": ["None", "fast", "fast"],
        "response": ["left", "right", "left"],
        "rt": [0.512, 1.25, 0.75],
    }


def test_other_names_and_units(tmp_path):
    text = "id,key,latency,response\n7,1,512,x\n7,2,1250,y\n"
    trials = read(tmp_path, text, rt="latency", response="key", subject="id", rt_unit="ms")
    assert trials.to_dict("list") == {
        "subject": [7, 7],
        "response": [1, 2],
        "rt": [0.512, 1.25],
        "original_response": ["x", "y"],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("subject,response,rt\n", "no trials"),
        (CLEAN.replace("rt", "time"), "no column 'rt'.*subject, cue, response, time.*--rt"),
        (CLEAN.replace("response", "resp"), "no column 'response'"),
        (CLEAN.replace("cue", "rt"), "more than one column is named rt"),
        (CLEAN.replace("1.25", ""), "rt is missing at line 3"),
        ("Title\n\n" + CLEAN.replace("1.25", "NA"), "rt is missing at line 5"),
        (CLEAN.replace("1.25", "-1"), "rt is -1 at line 3"),
        (CLEAN.replace("1.25", "0"), "rt is 0 at line 3"),
        (CLEAN.replace("1.25", "inf"), "'inf' at line 3"),
        (CLEAN.replace("1.25", "1.25 s"), "'1.25 s' at line 3"),
        (CLEAN.replace("1.25", "1,25"), "line 3 has 5 fields"),
        (CLEAN.replace("fast,right", "right"), "line 3 has 3 fields"),
        (CLEAN.replace("0.512", "512"), "line 2.*milliseconds.*one unit"),
        (CLEAN.replace("0.", "1").replace("1.", "1"), "line 2.*milliseconds.*--rt-unit ms"),
        (CLEAN.replace("right", ""), "response is missing at line 3"),
        (CLEAN.replace("right", "Left"), "both 'Left' and 'left', at line 3"),
        (CLEAN.replace("01", ""), "subject is missing at line 2"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_files_are_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(alba.InputError, match=message):
        read(tmp_path, text)


def test_a_missing_file(tmp_path):
    with pytest.raises(alba.InputError, match="No such file"):
        alba.read_trials(tmp_path / "absent.csv")


def test_written_tables_keep_text_as_text_and_numbers_exact(tmp_path):
    labels = ["=1+1", "@SUM(A1)", "-x", "'=1", "-1", 'it\'s, "so"']
    rt = np.random.default_rng(0).uniform(0.2, 1, 6)
    write_table(pd.DataFrame({"response": labels, "=odd": labels, "rt": rt}), tmp_path / "out.csv")
    cells = pd.read_csv(tmp_path / "out.csv")
    assert list(cells) == ["response", "'=odd", "rt"]
    assert cells.response.tolist()[:5] == ["'=1+1", "'@SUM(A1)", "'-x", "''=1", "-1"]
    trials = alba.read_trials(tmp_path / "out.csv")
    assert trials.to_dict("list") == {"response": labels, "=odd": labels, "rt": rt.tolist()}
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]
