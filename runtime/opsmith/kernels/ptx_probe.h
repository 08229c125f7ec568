// The kernel with which `tensor_cores.py` tries the primitives. Both operands are one tile of equal elements.

KERNEL(128) void probe(global const uint4 *chunk, global float *results) {
    local uint4 shared[64 * 8] __attribute__((aligned(1024)));
    const uint item = get_local_id(0), tile = SHARED_ADDRESS(shared);
    OPEN_COPIES;
    for (uint nth = item; nth < 64 * 8; nth += 128) { COPY_ASYNC(tile + nth * 16, chunk, 16, true); }
    COMMIT_COPIES;
    AWAIT_COPIES(0);
    float sums[TILE_COLS / 2] = {0};
#if WARPGROUPS
    SHARE_WITH_WARPGROUPS;
    barrier(CLK_LOCAL_MEM_FENCE);
    const ulong descriptor = (ulong)(tile % 0x40000 / 16 | 1 << 16) | (ulong)(1024 / 16) << 32 | 1ul << 62;
    WARPGROUP_ARRIVE;
    WARPGROUP_MULTIPLY(TILE_COLS, sums, descriptor, descriptor, false, false);
    WARPGROUP_COMMIT;
    WARPGROUP_WAIT(0);
    UNROLL for (int nth = 0; nth < TILE_COLS / 2; nth++) SETTLE(sums[nth]);
#else
    barrier(CLK_LOCAL_MEM_FENCE);
    fragment matrices;
    LOAD_MATRICES(matrices, tile + member * 16, false);
    WARP_MULTIPLY(sums, matrices, matrices, 0);
    WARP_MULTIPLY((sums + 4), matrices, matrices, 1);
#endif
    UNROLL for (int nth = 0; nth < TILE_COLS / 2; nth++) results[item * (TILE_COLS / 2) + nth] = sums[nth];
}
