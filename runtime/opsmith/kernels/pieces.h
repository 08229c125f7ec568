// A contraction that is CONDENSED stores no results, but *pieces* of the reduction that follows. Vectors lie along the
// *places* that this reduction keeps, and a work-item merges some of a tile's *lines* at each. A tile has SHARES pieces
// for a place. The offset of the stored value has no step along the lines.

#define OPEN_PIECE(R) \
    totals_t piece; \
    FOR_ALL_LANES piece.lanes[lane] = R##_none()
#define PIECE_EXISTS(row, col) (ALONG_ROWS ? RESULT_EXISTS(row, 0) : (col) < COLS)
#define PIECE_NUMBER(row, col, share) \
    ((ALONG_ROWS ? (col) / TILE_COLS : phase * STRIPS + (row) / TILE_ROWS) * SHARES + (share))

// Where results are staged.
#define STAGED_SHARE ((ALONG_ROWS ? 0 : pass) * (GROUP / LINE_ITEMS) + item / LINE_ITEMS)

// In the direct schedule.
#define FOR_OWN_PLACES UNROLL_STEPS for (int place = 0; place < (ALONG_ROWS ? BLOCKS * HEIGHT : TILE_COLS); place += LANES)
#define FOR_OWN_LINES UNROLL_STEPS for (int line = 0; line < (ALONG_ROWS ? TILE_COLS : BLOCKS * HEIGHT); line++)
#define LOCATE_OWN_VECTOR(line) \
    const int i = ALONG_ROWS ? place : (line), j = ALONG_ROWS ? (line) : place; \
    const index_t row = OWN_ROW(i), col = start + j
