"""Where the detectors' matrix products run."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from tood_bench.calibrators import calibrator, computing_on

MULTIPLYING = [
    *("klm", "react", "ash", "scale", "dice", "knn", "nnguide", "kde"),
    *("mds", "rmds", "mds_pp", "rmds_pp", "vim", "neighbour_anchor", "task_likeness"),
]


@pytest.fixture
def run_python(world, tmp_path):
    """Runs code in a fresh process, where `scores(name)` fits and calls a detector."""
    data = world()
    (tmp_path / "data").write_bytes(pickle.dumps((data.memory, data.ood)))

    def run(code, first=""):
        start = (
            f"import pickle, sys\n{first}\nimport numpy as np\n"
            "from tood_bench.calibrators import *\n"
            f"memory, ood = pickle.load(open({str(tmp_path / 'data')!r}, 'rb'))\n"
            "def scores(name): return calibrator(name).fitted(memory)(ood)\n"
        )
        done = subprocess.run([sys.executable, "-c", start + code], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return run


def test_scoring_on_a_cpu_imports_no_torch(run_python):
    code = "names = [name for name in CALIBRATORS.builtins if name not in ('odin', 'ber', 'logit_norm')]\n"
    code += "with computing_on('cpu'): [scores(name) for name in names]\n"
    assert run_python(code + "print('torch' in sys.modules)") == ["False"]


def test_a_device_without_float64_leaves_the_products_to_numpy(world):
    data = world()
    fitted = calibrator("knn").fitted(data.memory)
    with computing_on("mps"):
        scores = fitted(data.ood)
    np.testing.assert_array_equal(scores, fitted(data.ood))


@pytest.mark.skipif(sys.platform != "linux", reason="The simulated cards need Linux")
def test_a_card_gives_the_scores_of_the_cpu(run_python, shared):
    code = f"""
import torch
for name in {MULTIPLYING}:
    pretend_cuda.ops.clear()
    expected = scores(name)
    assert not pretend_cuda.ops
    with computing_on(torch.device("cuda:1")):
        np.testing.assert_allclose(scores(name), expected, rtol=1e-8, atol=1e-10)
    if pretend_cuda.ops["addmm.default"]:
        print(name)

class Model(torch.nn.Linear):
    def forward(self, images, return_feature=False):
        logits = super().forward(images.flatten(1))
        return (logits, logits) if return_feature else logits

model = Model(3, 2)
model.register_buffer("input_std", torch.ones(3))
seen = respond(model.to("cuda"), torch.rand(4, 3, 1, 1))
pretend_cuda.events.clear()
calibrator("odin").fitted(Memory(seen, np.arange(4) % 2, np.zeros(2, int), model=model))(seen)
assert pretend_cuda.events and "float64" not in str(pretend_cuda.events)
"""
    assert run_python(code, f"sys.path.append({str(shared / 'tools')!r}); import pretend_cuda") == MULTIPLYING
