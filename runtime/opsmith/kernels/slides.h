// For a block of the direct schedule that slides over a run of terms, as overlapping windows do. Each term has its
// own checks.
//
// Each quantity of an element is what the block and the run have `shared`, and a constant that is its `own`. So the
// compiler sees which elements are the same, and loads them once. The shared part is a multiple of the quantity's
// UNIT. All the elements in one unit of the offset come in one load, and all in one of a coordinate have one check.

#define left_FIRST 0
#define right_FIRST p

#define READ_SLID(side, later) \
    acc_vector side##_factors[side##_COUNT]; \
    FOR_OWN(side) { \
        index_t shared[side##_CHECKS + 1], own[side##_CHECKS + 1], within = 0; \
        FOR_QUANTITIES(side) { \
            shared[nth] = side##_places[side##_FIRST][nth] + side##_term[nth] - side##_OWN(nth, 0); \
            own[nth] = side##_OWN(nth, p) + (later) * side##_INNER(nth); \
            if (nth == 0) within = own[nth] % side##_UNIT(nth); \
            own[nth] -= own[nth] % side##_UNIT(nth); \
        } \
        LOCATE_ELEMENT(side, shared, own, true); \
        const bool wanted = side##_GIVEN && counts && inside; \
        global const side##_bits *from = ADDRESS(side, 0) + (NVIDIA || wanted ? PAST(shared[0], own[0]) : 0); \
        const union { uint4 words; side##_run runs[16 / sizeof(side##_run)]; } loaded = { \
            words_if(wanted, (global const uchar *)from, side##_UNIT(0) * sizeof(side##_run))}; \
        side##_run run = loaded.runs[within]; \
        SET_FACTORS(side, run); \
    }

#undef ADD_PRODUCTS
#define ADD_PRODUCTS(term, interior) \
    do { \
        READ_SLID(right, term); \
        READ_SLID(left, term); \
        FOR_BLOCK sums[i][j] += left_factors[i] * right_factors[j]; \
    } while (0)
