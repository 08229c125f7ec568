"""Chooses the tiles of a contraction, and lays it out."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..model import Buffer
from . import walking
from .grid import Grid, Limits, ceil_div, clip, define_accesses, lane_mode, power_of_two
from .nest import Loop, Nest, Walk, count
from .policy import Choice
from .prelude import Prelude
from .taps import Product

# The verifier grants a contraction this depth. A longer sum is banked in runs of half of it.
MAX_DEPTH = 4096


def pays(product: Product) -> bool:
    """Whether tiles would hold more than padding."""
    return count(product.roles["col"]) * count(product.roles["k"]) >= 4


def local_bytes(nest: Nest, choice: Choice) -> int:
    rows, cols = choice.height * choice.teams + choice.lanes, choice.lanes * choice.steps * choice.team
    return 2 * choice.depth * (rows + cols * (choice.group > 1) + 1) * nest.problem.acc.itemsize


def is_legal(nest: Nest, product: Product, choice: Choice, limits: Limits) -> bool:
    roles = product.roles
    terms = count(roles["tap"]) * ceil_div(count(roles["k"]), choice.depth) * choice.depth
    packed = count(roles["batch"]) * (count(roles["col"]) + choice.lanes * choice.steps * choice.team) * terms
    return (
        choice.group <= limits.max_group
        and choice.lanes in (2, 4, 8, 16)[: 3 if choice.target == "gpu" else 4]
        and choice.depth % choice.lanes == 0
        and choice.depth <= MAX_DEPTH // 2
        and local_bytes(nest, choice) <= limits.local_bytes
        and terms <= (MAX_DEPTH // 2) ** 2
        and (choice.wide or max(nest.reach, packed) < 2**31)
    )


def choose(nest: Nest, product: Product, base: Choice, limits: Limits) -> Choice:
    roles = product.roles
    cols, depth = count(roles["col"]), count(roles["k"])
    itemsize = nest.problem.acc.itemsize
    if limits.smallest:
        side = 2 if limits.target == "gpu" else 1
        return replace(base, lanes=2, steps=2, height=2, depth=4, team=side, teams=side)
    if limits.target == "cpu":
        lanes = clip(min(limits.vector_bytes // itemsize, power_of_two(cols)), 2, 16) if base.literal else 4
        registers = 24 if limits.vector_bytes >= 64 else 12
        steps = min(registers // 6, ceil_div(cols, lanes)) if base.literal else 1
        slices = clip(power_of_two(depth), lanes, 64) if base.literal else 8
        return replace(base, lanes=lanes, steps=steps, height=6, depth=slices)
    if not base.literal:
        return replace(base, lanes=4, height=4, depth=8, team=4, teams=16)

    width = (
        min((128, 64, 32), key=lambda tile: ceil_div(cols, tile) * (tile + 16))
        if cols > 16
        else max(4, power_of_two(cols))
    )
    steps = 2 if width >= 64 and itemsize == 4 else 1
    team = width // (4 * steps)
    teams = min(max(16, 128 // team), limits.max_group // team)
    choice = replace(base, lanes=4, steps=steps, team=team, teams=teams, height=8 if team >= 4 else 4)
    if team == 1 and any(abs(product.left.step(loop)) == 1 for loop in roles["k"]):
        choice = replace(choice, teams=min(teams, 64))  # A shorter tile can be a whole cache line deep.
    others = count(roles["batch"]) * count(roles["phase"]) * ceil_div(cols, width)
    if others * ceil_div(count(roles["row"]), choice.height * choice.teams) < 2 * limits.compute_units:
        choice = replace(choice, height=4)
    choice = replace(choice, depth=clip(power_of_two(depth), 4, 16))
    while local_bytes(nest, choice) > limits.local_bytes and choice.depth > 4:
        choice = replace(choice, depth=choice.depth // 2)
    return choice


def grid(nest: Nest, product: Product, choice: Choice, limits: Limits) -> Grid:
    prelude = Prelude(nest, choice)
    prelude.common(limits.effort(choice), limits.nvidia)
    prelude.vectors()
    roles = product.roles
    batches, phases, rows, cols, taps, depth = map(count, roles.values())
    tile_cols = choice.lanes * choice.steps * choice.team
    panels, strips = ceil_div(cols, tile_cols), ceil_div(rows, choice.height * choice.teams)
    slices = ceil_div(depth, choice.depth)
    packed = batches * panels * taps * slices * choice.depth * tile_cols
    repack_group = min(limits.max_group, 4 if limits.smallest else 128)

    for name, value in {"ROWS": rows, "STRIPS": strips, "PACKED_SIZE": packed}.items():
        prelude.macro(name, prelude.argument(name.lower(), value))
    sizes = {
        "COLS": cols,
        "DEPTH": depth,
        "SLICES": slices,
        "PANELS": panels,
        "PHASES": phases,
        "TAP_COUNT": taps,
    }
    for name, value in sizes.items():
        prelude.macro(name, prelude.size(name.lower(), value))
    long = int(product.valid.sum(axis=1).max()) * depth > MAX_DEPTH
    prelude.define(HEIGHT=choice.height, TILE_DEPTH=choice.depth, REPACK_GROUP=repack_group)
    prelude.define(
        SPILL=long * MAX_DEPTH // 2 // choice.depth, SHALLOW=not choice.literal or depth % choice.depth != 0
    )
    _define_operands(prelude, product)
    own = _define_results(prelude, product)

    return Grid(
        prelude,
        (*walking.HEADERS, *walking.VECTOR_HEADERS, "products.h"),
        {
            "repack": (ceil_div(packed, repack_group), repack_group),
            "main": (batches * strips * phases * panels, choice.group),
        },
        {Buffer("packed"): packed * nest.problem.acc.itemsize, **own},
        {Buffer("taps"): product.table().astype(np.int64 if choice.wide else np.int32)},
        flops=2 * batches * rows * cols * depth * int(product.valid.sum()),
    )


def _define_operands(prelude: Prelude, product: Product) -> None:
    nest, choice, roles = prelude.nest, prelude.choice, product.roles
    contraction = nest.stage.contraction
    assert contraction

    def over(*names: str) -> dict[str, list[Loop]]:
        return {name: roles[name] for name in names}

    layout = nest.layouts.get(contraction.right)
    right = Walk.over(layout, contraction.right_indices) if layout else Walk(0, {})
    terms = prelude.terms("right", over("batch", "tap", "k", "col"), right.step)
    prelude.offset("RIGHT_AT(tap, k, col)", [prelude.argument("right_start", right.base), *terms])

    layout = nest.layouts.get(contraction.left)
    base, itemsize = (layout.base, layout.dtype.itemsize) if layout else (0, 0)
    left = product.left
    terms = prelude.terms("left", over("batch", "row"), left.step)
    prelude.offset("LEFT_AT(row)", [prelude.argument("left_start", base), *terms])
    prelude.offset("DEPTH_AT(k)", prelude.terms("left", over("k"), left.step))
    along_k = Walk(base, {(loop.index, loop.axis): left.step(loop) for loop in roles["k"]}, itemsize)
    shifts = [*left.shifts[product.valid], *map(left.step, roles["batch"] + roles["row"])]
    aligned = (
        choice.target == "gpu"
        and lane_mode(along_k, roles["k"], [], choice.lanes) == "ALIGNED"
        and count(roles["k"]) % choice.lanes == 0
        and not np.any(np.array(shifts, np.int64) % choice.lanes)
    )
    depth_first = choice.group == 1 or any(abs(left.step(loop)) == 1 for loop in roles["k"])
    prelude.define(LEFT_MODE="ALIGNED" if aligned else "SCATTERED", DEPTH_FIRST=depth_first)

    prelude.define(CHECKS=len(product.checks), EXCLUDING=product.excluding)
    coordinates, limits = [], []
    for number, (coordinate, length) in enumerate(product.checks):
        coordinates.append(
            " + ".join(prelude.terms(f"check{number}", over("batch", "row"), coordinate.step)) or "0"
        )
        limits.append(prelude.size(f"limit{number}", length))
    prelude.table("COORDINATE(check, row)", "check", coordinates)
    prelude.table("LIMIT(check)", "check", limits)


def _define_results(prelude: Prelude, product: Product) -> dict[Buffer, int]:
    """Defines where results go, and returns the bytes of those that later stages read."""
    nest, choice = prelude.nest, prelude.choice
    roles = {role: product.roles[role] for role in ("batch", "phase", "row", "col")}
    rows_first = choice.group > 1 and bool(nest.loops) and nest.loops[-1] not in roles["col"]
    along_rows = rows_first and not roles["phase"] and choice.height % choice.lanes == 0
    along = "row" if along_rows else "col"
    ragged = not choice.literal or count(roles[along]) % choice.lanes != 0
    prelude.define(SWEEPS=False, ROWS_FIRST=rows_first, ALONG_ROWS=along_rows, RAGGED=ragged)
    define_accesses(prelude, roles, along)

    tests = ["(row) < ROWS"]
    for number, loop in enumerate(product.overhang):
        coordinate = Walk(0, {(loop.index, loop.axis): 1})
        terms = prelude.terms(
            f"overhang{number}", {role: roles[role] for role in ("phase", "row")}, coordinate.step
        )
        tests.append(f"{' + '.join(terms)} < {prelude.size(f'end{number}', loop.length)}")
    prelude.macro("ROW_EXISTS(row)", f"({' && '.join(tests)})")
    own = (Buffer("scratch", name) for name in nest.exports)
    return {buffer: nest.layouts[buffer].nbytes for buffer in own}
