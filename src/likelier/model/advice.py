"""What to say about text that is not understood. Following it must keep what the user meant."""

import re
from collections.abc import Iterable

from likelier.errors import ModelError, choices, listing, misspelt
from likelier.families import catalogue, family_names
from likelier.language import Binary, Call, Name, Node, Relation, Text

CENSORING = {"Surv": "Surv(time, event)", "Interval": "Interval(low, high)"}

_FUNCTIONS_ELSEWHERE = {"invlogit": "expit()", "ln": "log()", "ceil": "ceiling()"}

_ONLY_TERMS = ("factor", "spline", "poly", "cut", "offset")
_SPLINE = "spline({0}, {df})"
_UNSUPPORTED = {
    "relevel": "Write factor({0}, ref={ref}).",
    "ordered": "Write factor({0}). The fit is the same, with each level compared with the first.",
    "ns": f"Write {_SPLINE}. With no knots given, the curve is the same, with other coefficients.",
    "bs": f"The nearest is {_SPLINE}, a natural spline, which is straighter at its ends.",
    "s": f"The nearest is {_SPLINE}. It has no penalty, so choose its size with compare.",
    "strata": (
        "Give each stratum its own spread with a second sub-model: log(shape) ~ factor({0}) for a "
        "Weibull or LogLogistic, or log(sdlog) ~ factor({0}) for a LogNormal."
    ),
    "cluster": "Leave it out, and call robust({0!r}) on the fit.",
    "quantile": "Write the quantiles as numbers. For cut(), add include.lowest=TRUE.",
    "interaction": "Join the factors with ':', as in a:b.",
    "as.numeric": "Leave it out: a comparison is already 1 or 0, and numbers are read as numbers.",
}
"""R's functions that have no exact counterpart. {0} is the column."""


def check_supported(node: Call) -> None:
    if node.name not in _UNSUPPORTED:
        return
    first, *others = node.args or (Name("x", node.at),)
    while isinstance(first, Call) and first.name == "factor" and first.args:
        first = first.args[0]
    given = {key.name: value for key, value in node.keywords}
    ref, df = (given.get(key, others[0] if others else None) for key in ("ref", "df"))
    advice = _UNSUPPORTED[node.name].format(
        first.at.source if node.args else "x",
        df=df.at.source if df else 4,
        # R takes a number here for the level's position, and not for its name.
        ref=ref.at.source if isinstance(ref, Text) else '"the name of the level"',
    )
    raise node.at.error(f"There is no function {node.name!r}. {advice}")


def two_column_response(left: Call, right: Node) -> ModelError:
    """For R's cbind(successes, failures)."""
    if len(left.args) != 2:
        return left.at.error("There is no cbind(). Give each response a statement of its own.")
    successes, failures = left.args
    trials = f"{successes.at.source} + {failures.at.source}"
    if isinstance(failures, Binary) and failures.op == "-" and failures.right == successes:
        trials = failures.left.at.source
    if isinstance(right, Name | Call) and right.name in family_names():
        model = f"on the left of '~', and give {trials} as the number of trials."
    else:
        model = f"~ Binomial(n={trials}); logit(p) ~ {right.at.source}"
    return left.at.error(
        f"There is no cbind(). For successes and failures, write {successes.at.source} {model}"
    )


def missing_family(relation: Relation) -> ModelError:
    """For a response that is followed by terms, as in R's lm and survreg."""
    response, terms = relation.left.at.source, relation.right.at.source
    if isinstance(relation.left, Call) and relation.left.name in CENSORING:
        model = f"For survreg's default, write {response} ~ Weibull; log(scale) ~ {terms}"
    else:
        model = f"For a linear model, write {response} ~ Normal; mean ~ {terms}"
    return relation.right.at.error(f"{response} needs a distribution. {model}")


def unknown_function(node: Call, known: Iterable[str]) -> ModelError:
    """There is no guessing here: sinh is one letter from sin, and log2 from log."""
    if node.name in _ONLY_TERMS:
        return node.at.error(f"{node.name}() can only be a term of a sub-model, after its '~'.")
    spellings = {name.lower(): f"{name}()" for name in known} | _FUNCTIONS_ELSEWHERE
    ours = spellings.get(node.name.lower())
    hint = f"Write {ours}." if ours else f"The functions are {listing([*known, 'lag'], 40)}."
    return node.at.error(f"There is no function {node.name!r}. {hint}")


def unknown_family(node: Node) -> ModelError:
    if not isinstance(node, Name | Call):
        return node.at.error("A distribution goes here, such as Normal(mean=mu, sd=sigma).")
    message = f"There is no family {node.name!r}."
    in_r = re.compile(rf"(?:\w+::)?\b{re.escape(node.name.rpartition('::')[2])}\(.*?\)")
    if same := [(found[0], e) for e in catalogue() if (found := in_r.search(e.r))]:
        pairs = [f"R's {call} is {e.name}({e.arguments.split(' | ')[0]})" for call, e in same]
        order = "Give the arguments by name, since their order can differ."
        return node.at.error(f"{message} {listing(pairs)}. {order}")
    message += choices(node.name, family_names())
    if not misspelt(node.name, family_names()):
        message += (
            " A distribution of scipy.stats is written with its prefix, as in scipy.skewnorm."
        )
    return node.at.error(message)


def misused_censoring(left: Call) -> ModelError:
    """R's Surv has other forms, and leaving out an argument would fit other data."""
    return left.at.error(
        f"{CENSORING['Surv']} is for values that may be greater than recorded, "
        f"Surv(entry, exit, event) adds late entry, and {CENSORING['Interval']} is for any other "
        "censoring."
    )
