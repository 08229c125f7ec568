// Finds FEW ranks of a row: the first ones, or any single one. A work-group counts the digits of the row's entries,
// from the top, and follows the bin that has the last wanted rank. Once a tile holds all that can have a wanted rank,
// `sorts.h` sorts those. Entries are distinct, so the order in which they were collected does not show.

#if WIDE_KEYS
typedef ulong order_t;
#else
typedef uint order_t;
#endif
#define BINS (1 << DIGIT_BITS)
#define OWN_BINS ((BINS + GROUP - 1) / GROUP)
#define KEY_DIGITS (((WIDE_KEYS ? 64 : 32) + DIGIT_BITS - 1) / DIGIT_BITS)
#define DIGITS (KEY_DIGITS + (32 + DIGIT_BITS - 1) / DIGIT_BITS)

#if GROUP > 1
#define COUNTED(counter) atomic_inc(&counter)
#else
#define COUNTED(counter) counter++
#endif

// The bin so far has `inside` entries, which agree with the prefixes under the masks. `below` entries precede them.
#define OPEN_SELECTION(first) \
    local entry_t tile[2][TILE_SIZE]; \
    local uint bins[BINS], totals[GROUP], blocks[GROUP / 32 + 1], chosen[4]; \
    const index_t row = get_group_id(0); \
    const uint member = get_local_id(0); \
    const long last = (first) < 0 ? 0 : (first) >= (long)COLS - FEW ? (long)COLS - 1 : (first) + FEW - 1; \
    order_t key_prefix = 0, key_mask = 0; \
    uint token_prefix = 0, token_mask = 0, below = 0, inside = COLS; \
    if (member == 0) chosen[3] = 0

#define WANTED (FEW > 1 ? below + inside : inside)
#define FOR_DIGITS ROLLED for (int digit = 0; digit < DIGITS; digit++)
#define SHIFT_OF_DIGIT (((digit < KEY_DIGITS ? KEY_DIGITS : DIGITS) - 1 - digit) * DIGIT_BITS)

// A GPU loads a batch of keys before it uses any. Past the end it loads the first again.
#define BATCH (GPU ? 8 : 1)
#define FOR_BATCH UNROLL for (index_t own = 0, at = start; own < BATCH; own++, at += GROUP)
#define KEYS_FROM(first, action, value) \
    for (index_t start = first; start < COLS; start += BATCH * GROUP) { \
        order_t keys[BATCH]; \
        FOR_BATCH { \
            const index_t col = at < COLS ? at : 0; \
            keys[own] = value; \
        } \
        FOR_BATCH if (at < COLS) { \
            const index_t col = at; \
            action(keys[own]); \
        } \
    }

#if GROUP > 1
#define EACH_KEY(action, value) KEYS_FROM(member, action, value)
#else
// A lone work-item passes over each stretch whose keys all come after the wanted ranks, which takes only vector
// instructions. It learns where those end from the first digit's counts, as they grow.
// The search has a bound for llvmpipe, whose idle lanes read zeros and would never end it.
#define STRETCH 32
#define EACH_KEY(action, value) \
    { \
        order_t ceiling = key_prefix | ~key_mask; \
        index_t done = 0; \
        for (; COLS - done >= STRETCH; done += STRETCH) { \
            order_t stretch[STRETCH], least = ~(order_t)0; \
            _Pragma("clang loop unroll(disable) vectorize(enable)") for (int own = 0; own < STRETCH; own++) { \
                const size_t col = (size_t)done + own; \
                stretch[own] = value; \
                least = stretch[own] < least ? stretch[own] : least; \
            } \
            if (least <= ceiling) ROLLED for (index_t own = 0, col = done; own < STRETCH; own++, col++) action(stretch[own]); \
            if (!key_mask && WANTED > TILE_SIZE && done > last && !(done & (done - 1))) { \
                uint bin = 0; \
                for (long seen = bins[0]; seen <= last && bin < BINS - 1; seen += bins[bin]) bin++; \
                ceiling = ((order_t)(bin + 1) << (KEY_DIGITS - 1) * DIGIT_BITS) - 1; \
            } \
        } \
        KEYS_FROM(done, action, value) \
    }
#endif
#define FOR_OWN_BINS for (uint bin = member * OWN_BINS; bin < (member + 1) * OWN_BINS && bin < BINS; bin++)

#define CLEAR_BINS \
    const bool open = WANTED > TILE_SIZE; \
    if (open) FOR_OWN_BINS bins[bin] = 0; \
    barrier(CLK_LOCAL_MEM_FENCE)

#define COUNT_KEY(value) \
    do { \
        const order_t key = value; \
        const uint bin = (uint)((digit < KEY_DIGITS ? key : (order_t)col) >> SHIFT_OF_DIGIT) % BINS; \
        if ((key & key_mask) == key_prefix && ((uint)col & token_mask) == token_prefix) COUNTED(bins[bin]); \
    } while (0)

#define CHOOSE_BIN \
    barrier(CLK_LOCAL_MEM_FENCE); \
    uint total = 0; \
    if (open) FOR_OWN_BINS total += bins[bin]; \
    totals[member] = total; \
    barrier(CLK_LOCAL_MEM_FENCE); \
    if (open && member < GROUP / 32) { \
        uint sum = 0; \
        for (uint other = 0; other < 32; other++) sum += totals[member * 32 + (member + other) % 32]; \
        blocks[member] = sum; \
    } \
    barrier(CLK_LOCAL_MEM_FENCE); \
    if (total) { \
        uint before = below; \
        for (uint block = 0; block < member / 32; block++) before += blocks[block]; \
        for (uint other = member / 32 * 32; other < member; other++) before += totals[other]; \
        FOR_OWN_BINS { \
            if (before <= last && last < before + bins[bin]) chosen[0] = bin, chosen[1] = before, chosen[2] = bins[bin]; \
            before += bins[bin]; \
        } \
    } \
    barrier(CLK_LOCAL_MEM_FENCE); \
    if (open) { \
        const order_t prefix = (order_t)chosen[0] << SHIFT_OF_DIGIT, mask = (order_t)(BINS - 1) << SHIFT_OF_DIGIT; \
        if (digit < KEY_DIGITS) key_prefix |= prefix, key_mask |= mask; \
        else token_prefix |= (uint)prefix, token_mask |= (uint)mask; \
        below = chosen[1], inside = chosen[2]; \
    }

#define COLLECT_KEY(value) \
    do { \
        const order_t key = value, top = key & key_mask; \
        const uint token = (uint)col & token_mask; \
        const bool earlier = top < key_prefix || (top == key_prefix && token < token_prefix); \
        if ((FEW > 1 && earlier) || (top == key_prefix && token == token_prefix)) \
            tile[0][COUNTED(chosen[3])] = entry_of(key, (uint)col); \
    } while (0)

#define SORT_SELECTION(sorted) \
    const uint length = WANTED; \
    ORDER_TILE \
    FOR_TILE sorted[(size_t)row * COLS + (FEW > 1 ? 0 : below) + nth] = TOKEN_OF(tile[TILE_LEVELS % 2][nth])
