"""`openood:<name>`: one of OpenOOD's own postprocessors, set up on the calibration memory."""

import copy
from typing import Any, NoReturn

import numpy as np
from pydantic import Field

from tood_bench import settings
from tood_bench.calibrators.base import Calibrator
from tood_bench.calibrators.catalog import CALIBRATORS
from tood_bench.calibrators.openood_bridge.config import Arguments, configuration
from tood_bench.calibrators.openood_bridge.package import openood_module, running_postprocessor
from tood_bench.calibrators.tensors import IMAGES_AT_ONCE, array, device_of, images_of, tensor
from tood_bench.errors import UserError, suggestion
from tood_bench.outputs import Floats, Memory, Responses

# Each gives `forward_threshold` its own meaning. Without its wrapper, ASH would run as ReAct.
_WRAPPERS = {
    "react": ("react_net", "ReactNet"),
    "ash": ("ash_net", "ASHNet"),
    "scale": ("scale_net", "ScaleNet"),
    "adascale_a": ("adascale_net", "AdaScaleANet"),
    "adascale_l": ("adascale_net", "AdaScaleLNet"),
}


class OpenOodCalibrator(Calibrator):
    """Yang et al. 2022, Zhang et al. 2023: a postprocessor of the installed `openood` package, with no search."""

    needs = frozenset({"model"})

    class Settings(settings.Settings):
        postprocessor: str = "msp"
        """Its name in OpenOOD, which `openood:<name>` gives."""
        args: dict[str, Any] = Field(default_factory=dict)
        """Its `postprocessor_args`, over OpenOOD's defaults."""

    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        known = openood_module("evaluation_api.postprocessor").postprocessors
        self.name = settings.spelled(self.settings.postprocessor, known)
        if self.name not in known:
            raise UserError(f'"{self.name}" is not a postprocessor of OpenOOD. {suggestion(self.name, known)}')
        if self.name == "dropout":
            raise UserError("OpenOOD's dropout would only repeat msp: a checkpoint is frozen with dropout off.")
        self.postprocessor_class = known[self.name]

    def check_premise(self, remembered: Responses) -> None:
        if self.name in CALIBRATORS.builtins and remembered.features is not None:
            CALIBRATORS.find(self.name).load()().check_premise(remembered)

    def fit(self, memory: Memory) -> None:
        assert memory.model is not None
        self.device = device_of(memory.model)
        model: Any = memory.model
        self.network = copy.deepcopy(model)  # Some postprocessors change it, or hang hooks on it.
        self.network.feature_size = memory.model.get_parameter("fc.weight").shape[1]
        if self.name in _WRAPPERS:
            module, wrapper = _WRAPPERS[self.name]
            self.network = getattr(openood_module(f"networks.{module}"), wrapper)(self.network).eval()
        arguments = Arguments(self.name, self.settings.args)
        input_std = memory.model.get_buffer("input_std").flatten().tolist()
        loaders = dict.fromkeys(("train", "val", "test"), _loader(memory))
        with running_postprocessor(self.name, self.device):
            config = configuration(self.name, arguments, len(memory.task_of_class), input_std)
            self.postprocessor = self.postprocessor_class(config)
            self.postprocessor.setup(self.network, loaders, _NoOodData())
            if self.name.startswith("adascale"):  # It leaves the end of its setup to the search.
                self.postprocessor.set_hyperparam(self.postprocessor.get_hyperparam())
        self.score(memory.responses.take(slice(2)))  # Some arguments are read only in scoring.
        arguments.refuse_unread()

    def score(self, responses: Responses) -> Floats:
        import torch

        parts = []
        for batch in images_of(responses).batches(IMAGES_AT_ONCE):
            with running_postprocessor(self.name, self.device):
                _, confidence = self.postprocessor.postprocess(self.network, batch)
            parts.append(array(torch.as_tensor(confidence)).reshape(-1))
        scores = np.concatenate(parts)
        if not (np.abs(scores) < np.finfo(np.float32).max).all():  # That is what faiss gives for a missing neighbour.
            raise UserError(f"OpenOOD's {self.name} gives NaN or infinite scores. The memory may be too small for it.")
        return scores


class _NoOodData:
    def __getitem__(self, split: str) -> NoReturn:
        raise UserError("This postprocessor is set up on OOD data, which no calibrator may see.")


class _MemoryBatches:
    """The memory as a data set of OpenOOD's, in one fixed shuffle: some postprocessors read only its start."""

    def __init__(self, memory: Memory) -> None:
        self.images, self.labels = images_of(memory.responses), memory.labels
        self.order = np.random.default_rng(0).permutation(len(memory.labels))

    def __len__(self) -> int:
        return len(self.order)

    def __getitems__(self, positions: list[int]) -> dict[str, Any]:
        rows = self.order[positions]
        (images,) = self.images.take(rows).batches(len(rows))
        return {"data": images, "data_aux": images, "label": tensor(self.labels[rows]).long()}


def _loader(memory: Memory) -> Any:
    from torch import Generator
    from torch.utils.data import DataLoader

    batches: Any = _MemoryBatches(memory)
    # With a generator of its own, iterating draws nothing from torch's global random stream.
    return DataLoader(batches, batch_size=IMAGES_AT_ONCE, collate_fn=lambda batch: batch, generator=Generator())
