"""A new type of result is two files, and no other file knows of it."""

import sys
from importlib import import_module

import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure

import biasvar as bv
from biasvar import results
from biasvar.report import views
from biasvar.report.view import all_views
from biasvar.results.base import Result, Run
from biasvar.results.plain import own_types

RESULT = """
from dataclasses import dataclass
from biasvar.results.base import Result

@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Coin(Result):
    heads: tuple[int, ...]
"""
VIEW = """
from biasvar.report.summary import Appendix, Grid, Summary
from biasvar.report.view import Call, Chart, View
from biasvar.results.coin import Coin

def summary(result):
    return Summary(verdict=f"{sum(result.heads)} heads.", answer=["It is fair."], basis="By hand.")

def charts(result):
    def draw(ax):
        ax.plot(result.heads)
        return "It wavers."

    return {"tosses": Chart("Each toss", draw)}

def appendix(result):
    return [Appendix("The first toss", "See `heads`.", Grid(["toss", "heads"], [["0", "1"]]))]

CALLS = {"toss": Call("Tosses of a coin", "coins", ["coin"])}
VIEW = View(Coin, summary, charts, appendix, CALLS, lambda result: [str(len(result.heads))])
"""


@pytest.fixture
def coin(tmp_path, monkeypatch):
    """As if each package had one more file."""
    for package, code in ((results, RESULT), (views, VIEW)):
        (folder := tmp_path / package.__name__).mkdir()
        (folder / "coin.py").write_text(code)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(folder)])
    own_types.cache_clear()
    all_views.cache_clear()
    yield import_module("biasvar.results.coin").Coin(run=Run(study="toss"), heads=(1, 0, 1))
    for package in (results, views):
        sys.modules.pop(f"{package.__name__}.coin", None)
    own_types.cache_clear()
    all_views.cache_clear()


def test_a_new_type_prints_plots_makes_a_page_and_is_saved(coin, tmp_path):
    assert repr(coin) == "2 heads.\nIt is fair.\n\nBy hand."
    assert "2 heads." in coin._repr_html_()
    assert list(coin.plot(ax=Figure().add_subplot()).lines[0].get_ydata()) == [1, 0, 1]
    page = BeautifulSoup(coin.to_html(), "html.parser")
    assert page.title.text == "Tosses of a coin"
    assert [h.text for h in page("h2")] == ["Each toss", "The first toss", "Repeat this run"]
    assert [code.text for code in page("code")] == [
        "heads",
        "from coins import toss\n\nresult = toss(coin, 3, seed=0)",
    ]
    coin.save(tmp_path / "coin")
    assert bv.load(tmp_path / "coin") == coin
    assert coin.to_dict()["heads"] == [1, 0, 1]


def test_every_type_of_result_has_a_view():
    kinds = {kind for kind in own_types().values() if issubclass(kind, Result)}
    assert set(all_views()) == kinds - {Result}
