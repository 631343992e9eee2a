"""The script that `likelier fit` is compared with: python peer_script.py floods.csv"""

import sys

import pandas as pd
from iminuit import Minuit  # type: ignore[import-untyped]
from scipy import stats

flow = pd.read_csv(sys.argv[1])["flow"].to_numpy()


def cost(shape: float, scale: float) -> float:
    return -float(stats.gamma.logpdf(flow, shape, scale=scale).sum())


minuit = Minuit(cost, shape=flow.mean() ** 2 / flow.var(), scale=flow.var() / flow.mean())
minuit.errordef = Minuit.LIKELIHOOD
minuit.limits = (0, None)
minuit.migrad().minos(cl=0.95)
for name, error in minuit.merrors.items():
    estimate = minuit.values[name]
    print(estimate, estimate + error.lower, estimate + error.upper)
