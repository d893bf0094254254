"""Detectors that read the classifier's own confidence."""

import numpy as np
from pydantic import Field

from tood_bench import settings
from tood_bench.calibrators.base import Calibrator
from tood_bench.calibrators.numerics import class_means, logsumexp, softmax
from tood_bench.calibrators.premises import require_unsaturated_softmax
from tood_bench.calibrators.products import AffineMap
from tood_bench.calibrators.tensors import IMAGES_AT_ONCE, array, images_of
from tood_bench.outputs import Floats, Integers, Memory, Responses

TEMPERATURE_RANGE = (0.01, 100.0)

_LEAST_DOUBT = 1e-9


class MaxSoftmax(Calibrator):
    """Hendrycks and Gimpel 2017: the largest softmax probability."""

    def score(self, responses: Responses) -> Floats:
        return _largest_probability(responses.logits)


class MaxLogit(Calibrator):
    """Hendrycks et al. 2022: the largest logit."""

    def score(self, responses: Responses) -> Floats:
        return responses.logits.max(axis=1)


class GeneralisedEntropy(Calibrator):
    """Liu, Lochman and Zach 2023 (GEN): minus a generalised entropy of the likeliest classes."""

    class Settings(settings.Settings):
        gamma: float = Field(0.1, gt=0)
        """The exponent. Small ones bring out small probabilities."""
        m: int = Field(100, ge=1)
        """How many of the likeliest classes count, at most."""

    def check_premise(self, remembered: Responses) -> None:
        require_unsaturated_softmax(remembered.logits)

    def score(self, responses: Responses) -> Floats:
        likeliest = np.sort(softmax(responses.logits), axis=1)[:, -self.settings.m :]
        return -((likeliest * (1 - likeliest)) ** self.settings.gamma).sum(axis=1)


class TemperatureScaling(Calibrator):
    """Guo et al. 2017: the log of the largest softmax probability, at the temperature that fits the memory best."""

    class Settings(settings.Settings):
        temperature: float | None = Field(None, gt=0)
        """A fixed temperature, in place of the fitted one."""

    def fit(self, memory: Memory) -> None:
        self.temperature = self.settings.temperature or _best_temperature(memory.responses.logits, memory.labels)
        require_unsaturated_softmax(memory.responses.logits / self.temperature)

    def score(self, responses: Responses) -> Floats:
        # At a low temperature the probability itself rounds to 1, and confident images would all tie.
        return -np.logaddexp(0, -_log_odds(responses.logits / self.temperature))


class KlMatching(Calibrator):
    """Hendrycks et al. 2022: minus the KL divergence to the nearest of the classes' typical softmax outputs."""

    def check_premise(self, remembered: Responses) -> None:
        require_unsaturated_softmax(remembered.logits)

    def fit(self, memory: Memory) -> None:
        probabilities = softmax(memory.responses.logits)
        predicted, members = np.unique(probabilities.argmax(axis=1), return_inverse=True)
        self.log_likelihoods = AffineMap(_finite_log(class_means(probabilities, members, len(predicted))))

    def score(self, responses: Responses) -> Floats:
        probabilities = softmax(responses.logits)
        entropy = -np.einsum("ij,ij->i", probabilities, _finite_log(probabilities))
        return entropy + self.log_likelihoods.largest(probabilities, 1)[:, 0]


class Odin(Calibrator):
    """Liang, Li and Srikant 2018: the largest tempered probability, after a step that makes the model surer."""

    needs = frozenset({"model"})

    class Settings(settings.Settings):
        temperature: float = Field(1000, gt=0)
        """Divides the logits."""
        noise: float = Field(0.0014, ge=0)
        """The size of the step, where pixels run from 0 to 1."""

    def fit(self, memory: Memory) -> None:
        self.model = memory.model

    def score(self, responses: Responses) -> Floats:
        from pytorch_ood.detector.odin import odin_preprocessing

        assert self.model is not None
        temperature, std = self.settings.temperature, self.model.get_buffer("input_std").flatten().tolist()
        scores = []
        for batch in images_of(responses).batches(IMAGES_AT_ONCE):
            moved = odin_preprocessing(
                self.model, batch, eps=self.settings.noise, temperature=temperature, norm_std=std
            )
            # At a temperature of 1,000, float32 probabilities tie.
            scores.append(_largest_probability(array(self.model(moved)) / temperature))
        return np.concatenate(scores)


def _log_odds(logits: Floats) -> Floats:
    """Of the likeliest class against all others together."""
    if logits.shape[1] == 1:
        return np.full(len(logits), np.inf)
    ranked = np.partition(logits, -1, axis=1)
    return ranked[:, -1] - logsumexp(ranked[:, :-1])


def _largest_probability(logits: Floats) -> Floats:
    """Right to within 1e-9. Nearer to 1 than that it slows its approach, since rounding to 1 would make ties."""
    log_odds, limit = _log_odds(logits), -np.log(_LEAST_DOUBT)
    odds_against = np.exp(-np.minimum(log_odds, limit)) * limit / np.maximum(log_odds, limit)
    return 1 / (1 + odds_against)


def _finite_log(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, np.finfo(np.float64).smallest_subnormal))


def _best_temperature(logits: Floats, labels: Integers) -> float:
    from scipy.optimize import minimize_scalar

    relative = logits - logits[np.arange(len(labels)), labels, None]
    if relative.max() <= 0:  # With no mistake in the memory, the likelihood has no maximum.
        return 1.0
    best = minimize_scalar(lambda log: logsumexp(relative / np.exp(log)).mean(), bounds=np.log(TEMPERATURE_RANGE))
    return float(np.exp(best.x))
