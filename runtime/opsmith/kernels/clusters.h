// For the row schedule, where a *cluster* of work-groups holds each row. Hopper runs them at the same time, and lets
// each write to the others' local memory. A row's team then has TEAM members in each group.

#define RANK_IN_CLUSTER ((uint)get_group_id(0) % CLUSTER)

#undef PITCH
#undef OWN_GROUP
#undef MEMBERS_BEFORE
#undef ROW_MEMORY
#undef MERGE_ROW
#define PITCH (CLUSTER * TEAM * LANES)
#define OWN_GROUP ((index_t)get_group_id(0) / CLUSTER)
#define MEMBERS_BEFORE (RANK_IN_CLUSTER * TEAM)

#define CLUSTER_ARRIVE(order) asm volatile("//@barrier.cluster.arrive" order ".aligned;\n" ::: "memory")
#define CLUSTER_WAIT asm volatile("//@barrier.cluster.wait.aligned;\n" ::: "memory")

// No group's memory may be written before it has started. Merges take turns at the two halves of the `mail`, since a
// group may be one merge ahead of another.
#define ROW_MEMORY \
    SHARED_MEMORY; \
    local ulong mail[2][TEAMS][CLUSTER][2]; \
    uint merges = 0; \
    CLUSTER_ARRIVE(".relaxed")

HELPER void send_word(local uint *to, uint rank, uint word) {
    asm volatile("//@{ .reg .b32 far; mapa.shared::cluster.u32 far, %0, %1; st.shared::cluster.u32 [far], %2; }\n"
                 ::"r"((uint)(size_t)to), "r"(rank), "r"(word) : "memory");
}

// Each group sends its state to all, and they all merge those in the same order.
#define MERGE_ROW(R, name) \
    R##_t name##_state; \
    { \
        const uint member = MEMBER; \
        MERGE_TOTALS(R, name##_totals, name##_state) \
        if (merges == 0) CLUSTER_WAIT; \
        const union { R##_t whole; uint words[sizeof(R##_t) / 4]; } own = {name##_state}; \
        if (member < CLUSTER) UNROLL for (int word = 0; word < sizeof(R##_t) / 4; word++) \
            send_word((local uint *)mail[merges % 2][team][RANK_IN_CLUSTER] + word, member, own.words[word]); \
        CLUSTER_ARRIVE(""); \
        CLUSTER_WAIT; \
        name##_state = *(local R##_t *)mail[merges % 2][team][0]; \
        UNROLL for (int rank = 1; rank < CLUSTER; rank++) \
            name##_state = R##_merge(name##_state, *(local R##_t *)mail[merges % 2][team][rank]); \
        merges++; \
    }
