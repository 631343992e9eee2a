import csv
import io
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats

BINOMIAL = "fit trials.csv 'k ~ Binomial(n=n, p=p)'"
LINE = "fit line.csv 'y ~ Normal(mean=a + b*x)'"
X, Y = np.arange(1, 6), np.array([9.1, 6.8, 5.3, 2.6, 1.2])
SLOPE, INTERCEPT = np.polyfit(X, Y, 1)


def fall(p):
    """Of the log-likelihood of 7 successes in 40."""
    return stats.binom.logpmf(7, 40, 7 / 40) - stats.binom.logpmf(7, 40, p)


def test_json_holds_the_closed_form_answers(run):
    found = run(f"{BINOMIAL} --test 'p = 0.3' --level 0.9 --format json").json
    (p,), (test,) = found["parameters"], found["tests"]
    upper = optimize.brentq(lambda p: 2 * fall(p) - stats.chi2.ppf(0.9, 1), 0.175, 0.9)
    assert (p["estimate"], p["upper"]) == pytest.approx((7 / 40, upper))
    assert found["loglik"] == pytest.approx(
        stats.binom.logpmf([3, 4, 0], [10, 10, 20], 0.175).sum()
    )
    assert test["pvalue"] == pytest.approx(stats.chi2.sf(2 * fall(0.3), 1))
    assert test["likelihood_ratio"] == pytest.approx(math.exp(fall(0.3)))
    assert (found["data"]["rows_used"], found["data"]["rows_left_out"]) == (3, 1)


def test_table_has_the_digits_of_the_boar_example(run):
    # The estimate, its interval and the test depend only on the totals.
    Path("boar.csv").write_text("Deaths,Cases\n1767,7560\n")
    out = run("fit boar.csv 'Deaths ~ Binomial(n=Cases, p=p)' --test 'p = 0.2'").out
    assert {"0.233730", "0.224282", "0.243359", "51.679", "6.53e-13"} <= set(out.split())
    assert "The data reject p = 0.2 at the 5% level." in out


def test_csv_has_a_line_for_each_quantity_and_test(run):
    out = run(f"{LINE} --derive -a/b --test 'b = -2' --format csv").out
    a, b, _, root, test = csv.DictReader(io.StringIO(out))
    assert [float(row["estimate"]) for row in (a, b, root)] == pytest.approx(
        [INTERCEPT, SLOPE, -INTERCEPT / SLOPE]
    )
    assert (root["parameter"], test["hypothesis"], test["df"]) == ("'-a/b", "b = -2", "1")


def test_values_may_start_with_a_minus(run):
    found = run(f"{LINE} --bound b=-1.5:0 --start a=-1 --derive -b --format json").json
    assert found["status"] == "boundary"
    assert found["estimates"]["a"] == pytest.approx(Y.mean() + 1.5 * X.mean())
    assert found["derived"][0]["estimate"] == 1.5


def test_values_of_one_column_are_alternatives(run):
    found = run(f"{BINOMIAL} --where site=A --where SITE=C --format json").json
    assert found["estimates"]["p"] == pytest.approx(3 / 30)


def test_standard_input(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n1\n2\n6\n"))
    assert run("fit - 'y ~ Poisson' --format json").json["estimates"]["mean"] == pytest.approx(3)


def test_sheet(run):
    import openpyxl

    book = openpyxl.Workbook()
    for sheet, value in ((book.active, 1), (book.create_sheet("later"), 8)):
        sheet.append(["y"])
        sheet.append([value])
    book.save("book.xlsx")
    assert "--sheet" in run("fit book.xlsx 'y ~ Poisson'").err
    found = run("fit book.xlsx 'y ~ Poisson' --sheet later --format json").json
    assert found["estimates"]["mean"] == pytest.approx(8)


def test_infinities_and_gaps_are_strict_json(run):
    Path("split.csv").write_text("x,y\n0,0\n0,1\n1,1\n1,1\n")
    slope = run("fit split.csv 'y ~ Bernoulli; logit(p) ~ x' --format json").json["parameters"][1]
    assert (slope["estimate"], slope["se"], slope["upper"]) == ("inf", None, "inf")


def test_one_sided_score_test(run):
    options = "--test 'p = 0.3' --test-method score --alternative less --alpha 0.01 --format json"
    (test,) = run(f"{BINOMIAL} {options}").json["tests"]
    assert test["pvalue"] == pytest.approx(stats.norm.cdf(-0.125 / math.sqrt(0.21 / 40)))
    assert test["reject"] is False


def test_robust_errors(run):
    robust = run("fit line.csv 'y ~ Normal' --robust --format json").json["robust"]
    assert robust["parameters"][0]["se"] == pytest.approx(Y.std() / math.sqrt(5))


def test_predictions(run):
    Path("new.csv").write_text("x\n10\n")
    (row,) = csv.DictReader(io.StringIO(run(f"{LINE} --predict new.csv --format csv").out))
    assert float(row["estimate"]) == pytest.approx(INTERCEPT + 10 * SLOPE)
    assert (
        "The 0.9 quantile of y for each row."
        in run(f"{LINE} --predict new.csv --quantile 0.9 --interval none").out
    )


def test_groups(run):
    rows = run(f"{BINOMIAL} --by site --format json").json["rows"]
    assert [row["estimate"] for row in rows] == pytest.approx([0.3, 0.4, 0])
    out = run(f"{BINOMIAL} --by site --test 'p = 0.5' --plot g.png --report g.html").out
    assert "3 by site: 2 ok, 1 boundary" in out
    assert f"{-40 * math.log(0.5):.3f}" in out
    assert "data:image/svg+xml" in Path("g.html").read_text()


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ("out.png", b"\x89PNG"),
        ("out.PDF --picture qq", b"%PDF"),
        ("out.svg --picture region --of a --of b", b"<?xml"),
        ("out.svg --of -a/b --scale deviance", b"<?xml"),
        ("out.svg --picture test --test 'b = -2'", b"<?xml"),
    ],
)
def test_plot_files(run, options, start):
    assert run(f"{LINE} --plot {options}").status == 0
    assert Path(options.split()[0]).read_bytes().startswith(start)


def test_a_further_table_shares_the_likelihood(run):
    Path("more.csv").write_text("hits,tries\n5,10\n")
    model = "'k ~ Binomial(n=n, p=p); hits ~ Binomial(n=tries, p=p)'"
    found = run(f"fit trials.csv {model} --data more.csv --format json").json
    assert found["parameters"][0]["estimate"] == pytest.approx(12 / 50)
    assert [table["table"] for table in found["data"]["tables"]] == ["trials.csv", "more.csv"]
    clash = run(f"fit trials.csv {model} --data more.csv --data ./line.csv")
    assert (clash.status, "no response in line.csv" in clash.err) == (2, True)
