// Asynchronous copies and warp-wide matrix instructions, for NVIDIA devices from Ampere on.
// `ptx_emulated.h` says what each of them does.

#define QUOTE(text) #text
#define TEXT(macro) QUOTE(macro)
#define SHARED_ADDRESS(pointer) ((uint)(size_t)(pointer))

// The compiler can keep what it knows to be the same across a warp in the warp's own registers.
HELPER uint SAME_IN_WARP(uint value) {
    asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(value));
    return value;
}

#define COPY_ASYNC(to, from, bytes, wanted) \
    if ((bytes) == 16) \
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"((uint)(to)), "l"(from), "r"((wanted) ? 16 : 0)); \
    else asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"((uint)(to)), "l"(from), "r"((wanted) ? 8 : 0))
#define OPEN_COPIES
#define COPIES_IN_FLIGHT 0
#define COMMIT_COPIES asm volatile("cp.async.commit_group;")
#define AWAIT_COPIES(pending) asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")

typedef struct { uint units[4]; } fragment;

#define LOAD_FOUR(to, address, suffix) \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" suffix ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(to.units[0]), "=r"(to.units[1]), "=r"(to.units[2]), "=r"(to.units[3]) \
                 : "r"((uint)(address)))
#define LOAD_MATRICES(to, address_of_member, transposed) \
    do { \
        const uint member = get_local_id(0) % 32; \
        if (transposed) LOAD_FOUR(to, address_of_member, ".trans"); else LOAD_FOUR(to, address_of_member, ""); \
    } while (0)

#define WARP_MULTIPLY(sums, left, right, eight) \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." TEXT(OPERAND) "." TEXT(OPERAND) ".f32 " \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) \
                 : "r"(left.units[0]), "r"(left.units[1]), "r"(left.units[2]), "r"(left.units[3]), \
                   "r"(right.units[eight]), "r"(right.units[eight + 2]))

#define FRAGMENTS uint fragments[FRAGMENT_COUNT][4]
#define SET_FRAGMENT(nth, unit, bits) \
    do { \
        fragments[nth][unit] = bits; \
        if (WARPGROUPS) asm volatile("" : "+r"(fragments[nth][unit])); \
    } while (0)
#define RELEASE_FRAGMENTS

#define RUNS_MULTIPLY(sums, upper, lower, other) \
    UNROLL for (int unit = 0; unit < 4; unit += 2) { \
        const fragment left = {{fragments[upper][unit], fragments[lower][unit], fragments[upper][unit + 1], fragments[lower][unit + 1]}}; \
        const fragment right = {{fragments[other][unit], 0, fragments[other][unit + 1], 0}}; \
        WARP_MULTIPLY(sums, left, right, 0); \
    }

#define WARP_FRAGMENT_MULTIPLY(sums, left, right, eight) \
    do { \
        const fragment own = {{fragments[left][0], fragments[left][1], fragments[left][2], fragments[left][3]}}; \
        WARP_MULTIPLY(sums, own, right, eight); \
    } while (0)

#define WARP_TF32_MULTIPLY(sums, left, unit) \
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) \
        : "r"(fragments[left][0]), "r"(fragments[left][1]), "r"(fragments[left][2]), "r"(fragments[left][3]), \
          "r"(fragments[0][unit]), "r"(fragments[0][unit + 1]))

#define PAIR_OF(type) \
    HELPER uint type##_pair(float first, float second) { \
        uint pair; \
        asm("cvt.rn." #type "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first)); \
        return pair; \
    }
PAIR_OF(f16)
PAIR_OF(bf16)
