// For a table of taps whose offsets move by steps that are arguments. Each entry then has a column more for each
// such step, and MORE_OF_TAP adds those up.

#undef OF_TERM
#define TAP_ENTRY(term) (taps + PHASES + 1 + (first_entry + (term) / DEPTH) * COLUMNS)
#define OF_TERM(side, nth, term) \
    (side##_OF_K(nth, (term) % DEPTH) + TAP_ENTRY(term)[side##_COLUMN + (nth)] + \
     MORE_OF_TAP(side##_COLUMN + (nth), TAP_ENTRY(term)))
