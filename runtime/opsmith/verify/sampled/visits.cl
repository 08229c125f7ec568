// Fills and checks large buffers where they lie. See resident.py.

#define DIGEST 0
#define POISON 1
#define REPEAT 2

typedef struct {
    ulong mode, width, fill, start, count, chunk, group, rank;  // `fill` is the poison, or the block's length
} args_t;

static inline ulong load(global const uchar *bytes, ulong at, ulong width) {
    if (width == 4) return ((global const uint *)bytes)[at];
    if (width == 2) return ((global const ushort *)bytes)[at];
    return width == 8 ? ((global const ulong *)bytes)[at] : bytes[at];
}

static inline void store(global uchar *bytes, ulong at, ulong width, ulong bits) {
    if (width == 4) ((global uint *)bytes)[at] = bits;
    else if (width == 2) ((global ushort *)bytes)[at] = bits;
    else if (width == 8) ((global ulong *)bytes)[at] = bits;
    else bytes[at] = bits;
}

// Goes through a view, whose `axes` are lengths and steps from the innermost on. The digests of any elements add up
// to a hash of their bits and places, in whatever order and by whatever views they are visited.
kernel void visit(global uchar *buffer, global const uchar *block, global const ulong *axes, global ulong *digests,
        const args_t args) {
    const ulong first = get_group_id(0) * args.chunk;
    const ulong end = first + args.chunk < args.count ? first + args.chunk : args.count;
    ulong digest = 0;
    for (ulong nth = first + get_local_id(0); nth < end; nth += args.group) {
        ulong at = 0, rest = nth, axis = 0;
        for (; axis + 1 < args.rank; axis++) {
            at += rest % axes[2 * axis] * axes[2 * axis + 1];
            rest /= axes[2 * axis];
        }
        at += rest * axes[2 * axis + 1];
        const ulong place = args.start + at;
        ulong bits = args.fill;
        if (args.mode == DIGEST) bits = load(buffer, place, args.width);
        if (args.mode == REPEAT) bits = load(block, at % args.fill, args.width);
        if (args.mode != DIGEST) store(buffer, place, args.width, bits);
        ulong mixed = bits + place * 0x9e3779b97f4a7c15ul;
        mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93ul;
        digest += mixed ^ mixed >> 32;
    }
    digests[get_group_id(0) * args.group + get_local_id(0)] = digest;
}

// Copies the elements at some places, so that they can be read at once.
kernel void pick(global const uchar *buffer, global const ulong *places, global uchar *picked, const args_t args) {
    const ulong first = get_group_id(0) * args.chunk;
    const ulong end = first + args.chunk < args.count ? first + args.chunk : args.count;
    for (ulong nth = first + get_local_id(0); nth < end; nth += args.group) {
        store(picked, nth, args.width, load(buffer, places[nth], args.width));
    }
}
