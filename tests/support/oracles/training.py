"""Losses and optimisers."""

import numpy as np
import torch
import torch.nn.functional as F

from oracles.records import SPECIAL, TIES, Call, Oracle, among, integers, sprinkled, uniform


def each_reduction(loss):
    def function(x, target, **rest):
        forms = {"loss": "none", "sum": "sum", "mean": "mean"}
        target = target if target.is_floating_point() else target.long()
        return {name: loss(x, target, reduction=form, **rest) for name, form in forms.items()}

    return function


def one_step(optimiser):
    def function(param, grad, exp_avg, exp_avg_sq, max_exp_avg_sq=None, *, step, **options):
        largest = torch.zeros_like(param) if max_exp_avg_sq is None else max_exp_avg_sq
        state = {"exp_avg": exp_avg, "exp_avg_sq": exp_avg_sq, "max_exp_avg_sq": largest}
        betas = options.pop("beta1", 0.9), options.pop("beta2", 0.999)
        stepper = optimiser([param], betas=betas, **options)
        stepper.state[param] = state | {"step": torch.tensor(step - 1.0)}
        param.grad = grad
        stepper.step()
        return {f"new_{name}": tensor for name, tensor in ({"param": param} | state).items()}

    return function


def classified(*shape, targets=None):
    classes, rest = (shape[1], shape[:1] + shape[2:]) if len(shape) > 1 else (shape[0], ())
    draws = {"target": targets or integers(0, classes), "weight": uniform(0.5, 2)}
    return Call({"x": shape, "target": rest, "weight": (classes,)}, draws=draws)


def signed(*shape):
    return Call({"x": shape, "target": shape}, draws={"target": among(-1.0, 1.0)})


def stepped(*shape, **params):
    shapes = dict.fromkeys(("param", "grad", "exp_avg", "exp_avg_sq", "max_exp_avg_sq"), shape)
    draws = dict.fromkeys(("exp_avg_sq", "max_exp_avg_sq"), uniform(0.1, 2))
    return Call(shapes, {"step": 3, **params}, draws=draws)


def optimiser_row(optimiser):
    typical = stepped(3, 10, 7, lr=0.25, beta1=0.75, beta2=0.5, eps=0.125, weight_decay=0.375)
    calls = {
        "defaults": stepped(37).but(without=["max_exp_avg_sq"]),
        "amsgrad": typical.but(amsgrad=True),
        "maximize": typical.but(maximize=True),
        "the first step of amsgrad": typical.but(step=1, amsgrad=True, without=["max_exp_avg_sq"]),
        "a late step": stepped(37, step=100_000, lr=0.5),
        "special gradients": typical.but(amsgrad=True, draws={"grad": sprinkled(np.nan, 0.0)}),
        "special params, with no decay": typical.but(weight_decay=0, draws={"param": SPECIAL}),
        "a scalar": stepped(),
        "no elements": stepped(0, 3),
    }
    names = ("param", "exp_avg", "exp_avg_sq", "max_exp_avg_sq")
    batched = ("grad", *names, *(f"new_{name}" for name in names))
    return Oracle(one_step(optimiser), typical, stepped(7, 40, 33, 36, lr=0.25), batched, calls)


LOGITS = classified(9, 11, targets=among(0, 3, 7, 10, -100))
MARGINS = classified(9, 11)

ORACLES = {
    "cross_entropy": Oracle(
        each_reduction(F.cross_entropy),
        typical=LOGITS,
        sizeable=classified(70, 1031),
        batched=(),
        calls={
            "no weight": LOGITS.but(without=["weight"]),
            "a class is ignored": classified(19, 4).but(ignore_index=2),
            "every target is ignored": classified(3, 4, targets=among(-100)),
            "label smoothing": LOGITS.but(label_smoothing=0.25),
            "int32 targets": classified(9, 11, targets=integers(0, 11, np.int32)),
            "images": classified(3, 5, 4, 6).but(label_smoothing=0.5, ignore_index=1),
            "one sample with no batch axis": classified(7),
            "classes that are masked by -inf": LOGITS.holding(
                x=[[0.0, -np.inf, 1.0], [-np.inf] * 3], target=[2, -100], weight=[1.0, 2.0, 3.0]
            ),
            "special values": classified(40, 4).but(draws={"x": SPECIAL}),
            "no samples": classified(0, 4),
        },
    ),
    "soft_margin_loss": Oracle(
        each_reduction(F.soft_margin_loss),
        typical=signed(3, 10, 7),
        sizeable=signed(7, 40, 33, 36),
        batched=(),
        calls={
            "margins past the range of float32's exp": signed(19).but(draws={"x": among(-300.0, 0.0, 300.0)}),
            "special values": signed(40).but(draws={"x": SPECIAL}),
            "a scalar": signed(),
            "no elements": signed(0, 3),
        },
    ),
    "multi_margin_loss": Oracle(
        each_reduction(F.multi_margin_loss),
        typical=MARGINS,
        sizeable=classified(70, 1031),
        batched=(),
        calls={
            "squared, with a margin": MARGINS.but(p=2, margin=0.25),
            "no weight": MARGINS.but(without=["weight"]),
            "hinges at zero": MARGINS.but(draws={"x": TIES}),
            "special values": classified(40, 4).but(draws={"x": SPECIAL}),
            "one sample with no batch axis": classified(7),
            "one class": classified(3, 1),
        },
    ),
    "adam": optimiser_row(torch.optim.Adam),
    "adamw": optimiser_row(torch.optim.AdamW),
}
