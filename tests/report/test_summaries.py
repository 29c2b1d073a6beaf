"""What a summary says, for results whose numbers are set here."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge

from biasvar import Estimate, Remedy, decompose, worlds
from biasvar.report.parts import Whole
from biasvar.report.view import view_of
from biasvar.results.diagnosis import Capacity, Hotspot
from biasvar.stats.forecast import Forecast
from biasvar.stats.losses import LOSSES


def said(result):
    return " ".join(repr(result).split())


def remedy(description, share, kind="regularize", same_family=True):
    share = Estimate.around(share, 0.07)
    gain = Estimate.around(100 * share.value, 20)
    return Remedy(
        kind=kind,
        description=description,
        gain=gain,
        share=share,
        n_train=60,
        same_family=same_family,
    )


@pytest.fixture
def terms(saved):
    return replace(
        saved["diagnosis"].decomposition,
        loss=Estimate(100, 90, 110),
        train_loss=Estimate(5, 4, 6),
        variance=Estimate(60, 50, 70),
        spread=Estimate(60, 50, 70),
        bias_plus_noise=Estimate(40, 30, 50),
        bias=Estimate(10, 0, 50),
        noise=Estimate(30, 0, 35),
        noise_kind="ceiling",
    )


@pytest.fixture
def diagnosis(saved, terms):
    losses = (100.0, 50.0, 40.0), (90.0, 40.0, 35.0), (110.0, 60.0, 55.0)
    return replace(
        saved["diagnosis"],
        decomposition=terms,
        regime="high_variance",
        target_loss=None,
        threshold_regime=None,
        remedies=(remedy("Bag it", 0.31, "bagging"),),
        tried=(remedy("Add splines", 0.0),),
        curve=replace(saved["curve"], law=Forecast((60.0, 600.0, 6000.0), *losses)),
        hotspots=(),
        capacity=None,
    )


def test_a_diagnosis_goes_from_warnings_to_notes(diagnosis):
    spot = Hotspot(term="variance", where="age from 61 to 90", share_of_rows=0.1, share_of_term=0.4)
    text = said(replace(diagnosis, warnings=("A leak.",), notes=("Used 60.",), hotspots=(spot,)))
    expected = [
        "Warning: A leak.",
        "High variance",
        "100 (90 to 110), an RMSE of 10.0",
        "variance 60% 60 (50 to 70)",
        "bias² 10%",
        "unexplained 30%",
        "1. Bag it 31% (24 to 38)",
        "No clear gain: add splines",
        "age from 61 to 90: 10% of rows hold 40% of variance",
        "Used 60.",
    ]
    places = [text.index(phrase) for phrase in expected]
    assert places[0] == 0 and places == sorted(places)


def test_a_crowded_screen_keeps_the_best_of_the_family_and_more_data(diagnosis):
    others = [remedy(f"Switch {i} " + "far " * 30, 0.9, same_family=False) for i in range(9)]
    remedies = (*others, remedy("Prune", 0.2), remedy("Collect", 0.1, "more_data"))
    crowded = replace(diagnosis, remedies=remedies, warnings=("A leak. " * 20,) * 2)
    assert len(repr(crowded).splitlines()) <= 30
    assert re.search(r"1\. Switch 0.*10\. Prune 20%.*11\. Collect \(forecast\) 10%", said(crowded))


def test_a_crowded_screen_keeps_every_remedy(diagnosis):
    others = [remedy(f"Switch {i} " + "far " * 30, 0.5, same_family=False) for i in range(3)]
    remedies = (remedy("Collect", 0.6, "more_data"), *others)
    text = said(replace(diagnosis, remedies=remedies, warnings=("A leak. " * 20,) * 2))
    assert re.search(r"1\. Collect.*2\. Switch 0.*4\. Switch 2", text)
    assert "Stop here" not in text


def test_a_change_that_hurts_is_not_called_unclear(diagnosis):
    text = said(replace(diagnosis, tried=(remedy("Add splines", 0.0), remedy("Prune", -0.3))))
    assert "No clear gain: add splines. Harmful: prune." in text


def test_a_forecast_that_may_be_nothing_is_not_counted_as_clear(diagnosis):
    result = replace(diagnosis, remedies=(*diagnosis.remedies, remedy("More", 0.05, "more_data")))
    caption = view_of(result).charts(result)["remedies"].draw(Figure().add_subplot())
    assert "clear for 1 of the 3 changes, likely for 1 more" in caption


def test_a_steady_model_may_still_gain_from_rows(diagnosis):
    remedies = (remedy("Collect", 0.08, "more_data"),)
    text = said(replace(diagnosis, regime="near_noise_floor", remedies=remedies))
    assert "no change that we tried does better, though more rows may." in text


@pytest.mark.parametrize("options", [{}, {"groups": "groups"}])
def test_a_model_far_worse_than_the_constant(diagnosis, terms, options):
    terms = replace(terms, baseline=Estimate.around(0.0123, 0), train_loss=Estimate(0, 0, 0))
    run = replace(diagnosis.run, options=options)
    text = said(replace(diagnosis, run=run, decomposition=terms, regime="no_signal", remedies=()))
    assert "The best constant gets 0.0123." in text
    assert ("memorizes the groups" in text) == bool(options)


@pytest.mark.parametrize("kind", ["ceiling", "repeats", "known"])
def test_only_a_known_noise_is_a_floor(diagnosis, terms, kind):
    terms = replace(terms, noise_kind=kind)
    text = said(replace(diagnosis, decomposition=terms, regime="near_noise_floor", remedies=()))
    assert "nothing we tried does better" in text
    assert ("floor" in text) == (kind == "known") == ("unexplained" not in text)


def test_unclear_says_what_would_settle_it(diagnosis):
    text = said(replace(diagnosis, regime="unclear"))
    assert (
        "Variance could be 50% to 70% of the loss, and all the bias 0% to 50%. More rows would"
        in text
    )


@pytest.mark.parametrize(
    ("target", "classic", "regime", "phrases"),
    [
        (
            75,
            "high_variance",
            "high_variance",
            [
                "regime 1",
                '"Bag it" (remedy 1) will probably meet it, at about 69',
                "With no change",
            ],
        ),
        (50, "high_variance", "high_bias", ["mostly bias", "About 600 rows (380 to never)"]),
        (4, "high_bias", "high_variance", ["regime 2", "Yet variance", "Nothing that", "won't"]),
        (105, "acceptable", "acceptable", ["is probably met", "reaches above"]),
        (120, "acceptable", "acceptable", ["Acceptable. Your target of 120 is met."]),
    ],
)
def test_a_target_adds_a_second_reading(diagnosis, target, classic, regime, phrases):
    text = said(replace(diagnosis, target_loss=target, threshold_regime=classic, regime=regime))
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_no_model_reaches_a_target_below_a_known_noise(diagnosis, terms):
    terms = replace(terms, noise=Estimate(30, 30, 30), noise_kind="known")
    known = replace(
        diagnosis, decomposition=terms, target_loss=20, threshold_regime="high_variance"
    )
    assert "No model can meet it, because the noise alone is 30." in said(known)


@pytest.mark.parametrize(("bound", "phrase"), [(0.2, "at most 20%"), (1.3, "any amount")])
def test_theory_stands_beside_the_measured_gap(diagnosis, bound, phrase):
    gap = Estimate(0.02, -0.01, 0.05)
    theory = Capacity(degrees_of_freedom=7.5, vc_dimension=9, vc_bound=bound, measured_gap=gap)
    text = said(replace(diagnosis, capacity=theory))
    assert "7.5 numbers (degrees of freedom) to 60 rows" in text
    assert f"{phrase} (the VC bound); measured, it is 2.0% (-1.0 to 5.0)" in text


def test_bias_and_noise_are_never_negative(terms):
    text = said(replace(terms, bias=Estimate(-2, -9, 5), noise=Estimate(42, -3, 50)))
    assert not re.search(r"-\d", text)


def test_a_negative_variance_is_explained_by_the_spread(terms):
    negative = replace(
        terms,
        loss_name="zero_one",
        loss_style=LOSSES["zero_one"].style,
        loss=Estimate(0.4, 0.3, 0.5),
        variance=Estimate(-0.08, -0.1, -0.06),
        spread=Estimate(0.15, 0.1, 0.2),
        bias_plus_noise=Estimate(0.48, 0.44, 0.52),
        bias=None,
        noise=None,
        noise_kind="unknown",
    )
    text = said(negative)
    assert "120% (110 to 130) of the loss" in text
    assert "variance -20% -8.0%" in text
    assert "on 15.0% of the rows (the spread)" in text
    assert "²" not in text


@pytest.mark.parametrize(
    ("kind", "phrase"),
    [("seeds", "seed alone"), ("past", "same past"), ("overlapping_sets", "understated")],
)
def test_an_unusual_variance_is_named(terms, kind, phrase):
    run = replace(terms.run, options={"test": "(X_test, y_test)"})
    text = said(replace(terms, run=run, variance_kind=kind, n_train=0, train_loss=None))
    assert phrase in text and phrase not in said(terms)
    assert "0 training rows" not in text


@pytest.mark.parametrize("own_test_rows", [False, True])
def test_with_time_it_is_said_what_varies(own_test_rows):
    X, y = worlds.linear(2).sample(80, 0)
    test = worlds.linear(2).sample(30, 1) if own_test_rows else None
    result = decompose(Ridge(), X, y, time=range(80), test=test, n_jobs=1)
    assert "between histories with the same dates" in said(result) and "drift" not in said(result)


@settings(derandomize=True)
@given(st.lists(st.floats(1e-6, 1e6), min_size=3, max_size=3))
def test_percentages_add_up(sizes):
    named = dict(zip(("variance", "bias", "noise"), sizes, strict=True))
    terms = {name: Estimate.around(size, 0) for name, size in named.items()}
    shown = Whole(Estimate.around(sum(sizes), 0), terms, LOSSES["squared"].style, "loss").parts()
    percents = [int(part.percent[:-1]) for part in shown]
    assert sum(percents) == 100
    assert percents == pytest.approx([100 * size / sum(sizes) for size in sizes], abs=1)


def test_a_sweep_tells_its_shape(saved):
    table = saved["sweep"].table.assign(
        loss=[1.0, 3.0, 2.0], train_loss=[0.9, 0.5, 0.0], difference_low=[0, 1.5, 0.5]
    )
    table = table.assign(difference=[0.0, 2.0, 1.0])
    sweep = replace(saved["sweep"], table=table, best=1, best_index=0)
    sweep = replace(sweep, overfit_index=1, descends_again=True)
    assert re.search(r"lowest at max_depth = 1.*starts at 3.*double descent", said(sweep))
    assert "starts at None" in said(replace(sweep, overfit_index=2))
    level = replace(sweep, table=table.assign(difference_low=-1), overfit_index=None)
    assert "too close to call against 3 and None. No value clearly overfits" in said(level)


def test_a_bagging_curve_tells_its_correlation_and_floor(saved):
    bags = saved["bagging"]
    bags = replace(bags, correlation=Estimate(0.25, 0.2, 0.3), table=bags.table.assign(floor=0.05))
    assert re.search(r"correlate by 0\.25 \(0\.20 to 0\.30\).*floor of 0\.05", said(bags))


def test_a_comparison_claims_a_margin_only_where_the_pairs_show_one(saved):
    models = saved["comparison"]
    assert "clear margin" in said(replace(models, table=models.table.assign(difference_low=1)))
    assert "too close" in said(replace(models, table=models.table.assign(difference_low=-1)))


def test_a_probe_within_chance_claims_nothing(saved):
    probe = replace(saved["probe"], chance=0.5, auroc=Estimate.around(0.55, 0.1))
    assert "No clear signal" in said(replace(probe, accuracy=Estimate.around(0.55, 0.1)))
    assert "reads the labels" in said(replace(probe, accuracy=Estimate.around(0.85, 0.1)))


def test_dropout_counts_the_unstable_inputs(saved):
    assert said(saved["dropout"]).startswith(f"{saved['dropout'].unstable.sum()} of 20 inputs")
