"""The commands and their options."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any, NoReturn, get_args

from likelier import choices
from likelier.api.criteria import COMPARISON_PICTURES, CRITERIA
from likelier.cli import arguments, examples
from likelier.errors import ModelError, listing, near_names, suggest
from likelier.render.plots.scales import SCALES
from likelier.version import __version__


class _Group:
    """Some of a parser's options. It records them, since argparse has no public list."""

    def __init__(self, container: Any, actions: dict[str, argparse.Action]) -> None:
        self._container, self._known = container, actions

    def add_argument(self, *names: str, **options: Any) -> None:
        action = self._container.add_argument(*names, **options)
        self._known.update(dict.fromkeys(action.option_strings, action))

    def exclusive(self) -> "_Group":
        return _Group(self._container.add_mutually_exclusive_group(), self._known)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, add_help=False, formatter_class=formatter, **options)
        self._known: dict[str, argparse.Action] = {}
        self.general = _Group(self, self._known)
        self.general.add_argument(
            "-h", "--help", action="help", help="show this help message and exit"
        )

    def group(self, title: str) -> _Group:
        return _Group(self.add_argument_group(title), self._known)

    def error(self, message: str) -> NoReturn:
        message = message.removeprefix("argument ")
        stop = "" if message.endswith((".", "?")) else "."
        raise ModelError(f"{message}{stop} See '{self.prog} --help'.")

    def read(self, argv: Sequence[str]) -> argparse.Namespace:
        """As `parse_args`, but a value may start with a minus, as in `--derive -a/b`."""
        actions = self._known
        words: list[str] = []
        for word in argv:
            awaited = words and words[-1] in actions and actions[words[-1]].nargs != 0
            if awaited and word not in actions.keys() - {"-h"}:
                words[-1] += f"={word}"
            else:
                words.append(word)
        for word in words[: words.index("--") if "--" in words else None]:
            if word.startswith("--") and (name := word.partition("=")[0]) not in actions:
                near = suggest(name, actions) if near_names(name, actions) else ""
                self.error(f"There is no option {name}.{near}")
        options, extra = self.parse_known_intermixed_args(words)
        if extra:
            self.error(f"{extra[0]!r} was not expected. Put quotes around text that has spaces.")
        return options


def _many(group: _Group, name: str, metavar: str, help: str, type: Any = str) -> None:
    group.add_argument(name, metavar=metavar, help=help, type=type, action="append", default=[])


def _choice(group: _Group, name: str, names: Sequence[str], help: str, **options: Any) -> None:
    """The first choice is the default, unless another is given."""
    group.add_argument(
        name,
        choices=names,
        type=str.lower,
        metavar="NAME",
        help=f"{help}: {', '.join(names)}",
        **{"default": names[0], **options},
    )


def _data(parser: _Parser) -> _Group:
    parser.add_argument("data", metavar="DATA", help="a CSV, TSV, xlsx or Parquet file, or -")
    group = parser.group("data")
    further = "a further table, with responses of its own"
    group.add_argument(
        "--data", metavar="FILE", help=further, dest="more", action="append", default=[]
    )
    group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    where = "use only these rows; repeat a column to allow several values"
    _many(group, "--where", "COL=VALUE", where, arguments.condition)
    group.add_argument("--weights", metavar="COL", help="a column of frequencies")
    return group


def _parameters(parser: _Parser, fitted: bool) -> None:
    group = parser.group("parameters")
    _many(group, "--fix", "NAME=VALUE", "hold a parameter at a value", arguments.assignment)
    _many(group, "--bound", "NAME=LOW:HIGH", "limit one; either end may be empty", arguments.bound)
    if fitted:
        _many(
            group, "--start", "NAME=VALUE", "where to start; none is needed", arguments.assignment
        )
        optimizers = listing(choices.OPTIMIZERS, last="or")
        group.add_argument("--optimizer", metavar="NAME", default="auto", help=optimizers)


def _latent(parser: _Parser) -> _Group:
    group = parser.group("latent variables (random effects)")
    _choice(group, "--integration", choices.INTEGRATIONS, "how to integrate them out")
    group.add_argument(
        "--reml", action="store_true", help="use the restricted likelihood of a Normal linear model"
    )
    return group


def _level(group: _Group) -> None:
    group.add_argument(
        "--level", metavar="P", type=arguments.share, default=0.95, help="of intervals (0.95)"
    )


def _decision(group: _Group) -> None:
    sides = tuple(choices.ALTERNATIVES)
    _choice(group, "--alternative", sides, "how the left side may differ from the right")
    group.add_argument(
        "--alpha", metavar="P", type=arguments.share, default=0.05, help="the test's level (0.05)"
    )


def _simulation(group: _Group) -> None:
    group.add_argument(
        "--simulations", metavar="N", type=arguments.whole, help="how many data sets to simulate"
    )
    group.add_argument("--seed", metavar="N", type=arguments.whole, default=0, help="for those (0)")


def _output(parser: _Parser, plot: bool = True, report: bool = True) -> _Group:
    group = parser.group("output")
    parser.set_defaults(plot=None, report=None, title=None)
    _choice(group, "--format", ("table", "json", "csv"), "of standard output")
    if report:
        group.add_argument("--report", metavar="FILE.html", help="write a self-contained report")
    if plot:
        group.add_argument("--plot", metavar="FILE", help="write a picture: .png, .svg or .pdf")
        group.add_argument("--title", metavar="TEXT", help="of that picture")
    return group


def _curves(group: _Group) -> None:
    _many(group, "--of", "NAME", "a quantity to draw, if not all of them")
    _choice(group, "--scale", [*SCALES], "of a likelihood curve", default=None)


def _fit(parser: _Parser) -> None:
    group = _data(parser)
    parser.add_argument("model", metavar="MODEL", help='in quotes, as in "hours ~ Gamma"')
    _many(group, "--by", "COL", "fit each group of rows on its own")
    group.add_argument("--complete", action="store_true", help="list the empty groups too")
    _parameters(parser, fitted=True)
    _latent(parser).add_argument(
        "--effects", action="store_true", help="list each level's values, with intervals"
    )

    group = parser.group("intervals and tests")
    _many(group, "--derive", "EXPR", "also estimate an expression of the parameters")
    _level(group)
    _choice(group, "--method", choices.METHODS, "of intervals and tests")
    _choice(group, "--side", list(choices.SIDES), "for one-sided limits", default=None)
    group.add_argument("--pvalues", action="store_true", help="test each coefficient for being 0")
    _many(group, "--test", "HYPOTHESIS", 'a null hypothesis, as in "p = 0.2" or "a = b, c = 0"')
    methods = choices.METHODS
    _choice(group, "--test-method", methods, "of tests, if not that of --method", default=None)
    _decision(group)
    group.add_argument(
        "--robust", action="store_true", help="use sandwich errors for every interval and test"
    )
    group.add_argument("--cluster", metavar="COL", help="the same, with rows in clusters")
    _simulation(group)

    group = parser.group("tables")
    group.add_argument("--terms", action="store_true", help="test each term of each sub-model")
    _many(group, "--means", "COLS", 'marginal means, as in "a", "a, b" or "a | b"')
    _many(group, "--contrasts", "COLS", "pairs of those means, or a slope")
    _many(group, "--at", "COL=A,B,...", "the values of a column for those", arguments.column)
    _choice(group, "--adjust", choices.ADJUSTMENTS, "the p-values of contrasts", default=None)
    group.add_argument("--goodness", action="store_true", help="test whether the model fits")
    group.add_argument("--correlation", action="store_true", help="of each pair of estimates")

    group = parser.group("predictions")
    group.add_argument("--predict", metavar="FILE", help="predict the mean for these new rows")
    instead = group.exclusive()
    instead.add_argument("--what", metavar="EXPR", help="predict this, or take means of this name")
    shares, numbers = (arguments.listed(kind) for kind in (arguments.share, arguments.number))
    instead.add_argument("--quantile", metavar="P,...", type=shares, help="or these quantiles")
    instead.add_argument(
        "--survival", metavar="TIME,...", type=numbers, help="or the chance to outlast each time"
    )
    instead.add_argument("--hazard", metavar="TIME,...", type=numbers, help="or the hazard at each")
    kinds = ("confidence", "prediction", "none")
    _choice(group, "--interval", kinds, "the kind to give", default=None)
    _choice(group, "--predict-effects", choices.EFFECTS, "of the rows' levels", default=None)
    group.add_argument("--response", metavar="NAME", help="which to predict or draw, of several")

    group = _output(parser)
    _choice(group, "--picture", choices.PICTURES, "what --plot draws", default=None)
    _curves(group)
    group.add_argument("--against", metavar="NAME", help="the predictor or name to draw against")
    _choice(group, "--residuals", get_args(choices.Residual), "the kind to draw", default=None)
    for name, what in (("pulls", "residuals under a curve"), ("band", "bands and intervals")):
        group.add_argument(f"--{name}", action=argparse.BooleanOptionalAction, help=f"draw {what}")


def _compare(parser: _Parser) -> None:
    _data(parser)
    parser.add_argument("models", metavar="MODEL", nargs="+", help="two or more, each in quotes")
    _parameters(parser, fitted=True)
    _latent(parser)
    group = parser.group("ranking and tests")
    _choice(group, "--criterion", list(CRITERIA), "of the weights, and of --sort")
    group.add_argument("--sort", action="store_true", help="list the best model first")
    _choice(group, "--method", choices.COMPARISON_METHODS, "of the p-values of nested models")
    _simulation(group)
    group = _output(parser)
    _choice(group, "--picture", COMPARISON_PICTURES, "what --plot draws", default=None)
    _many(group, "--name", "NAME", "a short name; give one for each model")


def _grid(parser: _Parser) -> None:
    _data(parser)
    parser.add_argument("model", metavar="MODEL", help="in quotes")
    _parameters(parser, fitted=False)
    _latent(parser)
    group = parser.group("grid")
    axis = "the values of a parameter, or a list as in p=0.1,0.2; others are maximised over"
    _many(group, "--axis", "NAME=LOW:HIGH:STEP", axis, arguments.axis)
    _level(group)
    _curves(_output(parser))


def _power(parser: _Parser) -> None:
    parser.add_argument("design", metavar="DESIGN", nargs="?", help="a file of predictors, or -")
    parser.add_argument("model", metavar="MODEL", help="in quotes")
    group = parser.group("study")
    _many(group, "--column", "NAME=A,B,...", "a column of the design, if no file", arguments.column)
    group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    group.add_argument("--weights", metavar="COL", help="a column of frequencies")
    _many(group, "--truth", "NAME=VALUE", "the true value of each parameter", arguments.assignment)
    group.add_argument(
        "--follow-up", metavar="TIME", help="when Surv(...) is censored: a number, or a column"
    )
    group.add_argument("--test", metavar="HYPOTHESIS", required=True, help="the null hypothesis")
    goal = group.exclusive()
    goal.add_argument(
        "--n", type=arguments.number, help="the power of this many copies of the design"
    )
    goal.add_argument(
        "--power", metavar="P", type=arguments.share, default=0.8, help="or the copies for it (0.8)"
    )
    _decision(group)
    _choice(group, "--method", choices.POWER_METHODS, "of finding the power")
    _simulation(group)
    _parameters(parser, fitted=False)
    _output(parser).add_argument(
        "--axis",
        metavar="NAME=LOW:HIGH:STEP",
        type=arguments.axis,
        help="draw the power against these true values, not against the size",
    )


def _families(parser: _Parser) -> None:
    _output(parser, plot=False, report=False)


_COMMANDS = {
    "fit": (_fit, "DATA MODEL ", "Fit a model: estimates, intervals, tests and pictures."),
    "compare": (_compare, "DATA MODEL MODEL... ", "Compare models by AIC and likelihood ratios."),
    "grid": (_grid, "DATA MODEL --axis ... ", "Work out the likelihood on a grid of values."),
    "power": (_power, "[DESIGN] MODEL --test ... ", "Find a study's power, or the size it needs."),
    "families": (_families, "", "List the distributions, with their names in R and SciPy."),
}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Raises SystemExit once it has printed help or the version."""
    if argv and not argv[0].startswith("-"):
        if (command := argv[0]) not in _COMMANDS:
            raise ModelError(f"There is no command {command!r}.{suggest(command, _COMMANDS)}")
        declare, operands, summary = _COMMANDS[command]
        parser = _Parser(
            prog=f"likelier {command}",
            usage=f"%(prog)s {operands}[options]",
            description=summary,
            epilog=examples.BY_COMMAND[command],
        )
        parser.set_defaults(command=command)
        declare(parser)
        return parser.read(argv[1:])
    listed = "\n".join(f"  {name:10}{summary}" for name, (*_, summary) in _COMMANDS.items())
    parser = _Parser(
        prog="likelier",
        usage="%(prog)s COMMAND ...",
        description=f"Likelihood inference from a one-line model.\n\ncommands:\n{listed}",
        epilog=examples.OVERVIEW,
    )
    parser.general.add_argument("--version", action="version", version=f"likelier {__version__}")
    parser.read(argv)
    parser.print_help(sys.stderr)
    raise SystemExit(2)
