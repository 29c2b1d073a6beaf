import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasvar import Estimate
from biasvar.report import words
from biasvar.results.base import Run


def test_shares_keep_their_sign_and_never_round_to_all():
    assert words.percent_of(Estimate(3.1, 2.4, 3.8), 10) == "31% (24 to 38)"
    assert words.percent_of(Estimate(-0.2, -0.3, 0.1), 1) == "-20% (-30 to 10)"
    assert words.percent_of(Estimate(0.996, 0.98, 1.2), 1) == "99.6% (98.0 to 100.0)"
    assert [words.percent(s) for s in (0, 1e-5, 0.996, 1)] == ["0%", "<0.1%", "99.6%", "100%"]


@settings(derandomize=True)
@given(st.floats(1e-30, 1e30), st.sampled_from([-1, 1]))
def test_a_number_is_right_to_three_digits(size, sign):
    written = float(words.number(sign * size).replace(",", ""))
    assert written == pytest.approx(sign * size, rel=0.0051, abs=0)


@settings(derandomize=True)
@given(st.text(st.characters(exclude_categories=())))
def test_any_text_becomes_printable_and_stays_so(text):
    assert words.inert(text).isprintable()
    assert words.inert(words.inert(text), 10**6) == words.inert(text)


def test_a_pipeline_goes_by_its_last_step():
    model = "Pipeline(steps=[('scale', StandardScaler()), ('model', SVC(kernel='linear'))])"
    assert words.model_name(Run(study="", model=model)) == "SVC(kernel='linear') in a pipeline"
