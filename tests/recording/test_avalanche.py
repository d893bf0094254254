import pytest

pytest.importorskip("avalanche")

import torch
from avalanche.benchmarks import nc_benchmark
from avalanche.evaluation.metrics import accuracy_metrics
from avalanche.models import IncrementalClassifier, MultiHeadClassifier
from avalanche.training import DER, BiC, ICaRL, Naive, Replay
from avalanche.training.plugins import EvaluationPlugin, bic
from torch import nn

from tood_bench.errors import UserError
from tood_bench.recording import score
from tood_bench.recording.avalanche import RecorderPlugin
from tood_bench.scoring.saved import read_step

ORDER = [4, 1, 5, 0, 3, 2]


@pytest.fixture
def plugin(lab, monkeypatch):
    scheduler = bic.MultiStepLR  # Avalanche passes it `verbose`, which torch has dropped.
    monkeypatch.setattr(bic, "MultiStepLR", lambda *given, verbose, **options: scheduler(*given, **options))
    return RecorderPlugin("suite.yaml", "mine", settings=[f"datasets.class_order={ORDER}"])


def benchmark_of(plugin, order=ORDER, **options):
    data = plugin.recorder.data
    return nc_benchmark(data.train(), data.test(), data.tasks, task_labels=False, fixed_class_order=order, **options)


def strategy_of(name, plugins, head=None):
    torch.manual_seed(0)
    body = nn.Sequential(nn.Flatten(), nn.Linear(192, 16), nn.BatchNorm1d(16), nn.Softplus())
    model = nn.Sequential(body, head or (IncrementalClassifier(16) if name == "growing" else nn.Linear(16, 6)))
    common = {
        "optimizer": torch.optim.SGD(model.parameters(), lr=0.05),
        "train_mb_size": 16,
        "train_epochs": 2,
        "eval_mb_size": 16,
        "plugins": plugins,
        "evaluator": EvaluationPlugin(accuracy_metrics(experience=True), loggers=[]),
    }
    if name == "icarl":
        memory = {"memory_size": 24, "buffer_transform": None, "fixed_memory": True}
        return ICaRL(feature_extractor=body, classifier=model[1], **memory, **common)
    kind, own = {
        "naive": (Naive, {}),
        "growing": (Naive, {}),
        "replay": (Replay, {"mem_size": 12}),
        "der": (DER, {"mem_size": 12}),
        "bic": (BiC, {"mem_size": 48, "val_percentage": 0.34, "stage_2_epochs": 5}),
    }[name]
    return kind(model=model, criterion=nn.CrossEntropyLoss(), **own, **common)


@pytest.mark.parametrize(
    ("name", "is_renumbered"),
    [*((name, False) for name in ("naive", "replay", "bic", "icarl", "der", "growing")), ("replay", True)],
)
def test_the_accuracy_is_the_one_that_avalanche_reports(plugin, name, is_renumbered):
    benchmark = benchmark_of(plugin, class_ids_from_zero_from_first_exp=is_renumbered)
    strategy = strategy_of(name, [plugin])
    for task, experience in enumerate(benchmark.train_stream):
        strategy.train(experience)
        metrics = strategy.eval(benchmark.test_stream)  # With the future experiences, which grow the head.
        reported = [100 * metrics[key] for key in sorted(metrics) if "eval_phase" in key][: task + 1]
        assert plugin.accuracy[task] == pytest.approx(reported)
    assert score("mine", "energy").set_index("metric").value["final_accuracy"] == pytest.approx(sum(reported) / 3)

    last = read_step(plugin.recorder.out / "step_2.npz", 2)
    linear = strategy.model.train_classifier if name == "icarl" else strategy.model[1]
    logits = linear(torch.from_numpy(last.test.features))
    if name == "bic":
        uncorrected, logits = logits, next(p for p in strategy.plugins if hasattr(p, "bias_layer")).bias_forward(logits)
        assert not torch.allclose(logits, uncorrected, atol=0.01)
    expected = logits.detach()[:, list(range(6)) if is_renumbered else ORDER]
    assert last.test.logits == pytest.approx(expected.numpy(), abs=1e-4)
    assert last.memory.head(last.test.features) == pytest.approx(expected.numpy(), abs=1e-4)


def test_a_whole_stream_in_one_call_is_recorded_and_trains_as_without(plugin):
    weights = []
    for plugins in ([plugin], []):
        strategy = strategy_of("icarl", plugins)
        strategy.train(benchmark_of(plugin).train_stream)
        weights.append(strategy.model.state_dict())
    assert [len(each) for each in plugin.accuracy] == [1, 2, 3]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("options", "head", "message"),
    [
        ({"order": range(6)}, None, "labels 0, 1, but the suite's has 1, 4"),
        ({"class_ids_from_zero_in_each_exp": True}, None, "classes share columns"),
        ({}, MultiHeadClassifier(16), "multi-head"),
    ],
)
def test_what_cannot_be_recorded_is_refused_before_training(plugin, options, head, message):
    strategy = strategy_of("naive", [plugin], head)
    with pytest.raises(UserError, match=message):
        strategy.train(benchmark_of(plugin, **options).train_stream[0])
    assert strategy.clock.train_iterations == 0
