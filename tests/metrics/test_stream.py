import numpy as np
import pytest

from tood_bench.errors import UserError
from tood_bench.metrics import accuracy_forgetting, average_incremental, final, forgetting

R = np.array([[80, np.nan, np.nan], [90, 60, np.nan], [50, 70, 75]])


def test_each_checkpoint_counts_once():
    assert average_incremental(R) == pytest.approx((80 + 75 + 65) / 3)
    assert final(R) == 65


def test_ood_forgetting_starts_at_the_diagonal_and_may_be_negative():
    assert forgetting(R).tolist() == [30, -10]


def test_accuracy_forgetting_starts_at_the_best_and_is_clamped():
    assert accuracy_forgetting(R).tolist() == [40, 0]


@pytest.mark.parametrize("summary", [average_incremental, final, forgetting, accuracy_forgetting])
@pytest.mark.parametrize("matrix", [R[:2], R[1:], R.T, R[2]])
def test_no_summary_is_made_of_part_of_a_run(summary, matrix):
    with pytest.raises(UserError, match="R"):
        summary(matrix)
