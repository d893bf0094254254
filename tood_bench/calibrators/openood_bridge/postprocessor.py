"""A fitted calibrator as a postprocessor for OpenOOD's `Evaluator`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tood_bench.calibrators.base import Calibrator
from tood_bench.calibrators.openood_bridge.package import openood_module
from tood_bench.calibrators.tensors import respond, tensor

if TYPE_CHECKING:
    from torch import Tensor, nn


def openood_postprocessor(fitted: Calibrator) -> Any:
    """A postprocessor that scores as `fitted` does, and learns nothing from the Evaluator's data."""
    base: Any = openood_module("postprocessors").BasePostprocessor

    class CalibratorPostprocessor(base):
        APS_mode = False

        def postprocess(self, net: nn.Module, data: Tensor) -> tuple[Tensor, Tensor]:
            responses = respond(net, data)
            return tensor(responses.logits.argmax(axis=1)), tensor(fitted(responses))

    return CalibratorPostprocessor(config=None)
