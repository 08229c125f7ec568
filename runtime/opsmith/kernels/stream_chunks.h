// For the stream schedule, where whole lines would take too much local memory. Each product stages its operands as it
// goes, in *chunks* of PADDED elements of each line. The next chunk is loaded while one is multiplied. The products
// take turns, so one place serves all the rows' operands, one all the cols', and one all the weights.

#define OWN_LINES(stem) COVERING(stem##LINES, TEAMS)
#define FOR_CHUNK(stem) \
    UNROLL_STEPS for (int n = 0; n < OWN_LINES(stem); n++) UNROLL_STEPS for (int e = 0; e < stem##PADDED / TEAM; e++)
#define OWN_LINE (item / TEAM + n * TEAMS)
#define OWN_ELEMENT (member + e * TEAM)

#define OPEN_CHUNKS(stem, start, from) \
    line_t stem##sought[OWN_LINES(stem)]; \
    acc_t stem##chunk[OWN_LINES(stem)][stem##PADDED / TEAM]; \
    UNROLL_STEPS for (int n = 0; n < OWN_LINES(stem); n++) \
        stem##sought[n] = stem##line(PASSED, batch, (start) + AT_MOST(OWN_LINE, stem##LINES - 1)); \
    LOAD_CHUNK(stem, from)
#define LOAD_CHUNK(stem, from) \
    FOR_CHUNK(stem) \
        stem##chunk[n][e] = (from) + OWN_ELEMENT < stem##INNER ? ELEMENT(stem, stem##sought[n], (from) + OWN_ELEMENT) : 0
#define STAGE_CHUNK(stem) FOR_CHUNK(stem) if (OWN_LINE < stem##LINES) STAGED_AT(stem, OWN_LINE, OWN_ELEMENT) = stem##chunk[n][e]

#undef FETCH_LINES
#define FETCH_LINES(name, turn, start)
#undef HAND_OVER
#define HAND_OVER(name)
#undef RELEASE_WEIGHTS
#define RELEASE_WEIGHTS

#undef MULTIPLY_DOT
#define MULTIPLY_DOT(name, of_rows, of_cols) \
    do { \
        OPEN_CHUNKS(of_rows##_, top, 0); \
        OPEN_CHUNKS(of_cols##_, first, 0); \
        FOR_PAIRS name##_pairs[PAIR] = 0; \
        ROLLED for (uint from = 0; from < of_cols##_INNER; from += of_cols##_PADDED) { \
            STAGE_CHUNK(of_rows##_); \
            STAGE_CHUNK(of_cols##_); \
            AWAIT_GROUP; \
            LOAD_CHUNK(of_rows##_, from + of_cols##_PADDED); \
            LOAD_CHUNK(of_cols##_, from + of_cols##_PADDED); \
            MULTIPLY_BLOCKS(name##_pairs, OWN_COLS, of_cols##_PADDED, STAGED_AT(of_rows##_, OWN_ROW(r), k), \
                            STAGED_AT(of_cols##_, OWN_COL(c), k), true); \
            AWAIT_GROUP; \
        } \
    } while (0)

#undef MULTIPLY_WEIGHTS
#define MULTIPLY_WEIGHTS(name, operand, turn) \
    do { \
        OPEN_CHUNKS(operand##_, first, panel * name##_PANEL); \
        FOR_PAIRS WEIGHT_AT(name##_, OWN_COL(c), r) = name##_pairs[PAIR]; \
        UNROLL_STEPS for (uint done = 0; done < name##_PANEL; done += operand##_PADDED) { \
            STAGE_CHUNK(operand##_); \
            AWAIT_GROUP; \
            LOAD_CHUNK(operand##_, panel * name##_PANEL + done + operand##_PADDED); \
            MULTIPLY_BLOCKS((name##_held + done / TEAM * HEIGHT), operand##_PADDED / TEAM, TILE_COLS, \
                            WEIGHT_AT(name##_, k, r), STAGED_AT(operand##_, k, OWN_COL(c)), true); \
            AWAIT_GROUP; \
        } \
    } while (0)
