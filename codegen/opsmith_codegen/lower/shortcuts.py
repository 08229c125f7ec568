"""Works out which values a call can do without, from its params and the inputs that it omits.

The results are conditions for the runtime to evaluate. They may test `bool` and `choice` params, and whether
a float param is some constant. In them an input's name means that it was left out, and a value's that it is
zero. A value that is not computed reads as zero.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from opsmith.core.model import Shortcut
from opsmith.core.signature import Signature

from .conditions import NEVER, Condition, flag
from .facts import Facts
from .stages import Stage


def shortcuts(stages: Sequence[Stage], signature: Signature) -> dict[str, Shortcut]:
    """For each value that has any, in their order."""
    facts, found = Facts(signature), {}
    read = {name for stage in stages for statement in stage.statements for name in statement.reads}
    sorts = [stage.statements[0].name for stage in stages if stage.sorts]
    # These always run: the statements of loops, and those whose reads out of range the reference reports.
    failing = {statement.name for stage in stages for statement in stage.statements if statement.step}
    for stage in stages:
        for statement in stage.statements:
            name, value, level = statement.name, statement.value, stage.levels[statement.name]
            if value.can_fail or failing.intersection(statement.reads):
                failing.add(name)
            # A row's value is computed by the kernel that finishes its reductions, and so is an epilogue.
            beside = stage.levels if level == "row" or stage.product or stage.stream else ()
            kept = {*signature.input_names, *failing, *sorts, *beside}
            unread = {other: facts.unread(value, other) for other in statement.reads if other not in kept}
            may_skip = name in read and name not in failing and name not in signature.param_names
            in_registers = any(name in member.reads for member in stage.statements)
            copies = facts.copies(value, statement) if may_skip and not in_registers else {}
            zero = facts.zero(value) if may_skip else NEVER
            facts.zeros[name] = flag(name) if zero else NEVER
            found[name] = Shortcut(_texts(unread), _texts(copies), str(zero) if zero else None)
    return {name: shortcut for name, shortcut in found.items() if shortcut != Shortcut()}


def _texts(conditions: Mapping[str, Condition]) -> dict[str, str]:
    return {name: str(condition) for name, condition in conditions.items() if condition}
