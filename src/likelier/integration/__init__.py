"""Integrals and sums over latent variables, with their derivatives in the parameters."""
