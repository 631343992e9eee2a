"""R's functions and densities, each with what it means in our words.

A family's `in_r` declares its densities. It holds one or more calls, joined by " or ":

    dbinom(size = n, prob = p)                  R's arguments in R's order, each with our name
    dbinom(size = 1, prob = p)                  this family only when R's argument has that value
    dchisq(df) with shape = df/2, scale = 2     our other arguments, in R's names; d is an inner one

It may end in R's defaults, as in "; by default mean = 0, sd = 1". Any other text is only printed.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import field

from likelier.families import Family, find_family
from likelier.families.registry import families
from likelier.language import Call, Name, Node, Number, parse_expression
from likelier.records import dataclass

_TAIL = "(2*lower.tail - 1)"
_FUNCTIONS = {
    "plogis(q)": "expit(q)",
    "plogis(q, location=0, scale=1, lower.tail=TRUE)": f"expit({_TAIL}*(q - location)/scale)",
    "qlogis(p)": "logit(p)",
    "qlogis(p, location=0, scale=1, lower.tail=TRUE)": f"I(location + {_TAIL}*scale*logit(p))",
    "pnorm(q)": "Phi(q)",
    "pnorm(q, mean=0, sd=1, lower.tail=TRUE)": f"Phi({_TAIL}*(q - mean)/sd)",
    "qnorm(p)": "probit(p)",
    "qnorm(p, mean=0, sd=1, lower.tail=TRUE)": f"I(mean + {_TAIL}*sd*probit(p))",
    "ifelse(test, yes, no)": "where(test, yes, no)",
    "log(x)": "log(x)",
    "log(x, base)": "I(log(x)/log(base))",
    "gamma(x)": "exp(lgamma(x))",
    "factorial(x)": "exp(lgamma(x + 1))",
    "lfactorial(x)": "lgamma(x + 1)",
}
"""Each argument is used once, so that nested calls cannot multiply the size of a model."""

RENAMED = {"pmin": "min", "pmax": "max", "as.factor": "factor"}
"""Functions that take the same arguments as ours."""

_DECLARED = re.compile(r"(?:(\w+)::)?([\w.]+\([\w.=, ]*\))(?: with (.+))?")


@dataclass(frozen=True)
class Alias:
    name: str
    arguments: tuple[str, ...]
    meaning: Node
    """In which each argument stands as its name."""
    defaults: dict[str, Node]
    held: dict[str, Node] = field(default_factory=dict)
    """The values that some arguments must have."""
    package: str = ""
    is_density: bool = False


def aliases_of(name: str) -> list[Alias]:
    """In the order in which they are tried."""
    found = [_function(call) for call in _FUNCTIONS if call.startswith(f"{name}(")]
    # Searching loads every family. All of R's densities start with a d, as few functions do.
    for family in families() if name.startswith("d") else ():
        if f"{name}(" in family.in_r:
            found += [alias for alias in _densities(family.name, family.in_r) if alias.name == name]
    return found


def _signature(text: str) -> tuple[str, dict[str, Node | None]]:
    """Unlike a call in a model, it may have a bare name after one that has a value."""
    name, _, rest = text.removesuffix(")").partition("(")
    pairs = [item.partition("=") for item in rest.split(",") if item.strip()]
    return name, {key.strip(): parse_expression(v) if v else None for key, _, v in pairs}


def _assignments(text: str | None) -> dict[str, Node]:
    call = parse_expression(f"f({text or ''})")
    assert isinstance(call, Call)
    return {key.name: value for key, value in call.keywords}


@functools.cache
def _function(call: str) -> Alias:
    name, arguments = _signature(call)
    defaults = {key: value for key, value in arguments.items() if value}
    return Alias(name, tuple(arguments), parse_expression(_FUNCTIONS[call]), defaults)


@functools.lru_cache(maxsize=256)
def _densities(name: str, declaration: str) -> list[Alias]:
    family, (calls, _, defaults) = find_family(name), declaration.partition("; by default ")
    assert family is not None
    return list(_declared(family, calls.split(" or "), _assignments(defaults)))


def _declared(family: type[Family], calls: list[str], defaults: dict[str, Node]) -> Iterator[Alias]:
    at = parse_expression("x").at
    for found in filter(None, map(_DECLARED.fullmatch, calls)):
        (name, arguments), ours = _signature(found[2]), _assignments(found[3])
        held: dict[str, Node] = {k: v for k, v in arguments.items() if isinstance(v, Number)}
        for key in (key for key in arguments if key not in held):
            own = value.name if isinstance(value := arguments[key], Name) else key
            if not found[3] or any(own in form for form in family.forms):
                ours[own] = Name(key, at)
        parts = (ours.pop("d"),) if family.wraps.start and "d" in ours else ()
        if len(parts) in family.wraps and any(ours.keys() == form.keys() for form in family.forms):
            meaning = Call(family.name, parts, tuple((Name(k, at), v) for k, v in ours.items()), at)
            yield Alias(name, tuple(arguments), meaning, defaults, held, found[1] or "stats", True)
