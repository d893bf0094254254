"""Takes a user's learner or backbone through two tasks of noise, to see that it would be scored as it is trained."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import torch
from loky import BrokenProcessPool, ProcessPoolExecutor

from tood_bench.continual.config import RunConfig
from tood_bench.continual.training import new_learner
from tood_bench.data.sources import NoiseImages
from tood_bench.errors import UserError
from tood_bench.learners.base import Learner
from tood_bench.learners.loop import TaskTraining
from tood_bench.learners.state import check_restored, learner_state, restored_learner, switches
from tood_bench.runs.checkpoints import checkpoint_bytes, read_checkpoint

TASKS, IMAGES_A_CLASS, BATCH_SIZE = 2, 4, 4


def try_plug_in(config: RunConfig) -> None:
    """In a process of its own. Should that crash, the run will record its own failure, and the others go on."""
    with ProcessPoolExecutor(1) as process, suppress(BrokenProcessPool):
        if refusal := process.submit(_refusal, config, torch.get_num_threads()).result():
            raise UserError(refusal)


def _refusal(config: RunConfig, threads: int) -> str | None:
    torch.set_num_threads(threads)
    training = config.training.model_copy(update={"epochs": 1, "batch_size": BATCH_SIZE})
    config = replace(
        config, training=training, dataset=replace(config.dataset, train=config.dataset.train.subset(IMAGES_A_CLASS))
    )
    source = NoiseImages(config.dataset.format, torch.device("cpu"))
    learner = new_learner(config, source, "float32")
    for task in range(min(TASKS, config.stream.tasks)):
        try:
            untrained = _train(learner, task, config.seed)
        except Exception:  # Made-up data may be to blame. If it is not, the run records the failure.
            return None
        try:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / "trial"
                path.write_bytes(checkpoint_bytes(learner_state(learner) | {"switches": switches(learner)}))
                state = read_checkpoint(path, source.device)
            restored = restored_learner(new_learner(config, source, "float32"), task, state)
            check_restored(learner, restored)
            if not task:
                _check_head_is_trained(learner, untrained)
        except UserError as error:
            return str(error)
        except Exception:
            return None
        learner = restored
    return None


def _train(learner: Learner, task: int, seed: int) -> list[str]:
    """Two steps of each stage. Gives the head's parameters that neither they nor the end of the task moved."""
    training = TaskTraining(learner, task, seed)
    before = {name: weight.detach().clone() for name, weight in learner.network.head.named_parameters()}
    steps = 0
    for number, (_, epoch) in enumerate(training.epochs):
        steps += 0 if epoch else len(list(islice(training.epoch(number), 2)))
    training.finish()
    after = dict(learner.network.head.named_parameters())
    still = [name for name, start in before.items() if after[name].requires_grad and after[name].equal(start)]
    return [name for name in still if steps and after[name].any()]


def _check_head_is_trained(learner: Learner, untrained: list[str]) -> None:
    kind = type(learner)
    if untrained and kind.scored_head is Learner.scored_head and kind.scored_logits is Learner.scored_logits:
        raise UserError(
            f"It would be scored on the logits of network.head, whose {' and '.join(untrained)} it never trains. "
            "Make your head network.head in `build`, or give its logits in `scored_logits`."
        )
