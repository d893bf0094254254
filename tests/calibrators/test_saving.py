import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from tood_bench.calibrators import (
    CALIBRATORS,
    Calibrator,
    Responses,
    Settings,
    calibrator,
    calibrator_arrays,
    calibrator_from_arrays,
    fitted_threshold,
    load_calibrator,
    save_calibrator,
)
from tood_bench.errors import UserError


class Offset(Calibrator):
    class Settings(Settings):
        weight: float = 1.0

    def fit(self, memory):
        self.usual = memory.responses.logits.mean()

    def score(self, responses):
        return responses.logits.max(axis=1) - self.settings.weight * self.usual


def write_format_1(path, **header):
    """What the first release wrote. Later ones must read it: never change this."""
    np.savez(
        path,
        header=json.dumps({"format": 1, "name": "mean_shift", "settings": {"margin": 1.0, "split": 1}} | header),
        logits=[[1.0, 0.0], [3.0, 0.0], [0.0, 6.0], [0.0, 8.0]],
        labels=[0, 0, 1, 1],
        task_of_class=[0, 1],
        scores=[12.0, 16.0, 7.0, 11.0],
    )


@pytest.mark.parametrize("name", [name for name in CALIBRATORS.builtins if name not in ("odin", "ber", "logit_norm")])
def test_a_loaded_calibrator_scores_as_before(name, world, tmp_path, recwarn):
    data = world()
    fitted = calibrator(name).fitted(data.memory)
    save_calibrator(fitted, tmp_path / "saved")
    np.testing.assert_allclose(load_calibrator(tmp_path / "saved")(data.ood), fitted(data.ood), rtol=1e-6)
    assert not [warning for warning in recwarn if "scores differently" in str(warning.message)]


def test_a_calibrator_of_your_own_keeps_its_settings_and_threshold(world, tmp_path):
    fitted = Offset(weight=3).fitted(world().memory)
    save_calibrator(fitted, tmp_path / "own.npz")
    loaded = load_calibrator(tmp_path / "own.npz", Offset)
    assert loaded.settings.weight == 3
    assert fitted_threshold(loaded, 0.9) == fitted_threshold(fitted, 0.9)
    with pytest.raises(UserError, match=r"Offset.* pass its class"):
        load_calibrator(tmp_path / "own.npz")


def test_one_that_runs_the_model_is_given_it_again(seeing, tmp_path):
    fitted = calibrator("odin", noise=0.01).fitted(seeing.memory)
    save_calibrator(fitted, tmp_path / "odin.npz")
    assert fitted_threshold(load_calibrator(tmp_path / "odin.npz", model=seeing.model)) == fitted_threshold(fitted)
    with pytest.raises(UserError, match="needs the model"):
        load_calibrator(tmp_path / "odin.npz")


def test_its_arrays_can_travel_in_a_safetensors_file(world, recwarn):
    data = world()
    memory = replace(data.memory, head=replace(data.memory.head, weight=np.asfortranarray(data.memory.head.weight)))
    fitted = calibrator("nci", alpha=0.5).fitted(memory)
    arrays = safetensors.numpy.load(safetensors.numpy.save(calibrator_arrays(fitted)))
    np.testing.assert_allclose(calibrator_from_arrays(arrays)(data.ood), fitted(data.ood))
    assert not recwarn
    del arrays["labels"]
    with pytest.raises(UserError, match=r"package: It cannot be read.*labels"):
        calibrator_from_arrays(arrays, source="package")


def test_a_file_holds_its_header_as_text(world, tmp_path):
    save_calibrator(calibrator("mls").fitted(world().memory), tmp_path / "mls.npz")
    with np.load(tmp_path / "mls.npz") as saved:
        assert saved["header"].item() == json.dumps({"format": 1, "name": "mls", "settings": {}})


def test_the_first_format_still_opens(tmp_path, recwarn):
    write_format_1(tmp_path / "old.npz")
    assert load_calibrator(tmp_path / "old.npz")(Responses(np.array([[4.0, 5.0]]))).tolist() == [13]
    assert not recwarn


def test_changed_scores_are_announced(tmp_path):
    write_format_1(tmp_path / "old.npz", settings={"margin": 0.5})
    with pytest.warns(UserWarning, match="scores differently"):
        load_calibrator(tmp_path / "old.npz")


def test_a_later_format_is_named(tmp_path):
    write_format_1(tmp_path / "new.npz", format=2)
    with pytest.raises(UserError, match=r"format 2.*Upgrade"):
        load_calibrator(tmp_path / "new.npz")


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(path.read_bytes()[:300]),
        lambda path: np.savez(path, logits=[1.0]),
        lambda path: np.savez(path, header=np.array([{"needs": "pickle"}])),
    ],
)
def test_another_kind_of_file_is_named(tmp_path, damage):
    write_format_1(tmp_path / "bad.npz")
    damage(tmp_path / "bad.npz")
    with pytest.raises(UserError, match=r"bad\.npz: It cannot be read as a saved calibrator"):
        load_calibrator(tmp_path / "bad.npz")


def test_an_unfitted_calibrator_is_not_saved(tmp_path):
    with pytest.raises(UserError, match="not fitted"):
        save_calibrator(calibrator("mean_shift"), tmp_path / "nothing.npz")
