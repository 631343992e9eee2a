"""Pictures and reports of any result: their options, tables and fonts."""

import warnings

import numpy as np
import pytest
from matplotlib.figure import Figure

import likelier as lk
from likelier.api.publishing import as_result
from likelier.render.plots import fonts

DATA = {"y": [2.1, 3.4, 1.9, 5.2, 4.4, 3.0], "g": list("aaabbb")}


@pytest.fixture(scope="module")
def fit():
    return lk.fit("y ~ Normal", DATA)


DRAWABLE = {
    "fit": (lambda fit: fit, "against, response.*band, level, method and title"),
    "summary": (lambda fit: fit.summary(), "kind, of.*band and title"),
    "profile": (lambda fit: fit.profile("mean"), "scale, wald, band and title"),
    "test": (lambda fit: fit.test("mean = 3"), "ax"),
    "region": (lambda fit: fit.region("mean", "sd", points=9), "ax"),
    "grid": (
        lambda fit: fit.likelihood.grid({"mean": [3, 3.25, 4]}),
        "scale, of, level, band and title",
    ),
    "distribution": (lambda _: lk.distribution("Normal(0, 1)"), "value.*tail and title"),
}


@pytest.mark.parametrize(("make", "options"), DRAWABLE.values(), ids=DRAWABLE)
def test_every_picture_names_its_options(fit, tmp_path, make, options):
    result, ax = make(fit), Figure().add_subplot()
    with pytest.raises(lk.ModelError, match=f"no option 'path'.*{options}.*likelier.plot"):
        result.plot(path="x.png")
    with pytest.raises(lk.ModelError, match=f"no option 'colour'.*{options}"):
        lk.plot(result, colour="red")
    assert result.plot(ax=ax) is ax
    assert b"<svg" in lk.plot(result, path=tmp_path / "a.svg").read_bytes()


def test_options_reach_the_picture(fit):
    ax = lk.plot(lk.distribution("Normal(0, 1)"), Figure().add_subplot(), value=1.5, tail="lower")
    assert "0.933" in ax.get_legend().get_texts()[0].get_text()
    ax = fit.summary(tests="mean = 3").plot(Figure().add_subplot(), "test")
    assert "mean = 3" in ax.get_title("left")


def test_a_report_names_its_options(fit, tmp_path):
    with pytest.raises(lk.ModelError, match=r"no option 'test'.*derive, .*tests"):
        fit.report(tmp_path / "a.html", test="mean = 3")


@pytest.mark.parametrize("kind", ["groups", "comparison"])
def test_any_column_may_have_been_dropped(fit, kind):
    table = lk.fit_groups("y ~ Normal", DATA, "g", test="mean = 3")
    if kind == "comparison":
        table = lk.compare(fit, lk.fit("y ~ Normal; mean ~ g", DATA))
    for column in table:
        if column in ("delta_aicc", "delta_bic"):
            assert str(as_result(table.drop(columns=column))) == str(as_result(table))
            continue
        with pytest.raises(lk.ModelError, match=f"no longer has {column}"):
            as_result(table.drop(columns=column))


def by_level(count):
    data = {"y": np.arange(2 * count) + 1, "k": np.arange(2 * count) // 2, "g": [0, 1] * count}
    return lk.fit_groups("y ~ Poisson(m[k])", data, "g", method="wald")


def test_groups_draw_every_parameter_or_refuse(tmp_path):
    assert len(lk.plot(by_level(15), Figure().subplots(15))) == 15
    many = by_level(37)
    with pytest.raises(lk.ModelError, match="37 parameters are too many"):
        lk.plot(many)
    assert "37 parameters are too many" in lk.report(many, tmp_path / "a.html").read_text("utf-8")


@pytest.mark.parametrize("derive", [(), ["mean"]])
@pytest.mark.parametrize(
    "keys", [["9007199254740993", "9007199254740992", "1.5"], [0.3, 0.1 + 0.2, 1]]
)
def test_groups_that_look_alike_are_counted_apart(keys, derive):
    groups = lk.fit_groups("y ~ Poisson", {"y": [2, 2, 2], "g": keys}, "g", derive=derive)
    shown = str(as_result(groups))
    assert "3 by g: 3 ok" in shown
    assert "3 observations" in shown
    assert ("0.30000000000000004" in shown) == (0.3 in keys)


def labelled(label):
    return lk.fit("y ~ Normal; mean ~ g", {**DATA, "g": [label] * 3 + ["b"] * 3})


def test_labels_that_no_font_has(tmp_path, monkeypatch):
    monkeypatch.setattr(fonts, "_family_with", lambda _: None)
    fit = labelled("東京")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit.report(tmp_path / "a.html")
        assert ">東京</text>" in lk.plot(fit, path=tmp_path / "a.svg").read_text("utf-8")
        assert not caught
        for count, name in enumerate(["a.png", "a.pdf"], 1):
            lk.plot(fit, path=tmp_path / name)
            assert len(caught) == count
    assert "東京" in str(caught[0].message)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["a.png", "a.pdf"])
def test_another_font_fills_in(tmp_path, name):
    # Matplotlib's own STIX font has this letter, and its default font does not.
    lk.plot(labelled("の"), path=tmp_path / name)
