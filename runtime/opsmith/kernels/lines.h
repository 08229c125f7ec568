// For the map schedule, where no vector may straddle two lines of the innermost loop. Each line is a row. A
// GPU's work-item takes one vector, and a CPU's TURNS rows. The last vector of a line ends where the line does, and so
// has `repeated` lanes, which are computed again but not stored.

#undef FOR_MAP_TURNS
#undef MAP_POSITION
#if GPU
#define IN_A_LINE ((COLS + LANES - 1) / LANES)
#define FOR_MAP_TURNS \
    const index_t unit = (index_t)get_group_id(0) * GROUP + get_local_id(0); \
    const index_t row = unit / IN_A_LINE, next = unit % IN_A_LINE * LANES; \
    if (row < ROWS)
#else
#define FOR_MAP_TURNS \
    ROLLED for (index_t turn = 0, row = (index_t)get_group_id(0) * TURNS; turn < TURNS && row < ROWS; turn++, row++) \
        ROLLED for (index_t next = 0; next < COLS; next += LANES)
#endif
#define MAP_POSITION \
    const index_t first = COLS % LANES == 0 || next < COLS - LANES ? next : COLS - LANES; \
    const int repeated = next - first

#undef FLOORED
#undef FIRST_LANE
#undef LANE_SHIFT
#define FIRST_LANE(position) (long)((index_t)position - position##ALONG_LANES * lane)
#define LANE_SHIFT(position) (long)(position##ALONG_LANES * lane)
#define FLOORED(position, bound) ((bound) % position##ALIGNMENT ? position : position - lane % position##ALIGNMENT)

#undef WRITE_VECTOR
#define WRITE_VECTOR(vector, stem) \
    if (stem##MODE == UNUSED) { \
    } else if (GPU || repeated || stem##MODE != CONTIGUOUS) { \
        UNROLL for (int lane = 0; lane < LANES; lane++) if (lane >= repeated) ELEMENT_OF(stem, lane) = GET_BITS(vector, stem); \
    } else FOR_ALL_LANES START_OF(stem)[lane] = GET_BITS(vector, stem)
