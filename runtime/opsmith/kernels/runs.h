// A state for each lane of a work-item's STEPS vectors.

#define OPEN_RUNS(R, name) \
    R##_t name##_run[STEPS * LANES]; \
    UNROLL for (int nth = 0; nth < STEPS * LANES; nth++) name##_run[nth] = R##_none()

#define TAKE(name, state) name##_run[step * LANES + lane] = state
