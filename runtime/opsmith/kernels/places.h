// Reads at computed indices, of buffers that the kernel does not write.
//
// Each coordinate comes as what a vector's lanes and a window's terms have `shared`, and a constant that is their
// `own`. The shared part is a multiple of the lowest bit of `multiple`. If it is so aligned along memory, the element
// comes in a `unit` of up to the buffer's UNIT elements. All that lie in one unit then have one load, and one check.

#define LOCATE(place, buffer, unrolled) \
    const int place##most = unrolled ? buffer##_UNIT : 1; \
    index_t place##at = buffer##_BASE, place##past = 0; \
    int place##unit = 1, place##within = 0; \
    bool place##inside = true

#define LOWEST_BIT(number) ((number) & -(number))
#define UNIT_ALONG(place, step, multiple) (place##most > 1 && (step) == 1 ? LOWEST_BIT((multiple) | place##most) : 1)

#define MOVE(place, step, shared, own, multiple) \
    do { \
        const long unit = UNIT_ALONG(place, step, multiple); \
        place##at += (index_t)(shared) * (step); \
        place##past += (index_t)((own) & -unit) * (step); \
        if (unit > 1) place##unit = unit, place##within = (own) & (unit - 1); \
    } while (0)

#define MOVE_WITHIN(place, step, shared, own, multiple, test, length) \
    do { \
        const long coordinate = shared; \
        MOVE(place, step, coordinate, own, multiple); \
        place##inside &= test(coordinate + ((own) & -UNIT_ALONG(place, step, multiple)), length); \
    } while (0)

#if GPU
// `at + past`, such that a constant `past` folds into the load. `at` alone may lie before the buffer.
#if WIDE_OFFSETS
#define PAST(at, past) ((at) + (past))
#else
#define PAST(at, past) (((int)(past) < 0 ? (long)(at) : (long)(int)(at)) + (int)(past))
#endif

// NVIDIA's compiler would branch around the load, and could then share none.
#if NVIDIA
#define LOAD_IF(form, outputs) \
    asm("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.nc." form " " outputs ", [%4]; }" \
        : "+r"(a), "+r"(b), "+r"(c), "+r"(d) : "l"(from), "r"((uint)wanted))
HELPER uint4 words_if(bool wanted, global const uchar *from, int bytes) {
    uint a = 0, b = 0, c = 0, d = 0;
    if (bytes == 1) LOAD_IF("u8", "%0");
    else if (bytes == 2) LOAD_IF("u16", "%0");
    else if (bytes == 4) LOAD_IF("u32", "%0");
    else if (bytes == 8) LOAD_IF("v2.u32", "{%0, %1}");
    else LOAD_IF("v4.u32", "{%0, %1, %2, %3}");
    return (uint4)(a, b, c, d);
}
#else
HELPER uint4 words_if(bool wanted, global const uchar *from, int bytes) {
    uint4 words = 0;
    if (!wanted) return words;
    if (bytes == 16) words = *(global const uint4 *)from;
    else if (bytes == 8) words = (uint4)(*(global const uint2 *)from, 0, 0);
    else words.s0 = bytes == 4 ? *(global const uint *)from : bytes == 2 ? *(global const ushort *)from : *from;
    return words;
}
#endif

#define HOW_TO_READ(place, buffer) place##unit, place##within
#define READER(T) \
    HELPER T##_bits T##_read_if(bool wanted, global const T##_bits *buffer, index_t at, index_t past, int unit, int within) { \
        if (!NVIDIA && unit == 1) return wanted ? buffer[PAST(at, past)] : 0; \
        global const T##_bits *from = buffer + (NVIDIA || wanted ? PAST(at, past) : 0); \
        const union { uint4 words; T##_bits elements[16 / sizeof(T##_bits)]; } loaded = { \
            words_if(wanted, (global const uchar *)from, unit * sizeof(T##_bits))}; \
        return loaded.elements[within]; \
    }
#else
// A CPU reads the buffer's first element in place of one that is not wanted, if it HAS_FIRST. That spares a branch.
// Intel's compiler makes masked loads of the branch, which are quicker.
#ifdef INTEL_CPU
#define HOW_TO_READ(place, buffer) false
#else
#define HOW_TO_READ(place, buffer) buffer##_HAS_FIRST
#endif
#define READER(T) \
    HELPER T##_bits T##_read_if(bool wanted, global const T##_bits *buffer, index_t at, index_t past, bool filled) { \
        if (!filled) return wanted ? buffer[at + past] : 0; \
        const T##_bits bits = buffer[wanted ? at + past : 0]; \
        return wanted ? bits : 0; \
    }
#endif

// Zero, unless the element is `wanted` and in range. The table of dtypes adds a READER for each.
#define READ_PLACE(place, buffer, wanted) \
    JOIN(buffer##_TYPE, _unpack)( \
        JOIN(buffer##_TYPE, _read_if)(place##inside & (wanted), buffer, place##at, place##past, HOW_TO_READ(place, buffer)))
