"""Groups statements into stages, each of which is one loop nest."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from opsmith.core.model import Level
from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.recurrences import grouped

from . import contraction, scans
from .contraction import Product
from .equations import Linear
from .facts import Facts
from .hoist import is_parallel
from .ranks import few_ranks, is_sort
from .recurrences import with_batch
from .separate import ordered, with_canonical_indices
from .streams.passes import Stream
from .updates import base_of

# These bound a kernel's size, and the search for a stage to join.
MAX_STATEMENTS = 16
LOOK_BACK = 8

# The operation that gives what the rounding of a mean leaves. See `centres.py`.
REST = "rest"


@dataclass(frozen=True)
class Pool:
    """The windows that a product's epilogue reduces."""

    window: tuple[ir.Index, ...]
    positions: tuple[tuple[Linear, str], ...]  # of the results that they take, each with its dim


@dataclass
class Stage:
    """Statements over `rows` and `cols`. Without a reduction, all indices are cols."""

    rows: tuple[ir.Index, ...]
    cols: tuple[ir.Index, ...]
    statements: list[ir.Statement] = field(default_factory=list)
    levels: dict[str, Level] = field(default_factory=dict)
    serial: bool = False  # whether its statements have loops within each element
    product: Product | None = None
    sums: str | None = None  # an output with `sum_to`, for which each call picks the cols from the rows
    ordered: ir.Reduce | None = None  # the scan or scatter that its one statement is a function of
    order: scans.Order | None = None  # of a scan
    base: ir.Read | None = None  # what its one statement equals where its scatter has no terms
    sorts: bool = False  # whether its one statement is the key of a sort
    inlines: str | None = None  # of a fusion: the statement that it computes where that is read
    few: tuple[ir.Expr, ir.Expr] | None = None  # the first of that sort's ranks that is read, and how many
    stream: Stream | None = None
    sliced: str | None = None  # the dim of which it takes a slice at a time
    sources: tuple[str, ...] = ()  # the inputs of one byte that its product's operands are converted from
    part: ir.Statement | None = None  # its product's right operand, if a schedule may compute that itself
    pool: Pool | None = None  # of a fusion. Its statements at the level of a row lack the window's indices
    reduced: ir.Reduce | None = None  # what the one reader of its product makes of the last statement

    @property
    def reduces(self) -> bool:
        return "reduction" in self.levels.values()

    @property
    def recurs(self) -> bool:
        """Whether its statements are a loop. They then have indices beside its own."""
        return any(statement.step for statement in self.statements)

    @property
    def centred(self) -> set[str]:
        """The means that it sums about a centre."""
        return {mean for statement in self.statements if (mean := rest_of(statement))}

    @property
    def indices(self) -> tuple[ir.Index, ...]:
        return self.rows + self.cols

    def add(self, statement: ir.Statement, level: Level) -> None:
        """Keeps element statements last: nothing here reads them, and they may overwrite inputs."""
        self.levels[statement.name] = level
        self.statements.append(statement)
        self.statements.sort(key=lambda member: self.levels[member.name] == "element")


def rest_of(statement: ir.Statement) -> str | None:
    """The name of the mean whose rest it is."""
    return (
        statement.reads[0] if isinstance(statement.value, ir.Apply) and statement.value.op == REST else None
    )


def fuse(
    statements: Sequence[ir.Statement], signature: Signature, apart: Collection[str] = ()
) -> list[Stage]:
    """Nothing joins a stage after a statement named in `apart`, so a call that is handed it can skip that."""
    stages: list[Stage] = []
    produced: dict[str, int] = {}
    for statement, *others in grouped(statements):
        if statement.step:
            batch, loop = with_batch([statement, *others])
            produced |= dict.fromkeys((member.name for member in loop), len(stages))
            stages.append(Stage((), batch, loop, {member.name: "element" for member in loop}, serial=True))
            continue
        if mean := rest_of(statement):
            produced[statement.name] = produced[mean]
            stages[produced[mean]].add(statement, "row")
            continue
        if own := _own_stage(statement, signature):
            if own.sorts and len(statement.value.children) == 2:
                own.few = few_ranks(statement, statements)
            produced[statement.name] = len(stages)
            stages.append(own)
            continue
        product = contraction.match(statement, signature)
        parallel = not product and is_parallel(statement.value, signature)
        if parallel:
            statement = with_canonical_indices(statement)
        serial = statement.value.reduces and not parallel
        earliest = max(0, len(stages) - LOOK_BACK, *(produced.get(name, 0) for name in statement.reads))
        for position in () if product else reversed(range(earliest, len(stages))):
            stage = stages[position]
            join, fits = (_join_serial, not parallel) if stage.serial else (_join, not serial)
            if (
                fits
                and stage.levels.keys().isdisjoint(apart)
                and (not stage.product or follows(stage, statement, signature))
                and join(stage, statement)
            ):
                break
        else:
            position = len(stages)
            if isinstance(statement.value, ir.Reduce) and parallel:
                stages.append(Stage(statement.indices, statement.value.over))
            else:
                stages.append(Stage((), statement.indices, serial=serial, product=product))
            stages[-1].add(statement, "reduction" if parallel else "element")
        produced[statement.name] = position
    return stages


def _own_stage(statement: ir.Statement, signature: Signature) -> Stage | None:
    """The stage of a scan, a sort or a scatter."""
    stage = Stage((), statement.indices, serial=True, ordered=ordered(statement, signature))
    if is_sort(statement.value):
        stage.sorts, batch = True, statement.value.children[1]
        assert isinstance(batch, ir.Const)
        stage.rows, stage.cols = statement.indices[: batch.value], statement.indices[batch.value :]
    elif not stage.ordered:
        return None
    elif (prefix := scans.match(stage.ordered, signature)) and (along := prefix.along(signature)):
        in_step = prefix.in_step(along)
        statement = replace(statement, value=ir.substitute(statement.value, {stage.ordered: in_step}))
        stage.rows, stage.cols = tuple(index for index in statement.indices if index is not along), (along,)
        stage.ordered, stage.order = in_step, prefix.order
    else:
        stage.base = base_of(statement, stage.ordered, signature)
    stage.add(statement, "element")
    return stage


def follows(stage: Stage, statement: ir.Statement, signature: Signature) -> bool:
    """Whether it can join a contraction's epilogue. No call that needs it can then spare the product."""
    value, facts = statement.value, Facts(signature)
    needs = any(name in stage.levels and not facts.unread(value, name) for name in statement.reads)
    return needs and not (value.reduces or value.can_fail)


def _join_serial(stage: Stage, statement: ir.Statement) -> bool:
    """Adds a statement of the same elements that reads the stage's values, or walks the same tensor."""
    if stage.ordered or stage.sorts or stage.recurs or len(stage.statements) >= MAX_STATEMENTS:
        return False
    members = {member.name: member for member in stage.statements}
    reads = ir.find(ir.Read, statement.value)
    if any(read.indices != members[read.tensor].indices for read in reads if read.tensor in members):
        return False
    known = {name for member in stage.statements for name in (member.name, *member.reads)}
    if set(statement.indices) != set(stage.indices) or known.isdisjoint(statement.reads):
        return False
    if not statement.value.reduces and members.keys().isdisjoint(statement.reads):
        return False
    stage.add(statement, "element")
    return True


def _join(stage: Stage, statement: ir.Statement) -> bool:
    """Adds the statement to the stage if it fits."""
    if len(stage.statements) >= MAX_STATEMENTS:
        return False
    members = {member.name: member for member in stage.statements}
    inner = [read for read in ir.find(ir.Read, statement.value) if read.tensor in members]
    for read in inner:
        if stage.levels[read.tensor] == "element" or read.indices != members[read.tensor].indices:
            return False

    indices, value = set(statement.indices), statement.value
    if isinstance(value, ir.Reduce):
        if indices | set(value.over) != set(stage.indices) or (stage.reduces and indices != set(stage.rows)):
            return False
        if not stage.reduces:
            stage.rows, stage.cols = statement.indices, value.over
        stage.add(statement, "reduction")
    elif indices == set(stage.indices):
        stage.add(statement, "element")
    elif inner and indices == set(stage.rows) and not value.can_fail:
        stage.add(statement, "row")
    else:
        return False
    return True
