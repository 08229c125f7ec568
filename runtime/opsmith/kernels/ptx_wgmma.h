// Hopper's warpgroup-wide matrix instructions. `ptx_emulated.h` says what each of them does.
//
// The driver compiles OpenCL for a target that refuses them. So they are written as marked comments, and
// `ptx.py` builds the program again from its PTX, with the marks deleted and the target changed.

#define SHARE_WITH_WARPGROUPS asm volatile("//@fence.proxy.async.shared::cta;\n" ::: "memory")
#define WARPGROUP_ARRIVE asm volatile("//@wgmma.fence.sync.aligned;\n")
#define WARPGROUP_COMMIT asm volatile("//@wgmma.commit_group.sync.aligned;\n")
#define WARPGROUP_WAIT(pending) asm volatile("//@wgmma.wait_group.sync.aligned %0;\n" ::"n"(pending) : "memory")
#define SETTLE(sum) asm volatile("" : "+f"(sum))

#define WARPGROUP_MULTIPLY(sums, left, right, left_transposed, right_transposed) \
    asm volatile("//@wgmma.mma_async.sync.aligned.m64n" TEXT(TILE_COLS) "k16.f32." TEXT(OPERAND) "." TEXT(OPERAND) \
                 " " SUM_NAMES ", " OTHER_NAMES ";\n" \
                 : SUM_REGISTERS(sums) \
                 : "l"(left), "l"(right), "n"((int)(left_transposed)), "n"((int)(right_transposed)))

#define TF32_MULTIPLY(sums, left, right, keeps) \
    asm volatile("//@wgmma.mma_async.sync.aligned.m64n" TEXT(TILE_COLS) "k8.f32.tf32.tf32 " SUM_NAMES ", " OTHER_NAMES ";\n" \
                 : SUM_REGISTERS(sums) \
                 : "r"(fragments[left][0]), "r"(fragments[left][1]), "r"(fragments[left][2]), "r"(fragments[left][3]), \
                   "l"(right), "n"((int)(keeps)))
