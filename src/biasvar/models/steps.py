"""The steps along every knob of a model, inside its pipelines, wrappers and searches too.

A diagnosis joins the best step to the next best, or takes it further, for up to three rounds. The
special cases:

- a penalty is off or nearly so: `alpha=0`, `C=np.inf`, `penalty=None` -> the steps turn it on.
- a word stands for a number: `gamma="scale"`, `k="all"` -> they start from that number on the
  user's table.
- the value is a fraction: `PCA(0.95)`, `min_samples_leaf=0.05` -> they are fractions.
- the table sets a limit, as on components and neighbours -> they stay within it.
- one limit on a tree makes another idle, as `max_depth=2` does `num_leaves` -> they move the one
  that acts.
- the model chooses a strength itself, as `RidgeCV` does -> they give it strengths past either end.
- a search sets the parameter from a list -> they widen the list.

A step can still change nothing, as more rounds do after an early stop. It is then listed as tried.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, zip_longest
from math import inf, isfinite
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from biasvar.data.libraries.scikit_learn import grid_field, grids_of, is_frozen, is_search, members
from biasvar.models.code import Written
from biasvar.models.flexibility import knobs
from biasvar.models.knobs import Site, Step, is_number
from biasvar.models.parameters import full_name, main_name, with_parameters

INNER_SHARE = 0.5  # of a wrapper's rows: what a fit in its own cross-validation may be left with


def steps(site: Site, copy: str, prefix: str = "") -> Iterator[Step]:
    """With full names. `copy` is Python for a copy of the whole model, and `prefix` leads here."""
    if is_frozen(site.model):
        return
    if is_search(site.model):
        yield from _search_steps(site, copy, prefix)
        return
    if hasattr(site.model, "flexibility"):
        own, inner = list(site.model.flexibility()), {}
    else:
        own, inner = list(_along_knobs(site)), sites_in(site)
    each = [[(kind, {prefix + n: v for n, v in settings.items()}) for kind, settings in own]]
    each += [list(steps(member, copy, f"{prefix}{name}__")) for name, member in inner.items()]
    # In turns, so that every member has one among the first few.
    yield from filter(None, chain.from_iterable(zip_longest(*each)))


def _along_knobs(site: Site) -> Iterator[Step]:
    """A subclass may have fixed some of its base's parameters."""
    every = (step for knob in knobs(site.model) for step in knob(site))
    return (step for step in every if all(full_name(site.model, name) for name in step[1]))


def sites_in(site: Site) -> dict[str, Site]:
    """The estimators directly inside one, by name. A pipeline's last step comes first."""
    model = site.model
    if isinstance(model, Pipeline):
        sites, before = {}, site.before
        for i, (name, step) in enumerate(model.steps, 1):
            if hasattr(step, "get_params"):
                predicts = site.predicts and i == len(model)
                sites[name] = site.inside(step, before=before, predicts=predicts)
            before += (step,) * hasattr(step, "transform")
        return dict(reversed(sites.items()))
    inner = members(model)
    if isinstance(model, ColumnTransformer):
        return {
            name: site.inside(step, before=(*site.before, _only(columns)))
            for name, step, columns in model.transformers
            if name in inner
        }
    if not site.predicts and not (is_search(model) or hasattr(model, "transformer_list")):
        return {}  # a selector's model only ranks the columns, and mostly alike
    share = site.share * (INNER_SHARE if hasattr(model, "cv") else 1)
    sites = {name: site.inside(member, share=share) for name, member in inner.items()}
    if "final_estimator" in sites:  # its inputs are the other members' predictions
        sites["final_estimator"] = Site(inner["final_estimator"])
    return {name: one for name, one in sites.items() if hasattr(one.model, "get_params")}


def _only(columns: Any) -> ColumnTransformer:
    return ColumnTransformer([("kept", "passthrough", columns)])


def _search_steps(site: Site, copy: str, prefix: str) -> Iterator[Step]:
    """A parameter that the search sets is changed by widening its grid."""
    search, inner = site.model, sites_in(site)["estimator"]
    field, grids = prefix + str(grid_field(search)), grids_of(search)
    searched = {main_name(inner.model, name) for grid in grids for name in grid}
    for kind, settings in steps(inner, copy, own := f"{prefix}estimator__"):
        paths = (main_name(inner.model, name.removeprefix(own)) + "__" for name in settings)
        if not any(path.startswith(f"{name}__") for path in paths for name in searched):
            yield kind, settings
    if field.endswith("search_spaces"):  # where a pair of numbers is a range
        return
    given = f"{copy}.get_params()[{field!r}]"
    for i, grid in enumerate(grids):
        for name, values in grid.items():
            for kind, wider in _widened(inner, name, values).items():
                words, changed = repr({name: wider}), grid | {name: wider}
                if isinstance(getattr(search, str(grid_field(search))), dict):
                    new = Written(changed, f"{given} | {words}", words=words)
                else:
                    code = f"[*{given}[:{i}], {given}[{i}] | {words}, *{given}[{i + 1}:]]"
                    new = Written([*grids[:i], changed, *grids[i + 1 :]], code, words=words)
                yield kind, {field: new}


def _widened(inner: Site, name: str, values: Any) -> dict[str, list[Any]]:
    """For each kind of remedy, the values with those of that kind that lie past their ends."""
    values = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(values, (list, tuple, range)):
        return {}
    values = [value.item() if hasattr(value, "item") else value for value in values]
    numbers = [value for value in values if is_number(value)]
    words = [value for value in values if value is None or isinstance(value, str)]
    if not numbers or len(numbers) + len(words) < len(values) or not all(map(isfinite, numbers)):
        return {}
    if (read := full_name(inner.model, name)) is None:  # one of a step that the grid puts in
        return {}
    highest = inf if None in words else max(numbers)  # None stands for no limit
    more: dict[str, set[Any]] = {}
    for end in {min(numbers), max(numbers)}:
        for kind, settings in steps(inner.inside(with_parameters(inner.model, {read: end})), ""):
            new: Any = settings.get(read)
            if is_number(new) and not min(numbers) <= new <= highest:
                more.setdefault(kind, set()).add(new)
    return {kind: [*sorted({*numbers, *new}), *words] for kind, new in more.items()}
