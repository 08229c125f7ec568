"""Cases whose two sides go through autograd."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import torch

import opsmith_ops
from harness.cases import Case, Op, Peer
from opsmith.torch import wrap


def trained(forward: Peer, count: int | None, *inputs: Any) -> tuple[Any, ...]:
    """The result, and then the gradient of half its squares for the float inputs among the first `count`."""
    leaves = [each.detach().requires_grad_(each.is_floating_point()) for each in inputs[:count]]
    with torch.enable_grad():
        result = forward(*leaves, *inputs[len(leaves) :])
    wanted = [each for each in leaves if each.requires_grad]
    return result, *torch.autograd.grad(result, wanted, result.detach())


def with_gradient(case: Case, compared: int | None = None, differentiated: int | None = None) -> Case:
    """Only so many of the first results are compared."""
    op = case.ours
    assert isinstance(op, Op) and op.outputs
    ours = partial(wrap(getattr(opsmith_ops, op.name)), outputs=op.outputs[0], **op.params)

    def theirs(peer: Peer) -> Peer:
        return lambda *inputs: trained(peer, differentiated, *inputs)[:compared]

    return replace(
        case,
        name=case.name + ", with its gradient",
        ours=partial(trained, ours, differentiated),
        peers=list(map(theirs, case.peers)),
        gpu_peers=list(map(theirs, case.gpu_peers)),
        rival=case.rival and theirs(case.rival),
        means=[f"{title} with its gradient" for title in case.means or ()],
        read_whole=False,
    )
