// A vector of LANES elements in their stored form. For each type T there is a T_vector, with T_lane and T_set
// for one element, and T_load and T_store for all of them at an aligned address. The table of dtypes adds them.
//
// A GPU keeps narrow elements packed in 32-bit units. They then move in one wide access, take few registers,
// and nothing waits for a load before its first use. A union would not do: compilers split it at the load.

// Aligned, a vector also moves to and from local memory in one access.
#if STOWED
#define ALIGNMENT(bytes) __attribute__((aligned(bytes)))
#else
#define ALIGNMENT(bytes)
#endif

#define UNITS_IN(vector) ((int)(sizeof((vector)->units) / sizeof((vector)->units[0])))
#define UNIT(vector, nth) (vector)->units[(nth) % UNITS_IN(vector)]

#define VECTOR_TYPE(T, unit, count) \
    typedef struct { unit units[count]; } ALIGNMENT(count * sizeof(unit)) T##_vector; \
    HELPER void T##_load(T##_vector *vector, global const T##_bits *from) { \
        if (count == 1) { \
            UNIT(vector, 0) = *(global const unit *)from; \
        } else if (count == 2) { \
            const unit##2 pair = *(global const unit##2 *)from; \
            UNIT(vector, 0) = pair.s0, UNIT(vector, 1) = pair.s1; \
        } else UNROLL for (int nth = 0; nth < count; nth += 4) { \
            const unit##4 four = ((global const unit##4 *)from)[nth / 4]; \
            UNIT(vector, nth) = four.s0, UNIT(vector, nth + 1) = four.s1; \
            UNIT(vector, nth + 2) = four.s2, UNIT(vector, nth + 3) = four.s3; \
        } \
    } \
    HELPER void T##_store(const T##_vector *vector, global T##_bits *to) { \
        if (count == 1) { \
            *(global unit *)to = UNIT(vector, 0); \
        } else if (count == 2) { \
            *(global unit##2 *)to = (unit##2)(UNIT(vector, 0), UNIT(vector, 1)); \
        } else UNROLL for (int nth = 0; nth < count; nth += 4) { \
            ((global unit##4 *)to)[nth / 4] = \
                (unit##4)(UNIT(vector, nth), UNIT(vector, nth + 1), UNIT(vector, nth + 2), UNIT(vector, nth + 3)); \
        } \
    }

#define PLAIN_VECTOR(T, unit) \
    VECTOR_TYPE(T, unit, LANES) \
    HELPER T##_bits T##_lane(const T##_vector *vector, int lane) { return vector->units[lane]; } \
    HELPER void T##_set(T##_vector *vector, int lane, T##_bits bits) { vector->units[lane] = bits; }

// T_set needs a vector that starts as zeros.
#define PACKED_VECTOR(T, each) \
    VECTOR_TYPE(T, uint, (LANES + each - 1) / each) \
    HELPER T##_bits T##_lane(const T##_vector *vector, int lane) { \
        return vector->units[lane / each] >> lane % each * (32 / each); \
    } \
    HELPER void T##_set(T##_vector *vector, int lane, T##_bits bits) { \
        vector->units[lane / each] |= (uint)bits << lane % each * (32 / each); \
    }

#define VECTOR_OF(T) JOIN(T, _vector)
#define ZEROS(T) (VECTOR_OF(T)){{0}}
