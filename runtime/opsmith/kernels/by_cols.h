// For the direct schedule on a CPU, where results lie along rows of a length that varies. They leave one at a time,
// so they go col by col: cols that lie a power of two apart would evict each other from the cache.

#undef FOR_RESULT_VECTORS
#define FOR_RESULT_VECTORS(how) \
    how for (int j = 0; j < TILE_COLS; j++) how for (int i = 0; i < BLOCKS * HEIGHT; i += LANES)
