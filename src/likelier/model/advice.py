"""What to say about text that is not understood. Following it must keep what the user meant."""

import re
from collections.abc import Iterable

from likelier.errors import ModelError, choices, listing, misspelt
from likelier.families import catalogue, family_names
from likelier.language import Call, Name, Node, Text

CENSORING = {"Surv": "Surv(time, event)", "Interval": "Interval(low, high)"}

_FUNCTIONS_ELSEWHERE = {
    "plogis": "expit()",
    "invlogit": "expit()",
    "qlogis": "logit()",
    "pnorm": "Phi()",
    "ifelse": "where()",
    "pmin": "min()",
    "pmax": "max()",
    "ln": "log()",
    "log2": "(log(x)/log(2))",
    "as.factor": "factor()",
}


def unknown_function(node: Call, known: Iterable[str]) -> ModelError:
    """There is no guessing here: sinh is one letter from sin, and log2 from log."""
    spellings = {name.lower(): f"{name}()" for name in known} | _FUNCTIONS_ELSEWHERE
    ours = spellings.get(node.name.lower())
    hint = f"Write {ours}." if ours else f"The functions are {listing(list(known), 30)}."
    return node.at.error(f"There is no function {node.name!r}. {hint}")


def unknown_family(node: Node) -> ModelError:
    if not isinstance(node, Name | Call):
        return node.at.error("A distribution goes here, such as Normal(mean=mu, sd=sigma).")
    message = f"There is no family {node.name!r}."
    in_r = re.compile(rf"(?:\w+::)?{re.escape(node.name)}\(")
    if same := [entry for entry in catalogue() if in_r.match(entry.r)]:
        pairs = [f"R's {e.r} is {e.name}({e.arguments.split(' | ')[0]})" for e in same]
        order = "Give the arguments by name, since their order can differ."
        return node.at.error(f"{message} {listing(pairs)}. {order}")
    message += choices(node.name, family_names())
    if not misspelt(node.name, family_names()):
        message += (
            " A distribution of scipy.stats is written with its prefix, as in scipy.skewnorm."
        )
    return node.at.error(message)


def misused_censoring(left: Call, law: str) -> ModelError:
    """R's Surv has other forms, and leaving out an argument would fit other data."""
    keywords = {key.name: value for key, value in left.keywords}
    typed = keywords.pop("type", None)
    kind = typed.value if isinstance(typed, Text) else ""
    # As in R, arguments with no name fill the places that the others leave.
    unnamed = iter(left.args)
    places = [
        keywords.pop(name, None) or next(unnamed, None) for name in ("time", "time2", "event")
    ]
    given = [part.at.source for part in (*places, *unnamed) if part]
    advice = (
        f"{CENSORING['Surv']} is for values that may be greater than recorded, and "
        f"{CENSORING['Interval']} for any other censoring. Each takes two arguments, with no names."
    )
    if left.name == "Surv" and not keywords:
        if len(given) == 3 and kind in ("", "counting"):
            entry, time, event = given
            advice = f"For late entry, write Surv({time}, {event}) ~ Truncated({law}, low={entry})"
        elif len(given) == 2 and kind in ("", "right", "interval2"):
            name = "Interval" if kind == "interval2" else "Surv"
            advice = f"Write {name}({', '.join(given)}) ~ {law}"
    return left.at.error(advice)
