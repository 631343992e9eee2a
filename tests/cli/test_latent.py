"""Latent variables from the shell, against the closed forms of a balanced one-way layout."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

Y = np.array([[1.0, 2.0, 3.3], [4.1, 6.0, 5.2], [9.0, 7.4, 8.1], [3.0, 4.4, 2.9]])
K = np.array([[0, 1, 0], [4, 6, 3], [9, 12, 8], [1, 2, 0]])
WITHIN, BETWEEN = Y.var(axis=1, ddof=1).mean(), 3 * Y.mean(axis=1).var(ddof=1)
EFFECTS = (1 - WITHIN / BETWEEN) * (Y.mean(axis=1) - Y.mean())
NORMAL, COUNTS = "'y ~ Normal; mean ~ 1 + (1 | g)'", "'k ~ Poisson; log(mean) ~ 1 + (1 | g)'"
FIT = f"fit herds.csv {NORMAL} --reml"


@pytest.fixture(autouse=True)
def _files(run):
    rows = [f"{'abcd'[g]},{x},{Y[g, x]},{K[g, x]},all" for g, x in np.ndindex(Y.shape)]
    Path("herds.csv").write_text("\n".join(["g,x,y,k,farm", *rows]))
    Path("known.csv").write_text("g\nc\n")
    Path("new.csv").write_text("g\ne\n")


def test_reml_gives_the_analysis_of_variance(run):
    found = run(f"{FIT} --format json").json
    assert found["estimates"]["mean.sd[g]"] ** 2 == pytest.approx((BETWEEN - WITHIN) / 3)
    assert (found["reml"], found["integration"], found["effects"]) == (True, "exact", None)


def test_effects_in_each_format(run):
    rows = run(f"{FIT} --effects --level 0.8 --format json").json["effects"]
    assert [row["level"] for row in rows] == [*"abcd"]
    assert [row["mean"] for row in rows] == pytest.approx(EFFECTS)
    reach = stats.norm.ppf(0.9) * np.sqrt((1 - WITHIN / BETWEEN) * WITHIN / 3)
    assert [row["upper"] for row in rows] == pytest.approx(EFFECTS + reach)
    lines = csv.DictReader(io.StringIO(run(f"{FIT} --effects --format csv").out))
    assert [float(line["mean"]) for line in lines] == pytest.approx(EFFECTS)
    assert f"{EFFECTS[2]:.4f}" in run(f"{FIT} --effects").out.partition("Effects")[2]


def test_effects_of_predictions(run):
    def predicted(command):
        return run(f"{command} --predict known.csv --format json").json

    assert predicted(FIT)["predictions"][0]["estimate"] == pytest.approx(Y.mean() + EFFECTS[2])
    for effects, share in (("typical", 0), ("average", 0.5)):
        found = predicted(f"fit herds.csv {COUNTS} --method wald --predict-effects {effects}")
        centre, spread = found["estimates"].values()
        assert found["predictions"][0]["estimate"] == pytest.approx(
            np.exp(centre + share * spread**2)
        )


def test_laplace_on_request(run):
    command = f"fit herds.csv {COUNTS} --integration laplace"
    assert run(f"{command} --format json").json["integration"] == "laplace"
    words = " ".join(run(command).out.split())
    assert "leave out --integration." in words
    assert "use --method bootstrap." in words


def test_groups_by_reml(run):
    rows = run(f"{FIT} --by farm --format json").json["rows"]
    assert rows[1]["estimate"] ** 2 == pytest.approx((BETWEEN - WITHIN) / 3)
    assert "restricted maximum likelihood" in run(f"{FIT} --by farm").out


def test_comparison_by_reml(run):
    command = f"compare herds.csv 'y ~ Normal; mean ~ 1' {NORMAL} --reml"
    statistic = 11 * np.log(Y.var(ddof=1)) - 8 * np.log(WITHIN) - 3 * np.log(BETWEEN)
    assert run(f"{command} --format json").json["rows"][1]["statistic"] == pytest.approx(statistic)
    assert "restricted maximum likelihood" in run(f"{command} --report c.html").out
    assert "by maximum likelihood" not in Path("c.html").read_text()


def test_grid_by_reml(run):
    out = run("grid herds.csv 'y ~ Normal' --reml --axis sd=2,3 --format csv").out
    low, high = (float(line["loglik"]) for line in csv.DictReader(io.StringIO(out)))
    assert high - low == pytest.approx(-11 * np.log(1.5) + 5.5 * Y.var(ddof=1) * (1 / 4 - 1 / 9))


def test_picture_of_effects(run):
    assert run(f"{FIT} --plot effects.svg --picture effects --of g").status == 0
    assert "mean.Intercept" in Path("effects.svg").read_text()


def test_power_of_a_clustered_design(run):
    command = (
        "power 'y ~ Normal; mean ~ x + (1 | g)' --column g=a,a,b,b --column x=0,0,1,1 "
        "--truth mean.Intercept=0 --truth mean.x=1 --fix 'mean.sd[g]=1' --fix sd=1 "
        "--test 'mean.x = 0' --format json"
    )
    # Each copy has two clusters, whose means have a variance of 1.5.
    powers = stats.ncx2.sf(stats.chi2.ppf(0.95, 1), 1, np.arange(1, 100) / 3)
    assert run(f"{command} --n 10").json["power"] == pytest.approx(powers[9], abs=1e-4)
    assert run(command).json["n"] == 1 + np.argmax(powers >= 0.8)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fit herds.csv 'y ~ Normal' --effects", "no latent variables"),
        ("fit herds.csv 'y ~ Normal' --plot p.png --picture effects", "no latent variables"),
        (
            "fit herds.csv 'y ~ Normal' --predict new.csv --predict-effects typical",
            "--predict-effects is",
        ),
        (f"{FIT} --predict-effects typical", "has no effect without --predict"),
        (f"{FIT} --predict new.csv", "use --predict-effects average or typical."),
        (f"{FIT} --predict known.csv --method bootstrap", "Use --predict-effects average"),
        (f"{FIT} --effects --by farm", "--effects cannot be used with --by"),
        (f"{FIT} --effects --predict known.csv --format csv", "CSV holds one table"),
        (f"{FIT} --integration simpson", "--integration"),
        (f"{FIT} --robust", "Fit without --reml"),
        (f"fit herds.csv {COUNTS} --reml", "Leave out --reml"),
        (f"compare herds.csv {NORMAL} 'y ~ Normal; mean ~ x' --reml", "without --reml"),
    ],
)
def test_mistakes(run, command, words):
    found = run(command)
    assert (found.status, found.out) == (2, "")
    assert words in " ".join(found.err.split())
