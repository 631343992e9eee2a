"""What every picture shares: a legend that covers nothing, titles, bands and real keywords."""

import inspect
import typing

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from presentation.reading import legend, new_axes

import likelier as lk
from likelier.inference import confidence

RNG = np.random.default_rng(0)
DATA = {
    "x": RNG.random(240),
    "y": RNG.random(240),
    "k": RNG.integers(0, 2, 240),
    "ey": RNG.uniform(0.1, 0.3, 240),
    "g": np.repeat(list("abcdef"), 40),
    "h": np.tile(list("pqrs"), 60),
}


def fitted(model):
    return lambda: lk.fit(model, DATA)


def normal():
    return lk.fit("y ~ Normal", DATA)


WITH_BANDS = {
    "curve": (fitted("y ~ Normal; mean ~ x"), {}),
    "curves": (fitted("k ~ Bernoulli; logit(p) ~ x + g"), {}),
    "pulls": (fitted("y ~ Normal(a + b*x, ey)"), {}),
    "by row": (fitted("y ~ Normal(a, ey)"), {}),
    "levels": (fitted("y ~ Normal; mean ~ g"), {}),
    "facets": (fitted("y ~ Normal; mean ~ g + h + k"), {}),
    "ranked": (fitted("y ~ Normal; mean ~ 1 + (1 | g)"), {}),
    "survival": (fitted("Surv(y, k) ~ Weibull"), {}),
    "residuals": (fitted("y ~ Normal; mean ~ x"), {"kind": "residuals"}),
    "qq": (normal, {"kind": "qq"}),
    "probability": (normal, {"kind": "probability"}),
    "return levels": (normal, {"kind": "return_levels"}),
}
PICTURES = WITH_BANDS | {
    "histogram": (fitted("y ~ Beta"), {}),
    "agreement": (fitted("y ~ Normal; mean ~ x + ey"), {}),
    "profile": (lambda: normal().profile("sd"), {}),
    "region": (lambda: normal().region("mean", "sd", points=15), {}),
    "test": (lambda: normal().test("mean = 0.5"), {}),
    "distribution": (lambda: lk.distribution("Uniform(0, 1)"), {"value": 0.7}),
}


def pixels(figure):
    figure.canvas.draw()
    return np.asarray(figure.canvas.buffer_rgba())[::-1, :, :3]


@pytest.mark.parametrize("layout", [None, "constrained"])
@pytest.mark.parametrize(("make", "options"), PICTURES.values(), ids=PICTURES)
def test_nothing_is_under_the_legend(make, options, layout):
    figure = FigureCanvasAgg(Figure((6, 4.2), layout=layout)).figure
    ax = np.ravel(lk.plot(make(), figure.add_subplot(), **options))[0]
    figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert figure.bbox.count_contains(box.corners()) == 4
    figure.set_layout_engine("none")
    ax.get_legend().set_visible(False)
    ax.grid(False)
    left, bottom, right, top = box.padded(-1).extents.astype(int)
    assert (pixels(figure)[bottom:top, left:right] == 255).all()


@pytest.mark.parametrize(("make", "options"), WITH_BANDS.values(), ids=WITH_BANDS)
def test_a_band_that_is_off_is_not_found_or_mentioned(make, options, monkeypatch):
    fit = make()
    monkeypatch.setattr(confidence, "intervals_at", lambda *_: pytest.fail("It was profiled."))
    ax = np.ravel(lk.plot(fit, new_axes(), band=False, **options))[0]
    assert "95%" not in " ".join([legend(ax), *(text.get_text() for text in ax.texts)])
    assert not any(isinstance(each, PolyCollection) for each in ax.collections)


def test_a_profile_without_its_band_still_gives_the_interval():
    fit = lk.fit("y ~ Normal(m, 1)", {"y": [1, 2, 3, 6]})
    for result in (fit.profile("m"), fit.likelihood.grid({"m": np.linspace(0, 6, 6001)})):
        assert len(result.plot(new_axes()).patches) == 1
        ax = result.plot(new_axes(), band=False)
        assert (len(ax.patches), "Interval 2.02" in legend(ax)) == (0, True)


@pytest.mark.parametrize("name", ["pulls", "facets", "profile", "region", "test", "distribution"])
def test_a_title_replaces_the_usual_one(name):
    make, options = PICTURES[name]
    ax = np.ravel(lk.plot(make(), new_axes(), title="Figure 1\nA week", **options))[0]
    assert ax.get_title("left") == "Figure 1\nA week"


def test_a_title_is_shown_as_typed_and_heads_several_panels(tmp_path):
    title = r"$\no^$ costs <b>5</b>"
    page = lk.plot(normal(), path=tmp_path / "a.svg", kind="profiles", title=title).read_text()
    assert page.count(r"\no^") == 1
    assert "<b>" not in page
    assert "Profile likelihood of sd" in page
    untitled = normal().plot(Figure().subplots(2), "profiles", title="")
    assert [ax.get_title("left").strip() for ax in untitled] == ["", ""]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"title": 3}, "title must be text"),
        ({"band": "no"}, "band must be True or False"),
        ({"pulls": "yes"}, "pulls must be True or False"),
        ({"residuals": "deviance"}, "no kind of residual"),
        ({"kind": "qq", "pulls": True}, "pulls does not apply"),
        ({"kind": "profiles", "against": "x"}, "against does not apply"),
        ({"value": 1.0}, "no option 'value'"),
    ],
)
def test_mistaken_options(options, said):
    with pytest.raises(lk.ModelError, match=said):
        lk.plot(normal(), new_axes(), **options)


@pytest.mark.parametrize(
    "owner", [lk, lk.Fit, lk.Summary, lk.Profile, lk.Region, lk.Grid, lk.Distribution]
)
def test_options_are_real_keywords(owner):
    parameters = dict(inspect.signature(owner.plot).parameters)
    parameters.pop("self", None)
    assert not any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    assert typing.get_type_hints(owner.plot).keys() == {*parameters, "return"}
    assert parameters.keys() <= inspect.signature(lk.plot).parameters.keys()
