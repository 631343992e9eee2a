import ast
from pathlib import Path

import pytest

import likelier as lk
from likelier.cli.phrases import PHRASES, for_shell

BINOMIAL = "fit trials.csv 'k ~ Binomial(n=n, p=p)'"
SEVERAL = "The model has several responses. Choose a or b"
REFIT = "Profiling found a higher peak than this fit's. Fit again with"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fti", "Did you mean 'fit'?"),
        ("fit absent.csv 'y ~ Poisson'", "There is no file 'absent.csv'"),
        ("fit trials.csv", "MODEL"),
        ("fit trials.csv k ~ Poisson", "quotes"),
        ("fit trials.csv 'k ~ Poison'", "'Poisson'"),
        ("fit trials.csv 'n ~ Binomial(n=k)'", "rows 1, 2 and 3"),
        (f"{BINOMIAL} --wher site=A", "'--where'"),
        (f"{BINOMIAL} --where site", "COLUMN=VALUE"),
        (f"{BINOMIAL} --where site=Z", "No row has 'Z'"),
        (f"{BINOMIAL} --level 95", "write 0.95"),
        (f"{BINOMIAL} --bound p=0", "NAME=LOW:HIGH"),
        (f"{BINOMIAL} --fix p=0.1 --fix p=0.2", "twice"),
        (f"{BINOMIAL} --start p=nan", "not a number"),
        (f"{BINOMIAL} --derive --robust", "--derive"),
        (f"{BINOMIAL} --complete", "without --by"),
        (f"{BINOMIAL} --by site --robust", "--robust cannot be used with --by"),
        ("fit trials.csv 'n ~ Binomial(n=k)' --by site", "No group could be fitted"),
        ("fit - 'y ~ Poisson' --predict -", "only one table"),
        ("compare trials.csv 'k ~ Poisson'", "two or more"),
        ("compare trials.csv 'k ~ Poisson' 'k ~ Normal' --fix sdd=2", "None of the models has"),
        ("compare trials.csv 'k ~ Poisson' 'k ~ Normal' --fix sd=-2", "For k ~ Normal: "),
        ("grid trials.csv 'k ~ Poisson'", "--axis"),
        ("grid trials.csv 'k ~ Poisson' --axis mean=1:2:0", "STEP"),
        ("power 'y ~ Poisson' --test 'mean = 1'", "--truth"),
    ],
)
def test_bad_input_gets_one_message(run, command, words):
    found = run(command)
    assert (found.status, found.out) == (2, "")
    assert words in found.err


@pytest.mark.parametrize(
    "options",
    [
        "--derive 'q + 1'",
        "--test 'p > 0.5'",
        "--cluster town",
        "--simulations 3",
        "--plot out.jpg",
        "--plot absent/out.png",
        "--plot out.png --picture region",
        "--plot out.png --against site",
        "--report out.txt",
        "--predict absent.csv",
        "--predict line.csv",
    ],
)
def test_mistakes_are_found_before_fitting(run, monkeypatch, options):
    for name in ("likelier.fit", "likelier.cli.fit_command.fit_model"):
        monkeypatch.setattr(name, lambda *_, **__: pytest.fail("The model was fitted."))
    assert run(f"{BINOMIAL} {options}").status == 2


def test_no_maximum_leaves_the_old_report(run):
    Path("same.csv").write_text("y\n2\n2\n2\n")
    Path("old.html").write_text("old")
    found = run("fit same.csv 'y ~ Normal' --report old.html")
    assert (found.status, found.out, Path("old.html").read_text()) == (3, "", "old")


def test_a_failed_report_leaves_the_old_plot(run, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    Path("old.png").write_text("old")
    monkeypatch.setattr("likelier.api.publishing.page_content", interrupt)
    assert run(f"{BINOMIAL} --plot old.png --report new.html") == (130, "", "Interrupted.\n")
    assert Path("old.png").read_text() == "old"


@pytest.mark.parametrize(("data", "output"), [("a", "a"), ("a", "link"), ("link", "a")])
def test_the_input_is_never_overwritten(run, data, output):
    Path("a.html").write_text("y\n1\n")
    Path("link.html").symlink_to("a.html")
    found = run(f"fit {data}.html 'y ~ Poisson' --report {output}.html")
    assert "holds the data" in found.err
    assert Path("a.html").read_text() == "y\n1\n"


def test_errors_spell_out_escape_codes(run):
    err = run("fit trials.csv 'k ~ \x1b[2J'").err
    assert "\\x1b" in err
    assert "\x1b" not in err


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ("It is so. Use method='bootstrap'.", "It is so. Use --method bootstrap."),
        (f"{SEVERAL} with `response`.", f"{SEVERAL} with --response."),
        (f"{REFIT} start={{'a': -1.5, 'b': 2.0}}.", f"{REFIT} --start 'a=-1.5' --start 'b=2.0'."),
    ],
)
def test_advice_names_options(python, shell):
    assert for_shell(python) == shell


def test_swapped_arguments_are_told_the_order_of_the_command_line(run):
    assert "The data come first" in run("fit 'y ~ Normal' line.csv").err


def test_the_reworded_phrases_are_the_library_s_own():
    paths = (p for p in Path(lk.__file__).parent.rglob("*.py") if p.name != "phrases.py")
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_bytes())))
    strings = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    assert [words for words in (*PHRASES, REFIT) if words not in strings] == []


@pytest.mark.parametrize("label", ["where='a'", "method='wald'", "start={'a': 1}", "with `of`"])
def test_users_text_stays_as_typed(run, label):
    assert label in run(f'{BINOMIAL} --where "site={label}"').err
    Path("odd.csv").write_text(f"y,g\n0,{label}\n1,b\n0,b\n")
    assert f"p[{label}] = 0" in run("fit odd.csv 'y ~ Bernoulli(p=p[g])'").out.partition("Note:")[2]
