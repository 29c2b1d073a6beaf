import re
import subprocess
import sys
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.tree import DecisionTreeRegressor

from biasvar.report.telling import summarize


def parsed(html):
    return BeautifulSoup(html, "html.parser")


def test_the_notebook_shows_the_same_summary(result):
    text, summary = parsed(result._repr_html_()).get_text(), summarize(result)
    paragraphs = [paragraph for section in summary.sections for paragraph in section.paragraphs]
    assert all(line in text for line in (summary.verdict, *summary.answer, *paragraphs))


def test_a_page_goes_from_the_answer_to_the_run(saved, tmp_path):
    result = replace(saved["diagnosis"], warnings=("A leak.",))
    with mpl.rc_context({"text.usetex": True, "text.color": "red"}):
        html = result.to_html(tmp_path / "page.html")
        assert mpl.rcParams["text.color"] == "red"
    assert html == (tmp_path / "page.html").read_text(encoding="utf-8") == result.to_html()
    page = parsed(html)
    text, code = page.main.get_text(), next(r.code for r in result.remedies if r.code)
    order = ["A leak.", summarize(result).verdict, "Next step.", code, "In theory", "Repeat"]
    assert [text.index(phrase) for phrase in order] == sorted(map(text.index, order))
    worst = page.find("h2", string="The rows that err most").find_next("td").text
    assert int(worst) == result.worst_rows().index[0]


def test_the_code_on_a_page_repeats_the_run(saved):
    code = parsed(saved["sweep"].to_html()).find_all("pre")[-1].text
    X = np.random.default_rng(0).normal(size=(40, 2))
    names = {"model": DecisionTreeRegressor(), "X": X, "y": X[:, 0]}
    exec(code.replace("seed=0", "seed=0, n_jobs=1"), names)
    assert names["result"].values == saved["sweep"].values


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text(marked_up):
    for result in marked_up:
        for html in (result._repr_html_(), result.to_html()):
            page = parsed(html)
            assert page.find("script") is None
            assert not re.search("[\x1b\u202e]", html)
            assert r"<script>alert(1)</script> $x_1^$ [bold]\x1b[31m" in page.get_text()
    terms = marked_up[0].decomposition
    short = replace(terms, profiles=terms.profiles.assign(feature="$x_1$"))
    assert "$x_1$" in parsed(short.to_html()).find_all("svg")[-1].get_text()


def test_huge_results_stay_under_a_megabyte(saved):
    rng, terms, sweep = np.random.default_rng(0), saved["decomposition"], saved["sweep"]
    refits = pd.DataFrame(rng.normal(size=(50_000, 24)))
    refits.columns = ["x", "y", "central", "truth", *(f"refit_{i}" for i in range(20))]
    remarks = ("word " * 10_000,) * 1_000
    table = sweep.table.sample(1_000, replace=True, random_state=0).assign(value=range(1, 1_001))
    dropout, many = saved["dropout"], rng.integers(20, size=200_000)
    arrays = {k: v[many] for k, v in vars(dropout).items() if isinstance(v, np.ndarray)}
    for result in (
        replace(terms, refits=refits, warnings=remarks, notes=remarks),
        replace(
            sweep,
            values=tuple(range(1_000)),
            table=table,
            decompositions=sweep.decompositions[:1] * 1_000,
        ),
        replace(dropout, **arrays),
    ):
        assert len(result.to_html().encode()) < 1_000_000
    assert len(repr(result).splitlines()) <= 30


def test_pages_and_figures_leave_the_process_as_it_was(saved, tmp_path):
    saved["diagnosis"].save(tmp_path / "result")
    code = """
import sys, warnings, matplotlib, matplotlib.figure, biasvar
result, ax = biasvar.load(sys.argv[1]), matplotlib.figure.Figure().add_subplot()
matplotlib.rcParams["font.size"] = 7

def state():  # to read the back end in the usual way would choose one
    return repr(dict.items(matplotlib.rcParams)), list(warnings.filters), sys.stdout

before = state()
print(result), result.to_html(), result.plot("curve", ax=ax)
assert state() == before and "matplotlib.pyplot" not in sys.modules
"""
    run = subprocess.run([sys.executable, "-c", code, tmp_path / "result"], capture_output=True)
    assert run.returncode == 0, run.stderr
