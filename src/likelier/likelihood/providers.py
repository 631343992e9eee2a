"""The one place that chooses a kind of likelihood."""

from likelier.likelihood import of_function, of_latent
from likelier.likelihood.of_model import ModelLikelihood
from likelier.likelihood.protocol import Likelihood
from likelier.model.bound import Model


def likelihood_of(source: "Model | of_function.UserFunction") -> Likelihood:
    if not isinstance(source, Model):
        return of_function.FunctionLikelihood(source)
    return of_latent.LatentLikelihood(source) if source.is_integrated else ModelLikelihood(source)
