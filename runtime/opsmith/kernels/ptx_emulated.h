// The primitives of `ptx_mma.h` and `ptx_wgmma.h` in portable OpenCL C, so that any device can test the tile logic.
// Addresses are offsets into the kernel's `shared`. Everything completes at once, and sums round as IEEE's do.

#define SHARED_ADDRESS(pointer) 0u
#define SAME_IN_WARP(value) (value)
typedef JOIN(OPERAND, _bits) operand_bits;
#define OPERAND_AT(address) JOIN(OPERAND, _unpack)(((local const operand_bits *)shared)[(address) / sizeof(operand_bits)])

// Copies 8 or 16 aligned bytes to local memory, or where they are not wanted, zeros. Bit n of `in_flight` says that
// a copy of the group n commits ago is not yet awaited.
#define OPEN_COPIES uint in_flight = 0
#define COPIES_IN_FLIGHT in_flight
#define COPY_ASYNC(to, from, bytes, wanted) \
    do { \
        in_flight |= 1; \
        for (int unit = 0; unit < (bytes) / 8; unit++) \
            ((local uint2 *)shared)[(to) / 8 + unit] = (wanted) ? ((global const uint2 *)(from))[unit] : (uint2)0; \
    } while (0)
#define COMMIT_COPIES in_flight <<= 1
#define AWAIT_COPIES(pending) in_flight &= (2u << (pending)) - 1

// Four 8 x 8 matrices, whose 32 lines of 16 bytes are named by the 32 members of a warp.
typedef struct { uint lines[32]; bool transposed; } fragment;

#define LOAD_MATRICES(to, address_of_member, is_transposed) \
    do { \
        for (uint member = 0; member < 32; member++) to.lines[member] = address_of_member; \
        to.transposed = is_transposed; \
    } while (0)

HELPER float in_matrix(local const void *shared, const fragment *from, uint matrix, uint row, uint col) {
    return OPERAND_AT(from->lines[matrix * 8 + (from->transposed ? col : row)] + (from->transposed ? row : col) * 2);
}

// Adds one term to a work-item's sums. Those are in two rows, and in two of every 8 cols from `first_col`.
#define ADD_OUTER(cols, sums, left_factor, right_factor) \
    do { \
        float of_rows[2]; \
        for (uint lower = 0; lower < 2; lower++) of_rows[lower] = left_factor; \
        for (uint first_col = 0; first_col < (cols); first_col += 8) for (uint odd = 0; odd < 2; odd++) { \
            const float of_col = right_factor; \
            sums[first_col / 2 + odd] += of_rows[0] * of_col; \
            sums[first_col / 2 + odd + 2] += of_rows[1] * of_col; \
        } \
    } while (0)

// Adds 16 rows by 16 terms times 16 terms by 8 cols. The right side is matrices `eight` and `eight + 2`.
#define WARP_MULTIPLY(sums, left, right, eight) \
    for (uint k = 0, me = get_local_id(0) % 32; k < 16; k++) \
        ADD_OUTER(8, sums, in_matrix(shared, &left, lower + k / 8 * 2, me / 4, k % 8), \
                  in_matrix(shared, &right, eight + k / 8 * 2, me % 4 * 2 + odd, k % 8))

// The address of an element of a matrix that a descriptor with the 128-byte swizzle names.
HELPER uint described_at(ulong descriptor, bool transposed, uint place, uint term) {
    const uint start = (descriptor & 0x3fff) * 16;
    const uint leading = (descriptor >> 16 & 0x3fff) * 16, stride = (descriptor >> 32 & 0x3fff) * 16;
    const uint line = transposed ? term : place;
    const uint along = transposed ? place / 64 * leading + place % 64 * 2 : term * sizeof(operand_bits);
    const uint address = start + line / 8 * stride + line % 8 * 128 + along;
    return address ^ address / 128 % 8 * 16;
}

HELPER float described(local const void *shared, ulong descriptor, bool transposed, uint place, uint term) {
    return OPERAND_AT(described_at(descriptor, transposed, place, term));
}

// Adds 64 rows by 16 terms times 16 terms by `cols`.
#define WARPGROUP_MULTIPLY(cols, sums, left, right, left_transposed, right_transposed) \
    for (uint nth = 0, me = get_local_id(0) % 128; nth < 16; nth++) \
        ADD_OUTER(cols, sums, described(shared, left, left_transposed, me / 32 * 16 + me % 32 / 4 + lower * 8, nth), \
                  described(shared, right, right_transposed, first_col + me % 4 * 2 + odd, nth))

// The same, in place of the sums so far.
#define WARPGROUP_START(cols, sums, left, right) \
    do { \
        for (uint own = 0; own < (cols) / 2; own++) sums[own] = 0; \
        WARPGROUP_MULTIPLY(cols, sums, left, right, false, false); \
    } while (0)

// Each work-item has FRAGMENT_COUNT fragments of four registers. Tensor cores read those of its whole warp, so here
// they lie in local memory, and RELEASE_FRAGMENTS parts the writes from the reads.
#define FRAGMENTS local uint fragments[GROUP][FRAGMENT_COUNT][4]
#define SET_FRAGMENT(nth, unit, bits) fragments[get_local_id(0)][nth][unit] = bits
#define RELEASE_FRAGMENTS barrier(CLK_LOCAL_MEM_FENCE)
#define FRAGMENT_OF(place, quarter, nth) fragments[get_local_id(0) / 32 * 32 + (place) * 4 + (quarter)][nth]

// Adds 16 places by 32 terms times 32 terms by 8 places. A fragment is a run of 8 terms of one of 8 places.
#define IN_FRAGMENT(place, nth, k) JOIN(OPERAND, _unpack)((ushort)(FRAGMENT_OF(place, k / 8, nth)[k % 8 / 2] >> k % 2 * 16))
#define RUNS_MULTIPLY(sums, upper, lower, other) \
    for (uint own = 0, me = get_local_id(0) % 32; own < 4; own++) ROLLED for (uint k = 0; k < 32; k++) \
        sums[own] += IN_FRAGMENT(me / 4, own < 2 ? upper : lower, k) * IN_FRAGMENT(me % 4 * 2 + own % 2, other, k)

// As WARPGROUP_MULTIPLY with a transposed right side, and as WARP_MULTIPLY, but the left side is a fragment.
#define IN_ROWS(nth, lower, k) \
    JOIN(OPERAND, _unpack)((ushort)(FRAGMENT_OF(me / 4, k % 8 / 2, nth)[k / 8 * 2 + lower] >> k % 2 * 16))
#define FRAGMENT_MULTIPLY(cols, sums, left, right) \
    for (uint term = 0, me = get_local_id(0) % 32; term < 16; term++) \
        ADD_OUTER(cols, sums, IN_ROWS(left, lower, term), described(shared, right, true, first_col + me % 4 * 2 + odd, term))
#define WARP_FRAGMENT_MULTIPLY(sums, left, right, eight) \
    for (uint term = 0, me = get_local_id(0) % 32; term < 16; term++) \
        ADD_OUTER(8, sums, IN_ROWS(left, lower, term), in_matrix(shared, &right, eight + term / 8 * 2, me % 4 * 2 + odd, term % 8))

// Multiplies 64 rows by 8 terms, from fragments, with 8 terms by TILE_COLS cols. Factors are cut to 11 bits.
#define AS_TF32(bits) as_float((bits) & 0xffffe000u)
#define TF32_MULTIPLY(sums, left, right, keeps) \
    do { \
        if (!(keeps)) for (uint own = 0; own < TILE_COLS / 2; own++) sums[own] = 0; \
        ROLLED for (uint k = 0, me = get_local_id(0) % 32; k < 8; k++) \
            ADD_OUTER(TILE_COLS, sums, AS_TF32(FRAGMENT_OF(me / 4, k % 4, left)[k / 4 * 2 + lower]), \
                      AS_TF32(as_uint(described(shared, right, false, first_col + me % 4 * 2 + odd, k)))); \
    } while (0)

// Adds 16 rows by 8 terms times 8 terms by 8 cols. The right side is two units of fragment 0.
#define WARP_TF32_MULTIPLY(sums, left, unit) \
    ROLLED for (uint own = 0, me = get_local_id(0) % 32; own < 4; own++) ROLLED for (uint term = 0; term < 8; term++) \
        sums[own] += AS_TF32(FRAGMENT_OF(me / 4, term % 4, left)[term / 4 * 2 + own / 2]) * \
                     AS_TF32(FRAGMENT_OF(me % 4 * 2 + own % 2, term % 4, 0)[unit + term / 4])

#define SHARE_WITH_WARPGROUPS
#define WARPGROUP_ARRIVE
#define WARPGROUP_COMMIT
#define WARPGROUP_WAIT(pending)
#define SETTLE(sum)

// Two sums, rounded and packed.
#define f16_pair(first, second) (f16_pack(first) | (uint)f16_pack(second) << 16)
#define bf16_pair(first, second) (bf16_pack(first) | (uint)bf16_pack(second) << 16)
