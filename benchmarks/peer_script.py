"""The script that `likelier fit` is compared with: python peer_script.py DATA.csv"""

import sys

import numpy as np
import pandas as pd
from iminuit import Minuit  # type: ignore[import-untyped]
from scipy import stats

table = pd.read_csv(sys.argv[1])
offered, eaten = table["N"].to_numpy(), table["y"].to_numpy()


def cost(a: float, h: float) -> float:
    return -float(np.sum(stats.binom.logpmf(eaten, offered, a / (1 + a * h * offered))))


minuit = Minuit(cost, a=0.5, h=0.02)
minuit.errordef = Minuit.LIKELIHOOD
minuit.migrad().minos(cl=0.95)
print("parameter,estimate,lower,upper")
for name, error in minuit.merrors.items():
    estimate = minuit.values[name]
    print(name, estimate, estimate + error.lower, estimate + error.upper, sep=",")
