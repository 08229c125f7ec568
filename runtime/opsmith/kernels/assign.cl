// Copies between two strided arrays. Each work-item takes RUN elements, which lie GROUP apart.

typedef struct { long length, target_step, source_step; } loop_t;
typedef struct { long count, target_base, source_base; loop_t loops[RANK]; } args_t;  // the innermost loop first

KERNEL(GROUP) void assign(global TARGET *restrict target, global const SOURCE *restrict source, const args_t args) {
    const index_t first = (index_t)get_group_id(0) * GROUP * RUN + get_local_id(0);
    for (index_t nth = first; nth < first + GROUP * RUN && nth < args.count; nth += GROUP) {
        long to = args.target_base, from = args.source_base;
        index_t rest = nth;
        UNROLL for (int axis = 0; axis < RANK; axis++) {
            const index_t length = args.loops[axis].length;
            const long position = axis == RANK - 1 ? rest : rest % length;
            to += position * args.loops[axis].target_step;
            from += position * args.loops[axis].source_step;
            rest /= length;
        }
        const SOURCE bits = source[from];
        target[to] = CONVERTED(bits);
    }
}
