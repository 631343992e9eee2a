"""A family at known values, named as in a model."""

from likelier.data import load
from likelier.errors import ModelError
from likelier.families import Distribution
from likelier.model.specification import specify


def distribution(text: str) -> Distribution:
    """A distribution such as "Normal(0, 1)", with its density, tails, quantiles and sampler."""
    if not isinstance(text, str) or "~" in text:
        raise ModelError('Give a family with a number for each argument, as in "Normal(0, 1)".')
    (observation,) = specify(f"`a value` ~ {text}", load({"a value": [0]})).observations
    return Distribution(observation.family, text.strip())
