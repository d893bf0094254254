"""A fitted calibrator as a postprocessor for OpenOOD's `Evaluator`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tood_bench.calibrators.base import Calibrator
from tood_bench.calibrators.openood_bridge.package import openood_module, running_openood
from tood_bench.calibrators.tensors import device_of, respond, tensor
from tood_bench.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor, nn


def openood_postprocessor(fitted: Calibrator, labels: Sequence[int] | None = None) -> Any:
    """A postprocessor that scores as `fitted` does, and learns nothing from the Evaluator's data.

    `labels` is the data set's label of each logit column, for a stream whose classes came in another order.
    """
    classes = len(fitted.fitted_on().task_of_class)
    label_of_column = np.arange(classes) if labels is None else np.asarray(labels)
    if label_of_column.shape != (classes,):
        raise UserError(f"labels must give one label for each of the {classes} logit columns.")
    base: Any = openood_module("postprocessors").BasePostprocessor

    class CalibratorPostprocessor(base):
        APS_mode = False

        def postprocess(self, net: "nn.Module", data: "Tensor") -> "tuple[Tensor, Tensor]":
            responses = respond(net, data)
            return tensor(label_of_column[responses.logits.argmax(axis=1)]), tensor(fitted(responses))

        def inference(self, net: "nn.Module", data_loader: Any, progress: bool = True) -> Any:
            with running_openood("inference", device_of(net)):
                return super().inference(net, data_loader, progress)

    return CalibratorPostprocessor(config=None)
