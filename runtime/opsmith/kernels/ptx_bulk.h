// Hopper's bulk tensor copies, and the barriers in local memory that count them. `bulk.h` has their emulation.

#define HOPPER(text) "//@" text ";\n"
#define AWAIT_WARP asm volatile("bar.warp.sync -1;" ::: "memory")
#define SET_REGISTERS(change, count) asm volatile(HOPPER("setmaxnreg." change ".sync.aligned.u32 " TEXT(count)))

#define OPEN_BARRIER(barrier, count) asm volatile(HOPPER("mbarrier.init.shared::cta.b64 [%0], %1") ::"r"(barrier), "r"(count))
#define EXPECT_BYTES(barrier, bytes) \
    asm volatile(HOPPER("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1") ::"r"(barrier), "r"(bytes) : "memory")

// A barrier's phases alternate. This waits for the end of the latest one of a parity.
HELPER void AWAIT_PHASE(uint barrier, uint parity) {
    uint ended;
    do {
        asm volatile("//@{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }\n"
                     : "=r"(ended) : "r"(barrier), "r"(parity) : "memory");
    } while (!ended);
}

#if CLUSTER > 1
#define ARRIVE(barrier, rank) \
    asm volatile("//@{ .reg .b32 a; mapa.shared::cluster.u32 a, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [a]; }\n" \
                 ::"r"(barrier), "r"(rank) : "memory")
#define AWAIT_CLUSTER asm volatile(HOPPER("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned") ::: "memory")
#else
#define ARRIVE(barrier, rank) asm volatile(HOPPER("mbarrier.arrive.shared::cta.b64 _, [%0]") ::"r"(barrier) : "memory")
#define AWAIT_CLUSTER barrier(CLK_LOCAL_MEM_FENCE)
#endif
#define PUBLISH_BARRIERS asm volatile(HOPPER("fence.mbarrier_init.release.cluster") ::: "memory")

// A *map* describes a tensor of three axes, and the box that one copy takes. One warp writes it in local memory, and
// then publishes it. So the host prepares nothing, and OpenCL's launches serve too.
#define FIELD(name, bits) "tensormap.replace.tile." name ".shared::cta.b1024." bits " [%0], "
#define SET_FIELD(draft, name, value) asm volatile(HOPPER(FIELD(name, "b32") value) ::"r"(draft) : "memory")
#define SET_AXIS(draft, axis, length, box) \
    asm volatile(HOPPER(FIELD("global_dim", "b32") axis ", %1; " FIELD("box_dim", "b32") axis ", %2; " \
                        FIELD("element_stride", "b32") axis ", 1") ::"r"(draft), "r"((uint)(length)), "r"((uint)(box)) : "memory")
#define WRITE_MAP(draft, side) \
    do { \
        asm volatile(HOPPER(FIELD("global_address", "b64") "%1; " FIELD("global_stride", "b64") "0, %2; " FIELD("global_stride", "b64") "1, %3") \
                     ::"r"(draft), "l"(ADDRESS(side, side##_FIRST)), "l"((ulong)side##_LINE_STEP * sizeof(side##_bits)), \
                       "l"((ulong)side##_BATCH_STEP * sizeof(side##_bits)) : "memory"); \
        SET_FIELD(draft, "rank", "2"); \
        SET_AXIS(draft, "0", side##_ALONG_TERMS ? DEPTH : side##_LENGTH, TILE_DEPTH); \
        SET_AXIS(draft, "1", side##_ALONG_TERMS ? side##_LENGTH : DEPTH, side##_ALONG_TERMS ? side##_BOX : TILE_DEPTH); \
        SET_AXIS(draft, "2", side##_BATCHES, 1); \
        if (sizeof(side##_bits) == 2) SET_FIELD(draft, "elemtype", "1"); else SET_FIELD(draft, "elemtype", "0"); \
        SET_FIELD(draft, "interleave_layout", "0"); \
        SET_FIELD(draft, "swizzle_mode", "3"); \
        SET_FIELD(draft, "fill_mode", "0"); \
    } while (0)
#define PUBLISH_MAP(map, draft) \
    asm volatile(HOPPER("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128") \
                 ::"l"(map), "r"(draft) : "memory")
#define ACQUIRE_MAP(map) \
    asm volatile(HOPPER("fence.proxy.tensormap::generic.acquire.gpu [%0], 128; cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0") \
                 ::"l"(map) : "memory")

// Copies a box, with zeros for what lies outside the tensor. With `shared_out`, each work-group of the cluster gets it.
#define BULK_COPY "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
#define COPY_BOX(side, to, along, across, member, barrier, shared_out) \
    if (shared_out) \
        asm volatile(HOPPER(BULK_COPY ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6") ::"r"(to), "l"(side##_map), \
                     "r"((uint)(along)), "r"((uint)(across)), "r"((uint)(member)), "r"(barrier), "h"((ushort)((1 << CLUSTER) - 1)) : "memory"); \
    else asm volatile(HOPPER(BULK_COPY " [%0], [%1, {%2, %3, %4}], [%5]") ::"r"(to), "l"(side##_map), \
                      "r"((uint)(along)), "r"((uint)(across)), "r"((uint)(member)), "r"(barrier) : "memory")

// Adds 64 rows by 32 terms times 32 terms by TILE_COLS cols, of one byte each. Without `keeps` the sums start anew.
#define OF_INTEGERS(a, b, c, d, e, f) a ", " b ", " c
#define OF_FLOATS(a, b, c, d, e, f) a ", " b ", " c ", 1, 1"
#if INTEGERS
#define BYTES_MULTIPLY(sums, left, right, keeps) \
    asm volatile(WGMMA(TILE_COLS, "k32.s32." BYTE_TYPES, OF_INTEGERS) : SUMS_AS(TILE_COLS, "+r", sums) \
                 : "l"(left), "l"(right), "n"((int)(keeps)))
#undef SETTLE
#define SETTLE(sum) asm volatile("" : "+r"(sum))
#else
#define BYTES_MULTIPLY(sums, left, right, keeps) \
    asm volatile(WGMMA(TILE_COLS, "k32.f32." BYTE_TYPES, OF_FLOATS) : SUMS_AS(TILE_COLS, "+f", sums) \
                 : "l"(left), "l"(right), "n"((int)(keeps)))
#endif
