// For the row schedule, where rows do not start at aligned addresses. The STEPS take whole, aligned vectors only.
// The cols before and after those are dealt out over the team, one for each member in each of END_STEPS more steps.
// Such a col counts as a partial vector that has only its first lane.

#define HEAD min((index_t)((LANES - SHIFT(row)) % LANES), (index_t)COLS)
#define END_COL(nth) ((nth) + ((nth) < HEAD ? 0 : (COLS - HEAD) / LANES * LANES))

#undef COL
#define COL \
    (step < STEPS ? COL_AT(block, step) + SHIFT(row) + HEAD : END_COL((index_t)(step - STEPS) * TEAM + member))

#undef LANE_EXISTS
#define LANE_EXISTS (lane == 0)

#undef FOR_VECTORS
#define FOR_VECTORS \
    UNROLL for (int whole = 1; whole >= 0; whole--) \
        UNROLL for (int step = whole ? 0 : STEPS; step < (whole ? STEPS : STEPS + END_STEPS); step++) \
            if (active && (whole ? COL + LANES <= COLS : block == 0 && COL < COLS))

#undef TILE_LENGTH
#define TILE_LENGTH(stem) (stem##KEEP == HELD ? STEPS + END_STEPS : 1)
