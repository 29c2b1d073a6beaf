import sys
import warnings

from biasvar.engines.progress import Progress


def test_a_notebook_without_ipywidgets_is_quiet(monkeypatch, capsys):
    class ZMQInteractiveShell:
        """rich knows a notebook by this name."""

    monkeypatch.setattr("builtins.get_ipython", ZMQInteractiveShell, raising=False)
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    for show in (None, True):
        with warnings.catch_warnings(action="error"), Progress("Fitting", show) as progress:
            progress.expect(2)
            progress.advance(2)
        assert ("2/2" in capsys.readouterr().err) == bool(show)
