"""The names of the regression methods and of their calibrators."""

from tood_bench.calibrators.catalog import CALIBRATORS
from tood_bench.registry import Builtin, Registry
from tood_bench.regression import settings

VERSION = "1"
"""Of the splits and the training loop. Raise it whenever they change a result."""

REGRESSORS = Registry(
    kind="regressor",
    base="tood_bench.regression.base:Regressor",
    builtins={
        "deep_ensemble": Builtin(
            "tood_bench.regression.ensembles:DeepEnsemble", "Deep ensemble", settings.EnsembleSettings
        ),
        "heteroscedastic_ensemble": Builtin(
            "tood_bench.regression.ensembles:HeteroscedasticEnsemble",
            "Heteroscedastic ensemble",
            settings.EnsembleSettings,
        ),
        "mc_dropout": Builtin("tood_bench.regression.dropout:McDropout", "MC dropout", settings.DropoutSettings),
        "swag": Builtin("tood_bench.regression.swag:Swag", "SWAG", settings.SwagSettings),
        "bayesian_network": Builtin(
            "tood_bench.regression.bayesian:BayesianNetwork", "Bayesian network", settings.BayesianSettings
        ),
    },
    aliases={"bnn": "bayesian_network", "heteroscedastic": "heteroscedastic_ensemble"},
)

DETECTORS = Registry(
    kind="detector",
    base="tood_bench.regression.detectors:Detector",
    builtins={
        "uncertainty": Builtin("tood_bench.regression.detectors:Uncertainty", "Uncertainty"),
        "mahalanobis": Builtin("tood_bench.regression.detectors:Mahalanobis", "Mahalanobis distance"),
        # The store keeps one current version under a calibrator's name, and both kinds of suite run this code.
        "kde": Builtin(
            "tood_bench.regression.detectors:Density", "Kernel density", version=CALIBRATORS.builtins["kde"].version
        ),
    },
)
