import csv
import io
import math
import re

import pytest
from scipy import stats

import likelier as lk
from likelier.families import catalogue


def test_compare(run):
    models = "'k ~ Binomial(n=n, p=p)' 'k ~ Binomial(n=n, p=p[site])' --where site=A --where site=B"
    small, large = run(f"compare trials.csv {models} --format json").json["rows"]
    pooled, apart = (stats.binom.logpmf([3, 4], 10, p).sum() for p in (0.35, [0.3, 0.4]))
    assert small["aic"] == pytest.approx(2 - 2 * pooled)
    assert large["pvalue"] == pytest.approx(stats.chi2.sf(2 * (apart - pooled), 1))
    assert "Model 1 has the lowest AIC." in run(f"compare trials.csv {models}").out


def test_grid(run):
    command = "grid trials.csv 'k ~ Binomial(n=n, p=p)' --axis p=0:1:0.025"
    assert run(f"{command} --format json").json["estimates"] == {"p": 0.175}
    rows = list(csv.DictReader(io.StringIO(run(f"{command} --format csv").out)))
    assert [float(row["p"]) for row in rows] == [k / 40 for k in range(41)]
    assert rows[0]["loglik"] == rows[-1]["loglik"] == "-inf"
    expected = stats.binom.logpmf([3, 4, 0], [10, 10, 20], 0.5).sum()
    assert float(rows[20]["loglik"]) == pytest.approx(expected)


def test_a_huge_grid_is_refused_before_the_data_are_read(run):
    found = run("grid absent.csv 'y ~ Normal' --axis mean=1:1e6:1 --axis sd=1:1e6:1")
    assert found.status == 2
    assert "1,000,000,000,000 points" in found.err


def test_power_and_sample_size(run):
    study = "power 'y ~ Normal(mean=m, sd=1)' --truth m=0.5 --test 'm = 0' --format json"
    z, shift = stats.norm.isf(0.025), 0.5 * math.sqrt(20)
    expected = stats.norm.sf(z - shift) + stats.norm.cdf(-z - shift)
    assert run(f"{study} --n 20").json["power"] == pytest.approx(expected, rel=1e-5)
    one_sided = (stats.norm.isf(0.05) + stats.norm.ppf(0.9)) ** 2 / 0.25
    assert run(f"{study} --power 0.9 --alternative greater").json["n"] == math.ceil(one_sided)


@pytest.mark.parametrize("entry", [e for e in catalogue() if e.scipy], ids=lambda e: e.name)
def test_the_scipy_call_of_each_family_runs_and_is_that_family(entry):
    values = dict.fromkeys(re.findall(r"\w+", entry.arguments.split(" | ")[0]), 1.7)
    values |= {"n": 6, "p": 0.3, "weight": 0.3, "loc": 0.2, "low": 0.1, "shape": 0.6, "b": 2.5}
    parts = {"d": "Normal(0, 1)", "d1": "Normal(0, 1)", "d2": "Normal(2, 1)"}
    names = [name for name in entry.arguments.split(" | ")[0].split(", ") if name != "..."]
    given = ", ".join(parts.get(name) or f"{name}={values[name]}" for name in names)
    ours = lk.distribution(f"{entry.name}({given})")
    inner = {"d": stats.norm if entry.name == "Shifted" else stats.Normal()}
    inner |= {"d1": stats.Normal(), "d2": stats.Normal(mu=2)}
    theirs = eval(entry.scipy, vars(stats) | {"exp": math.exp} | values | inner)
    y = ours.quantile([0.2, 0.9])
    assert ours.pdf(y) == pytest.approx((theirs.pmf if ours.discrete else theirs.pdf)(y))


def test_families(run):
    families = {f["name"]: f for f in run("families --format json").json["families"]}
    assert "dnbinom" in families["NegativeBinomial"]["r"]
    out = run("families").out
    assert all(f"{name}(" in out for name in families)


def test_version_and_help(run):
    assert run("--version") == (0, f"likelier {lk.__version__}\n", "")
    assert "families" in run("--help").out
    assert run("").status == 2


@pytest.mark.parametrize(
    ("models", "options", "counts"),
    [
        ("'k ~ Poisson' 'k ~ NegativeBinomial'", "--fix size=2", [1, 1]),
        ("'k ~ Poisson' 'k ~ NegativeBinomial'", "--bound size=1:9 --start size=2", [1, 2]),
        ("'k ~ Poisson' 'k ~ Poisson; log(mean) ~ n'", "--fix mean.n=0", [1, 1]),
        ("'k ~ Poisson' 'k ~ Poisson; log(mean) ~ n'", "--fix mean=2", [0, 2]),
        ("'k ~ Poisson' 'k ~ Poisson(m[site])'", "--fix 'm[A]=2'", [1, 2]),
    ],
)
def test_compare_gives_each_model_its_own_options(run, models, options, counts):
    rows = run(f"compare trials.csv {models} {options} --format json").json["rows"]
    assert [row["nparams"] for row in rows] == counts


TRIAL = "power 'Surv(t, e) ~ Exponential' --truth rate=0.1 --test 'rate = 0.15' --n 60"


@pytest.mark.parametrize("follow_up", ["10", "end --column end=10"])
def test_power_with_follow_up(run, follow_up):
    found = run(f"{TRIAL} --follow-up {follow_up} --format json").json
    assert found["events"] == pytest.approx(60 * (1 - math.exp(-1)))
    for row in found, *found["curve"]:
        noncentrality = 2 * row["n"] * (1 - math.exp(-1)) * (0.5 - math.log(1.5))
        assert row["power"] == pytest.approx(
            stats.ncx2.sf(stats.chi2.isf(0.05, 1), 1, noncentrality)
        )


def test_power_pictures(run, tmp_path):
    for option, label in (
        ("", "Copies (1 observation"),
        ("--axis rate=0.05:0.2:0.05", "True value of rate"),
    ):
        assert run(f"{TRIAL} --follow-up 10 --plot a.svg {option}").status == 0
        assert label in (tmp_path / "a.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Give --follow-up"),
        ("--follow-up 10 --axis rate=1,2", "without --plot"),
        ("--follow-up 10 --axis rate=0:1:1e-12 --plot a.png", "at most 1,000"),
    ],
)
def test_power_names_its_own_options(run, options, message):
    found = run(f"{TRIAL} {options}")
    assert found.status == 2 and message in found.err


LAWS = "compare line.csv 'x ~ Exponential' 'x ~ Normal' --name e --name n"


@pytest.mark.parametrize(("criterion", "order"), [("aic", "ne"), ("aicc", "en")])
def test_compare_follows_the_criterion(run, criterion, order):
    y, command = [1, 2, 3, 4, 5], f"{LAWS} --criterion {criterion} --sort"
    gain = stats.norm.logpdf(y, *stats.norm.fit(y)).sum() - stats.expon.logpdf(y, scale=3).sum()
    penalty = {"aic": 1, "aicc": 1 + (12 / 2 - 4 / 3) / 2}[criterion]
    weight = 1 / (1 + math.exp(-abs(gain - penalty)))
    found = run(f"{command} --format json").json
    rows = list(csv.DictReader(io.StringIO(run(f"{command} --format csv").out)))
    assert found["criterion"] == criterion and "picture" not in found
    assert [row["model"] for row in rows] == found["names"] == list(order)
    assert [float(rows[0]["weight"]), found["rows"][0]["weight"]] == pytest.approx([weight] * 2)


def test_compare_draws_the_candidates(run, tmp_path):
    assert run(f"{LAWS} --plot a.svg --picture data").status == 0
    assert "Fitted distributions" in (tmp_path / "a.svg").read_text("utf-8")
    assert "without --plot" in run(f"{LAWS} --picture data").err
