"""The shape of a loss for one sample, where a spec lists it as a difference from PyTorch."""

import numpy as np
import pytest
import torch

from building import SPECS
from opsmith_ops import multi_margin_loss


@pytest.mark.parametrize("batch", [(), (1,)], ids=str)
@pytest.mark.parametrize("target_shape", [(), (1,)], ids=str)
def test_multi_margin_loss_takes_its_batch_axis_from_x(half, batch, target_shape):
    x, target = np.float32([2, 0, 3, 5, 1]).reshape(*batch, 5), np.full(target_shape, 2)
    theirs = torch.nn.functional.multi_margin_loss(torch.tensor(x), torch.tensor(target), reduction="none")
    ours = half(multi_margin_loss)(x, target, outputs="loss")
    assert (ours.shape, theirs.shape) == (batch, target_shape)
    assert ours.item() == pytest.approx(theirs.item())
    assert (
        "Unlike PyTorch: `loss` has a batch axis when `x`" in (SPECS / "multi_margin_loss.yaml").read_text()
    )
