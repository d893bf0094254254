"""The two datasets that need no download."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from tood_bench.outputs import Floats
from tood_bench.regression.settings import DiabetesSettings, SyntheticSettings
from tood_bench.regression.splits import Rows, Sizes, Splits, dealt
from tood_bench.seeds import random_stream
from tood_bench.settings import Settings

BODY_MASS_INDEX = 2
DIABETES_NOISE = 0.03


@dataclass(frozen=True)
class Bundled(ABC):
    settings: SyntheticSettings | DiabetesSettings

    @property
    def sizes(self) -> Sizes:
        given = self.settings
        return Sizes(given.train_rows, given.calibration_rows, given.test_rows, given.ood_rows)

    @property
    def follows_torchregress(self) -> bool:
        return self.settings.protocol == "original"

    def identity(self) -> object:
        return self.settings.changed()

    def recorded(self) -> dict[str, object]:
        return self.settings.flat("dataset")

    @abstractmethod
    def splits(self, seed: int) -> Splits: ...


class Synthetic(Bundled):
    """A noisy curve on [-3, 3]. OOD rows lie on both sides of it, beyond a gap, and are noisier."""

    def splits(self, seed: int) -> Splits:
        if self.follows_torchregress:
            return self._on_grids(seed)

        def drawn(part: str, rows: int, low: float, high: float, sd: float) -> Rows:
            random = random_stream(seed, f"synthetic {part}")
            x = random.uniform(low, high, rows) * random.choice([-1, 1], rows)
            return Rows(x[:, None], curve(x) + random.normal(0, sd, rows))

        return Splits(
            drawn("train", self.sizes.train, 0, 3, sd=0.1),
            drawn("calibration", self.sizes.calibration, 0, 3, sd=0.1),
            drawn("test", self.sizes.test, 0, 3, sd=0.1),
            drawn("ood", self.sizes.ood, 4.5, 7, sd=0.25),
        ).standardised(features=True, targets=False)

    def _on_grids(self, seed: int) -> Splits:
        """The order of the draws is torchregress's, and its stored results depend on it."""
        import torch

        sizes, random = self.sizes, torch.Generator().manual_seed(seed)

        def noisy(x: Floats, sd: float) -> Rows:
            return Rows(x[:, None], curve(x) + sd * torch.randn(len(x), generator=random).numpy())

        pool = noisy(np.linspace(-3, 3, sizes.train + sizes.calibration), 0.1)
        test = noisy(np.linspace(-3.5, 3.5, sizes.test), 0.12)
        sides = np.linspace(-7, -4.5, sizes.ood // 2), np.linspace(4.5, 7, sizes.ood - sizes.ood // 2)
        ood = noisy(np.concatenate(sides), 0.25)
        order = torch.randperm(len(pool), generator=random.manual_seed(seed + 1)).numpy()
        return Splits(pool.take(order[: sizes.train]), pool.take(order[sizes.train :]), test, ood)


def curve(x: Floats) -> Floats:
    return np.sin(x) + 0.15 * np.cos(2 * x)


class Diabetes(Bundled):
    """Efron et al. 2004, from scikit-learn. The patients whose body mass index is farthest from the mean are OOD."""

    def splits(self, seed: int) -> Splits:
        from sklearn.datasets import load_diabetes

        table, sizes = Rows(*load_diabetes(return_X_y=True)), self.sizes
        # Many values tie, and an unstable sort would order them differently from one machine to the next.
        ranked = np.argsort(-np.abs(table.x[:, BODY_MASS_INDEX]), kind="stable")
        ood, familiar = table.take(ranked[: sizes.ood]), table.take(ranked[sizes.ood :])
        order = random_stream(seed, "split").permutation(len(familiar))
        splits = dealt(familiar, ood, order, sizes).standardised(features=not self.follows_torchregress, targets=True)
        return splits.with_training_noise(random_stream(seed, "target noise").normal(0, DIABETES_NOISE, sizes.train))


BUNDLED: dict[str, tuple[type[Bundled], type[Settings]]] = {
    "synthetic": (Synthetic, SyntheticSettings),
    "diabetes": (Diabetes, DiabetesSettings),
}
