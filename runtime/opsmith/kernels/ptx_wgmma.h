// Hopper's warpgroup-wide matrix instructions. `ptx_emulated.h` says what each of them does.
//
// The driver compiles OpenCL for a target that refuses them. So they are written as marked comments, and
// `ptx.py` builds the program again from its PTX, with the marks deleted and the target changed.

#define SHARE_WITH_WARPGROUPS asm volatile("//@fence.proxy.async.shared::cta;\n" ::: "memory")
#define WARPGROUP_ARRIVE asm volatile("//@wgmma.fence.sync.aligned;\n")
#define WARPGROUP_COMMIT asm volatile("//@wgmma.commit_group.sync.aligned;\n")
#define WARPGROUP_WAIT(pending) asm volatile("//@wgmma.wait_group.sync.aligned %0;\n" ::"n"(pending) : "memory")
#define SETTLE(sum) asm volatile("" : "+f"(sum))

// Inline PTX must spell out each register, so the prelude has these for each number of cols: the names of the sums,
// their constraints, and a macro that passes the names of the next six operands to one of the forms below.
#define WGMMA(cols, types, form) \
    "//@wgmma.mma_async.sync.aligned.m64n" TEXT(cols) types " " JOIN(SUM_NAMES_, cols) ", " JOIN(NEXT_NAMES_, cols)(form) ";\n"
#define SUMS_AS(cols, constraint, sums) JOIN(SUM_REGISTERS_, cols)(constraint, sums)
#define OF_16_BITS "k16.f32." TEXT(OPERAND) "." TEXT(OPERAND)
#define FRAGMENT_REGISTERS(nth) "r"(fragments[nth][0]), "r"(fragments[nth][1]), "r"(fragments[nth][2]), "r"(fragments[nth][3])

#define ADDING(a, b, c, d, e, f) a ", " b ", 1, 1, 1, " c ", " d
#define WARPGROUP_MULTIPLY(cols, sums, left, right, left_transposed, right_transposed) \
    asm volatile(WGMMA(cols, OF_16_BITS, ADDING) : SUMS_AS(cols, "+f", sums) \
                 : "l"(left), "l"(right), "n"((int)(left_transposed)), "n"((int)(right_transposed)))

#define STARTING(a, b, c, d, e, f) a ", " b ", 0, 1, 1, 0, 0"
#define WARPGROUP_START(cols, sums, left, right) \
    asm volatile(WGMMA(cols, OF_16_BITS, STARTING) : SUMS_AS(cols, "=f", sums) : "l"(left), "l"(right))

#define FROM_FRAGMENT(a, b, c, d, e, f) "{" a ", " b ", " c ", " d "}, " e ", " f ", 1, 1"
#define ACROSS_FROM_FRAGMENT(a, b, c, d, e, f) FROM_FRAGMENT(a, b, c, d, e, "1") ", 1"
#define FRAGMENT_MULTIPLY(cols, sums, left, right) \
    asm volatile(WGMMA(cols, OF_16_BITS, ACROSS_FROM_FRAGMENT) : SUMS_AS(cols, "+f", sums) : FRAGMENT_REGISTERS(left), "l"(right))

#define TF32_MULTIPLY(sums, left, right, keeps) \
    asm volatile(WGMMA(TILE_COLS, "k8.f32.tf32.tf32", FROM_FRAGMENT) : SUMS_AS(TILE_COLS, "+f", sums) \
                 : FRAGMENT_REGISTERS(left), "l"(right), "n"((int)(keeps)))
