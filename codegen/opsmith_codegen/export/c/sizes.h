// Solves a call's dims from the shapes of its inputs, by the rules of opsmith's `sizes.py`.

#define OPSMITH_FOR_WORDS(word, call, tensor) \
    for (const opsmith_word *word = (call)->op->words + (call)->op->tensors[tensor].first_word, \
                            *word##_end = word + (call)->op->tensors[tensor].words; \
         word < word##_end; word++)

// The leader of the group that a word is, or -1.
static inline int opsmith_leader(const opsmith_call *call, const opsmith_word *word) {
    return call->op->dims[call->op->slots[word->first]].leader;
}

// The axes that a word stands for, or -1 while that is open.
static inline int opsmith_word_rank(const opsmith_call *call, const opsmith_word *word) {
    const int leader = opsmith_leader(call, word);
    return leader >= 0 ? call->ranks[leader] : !(word->optional && call->lacks[word->kind] > 0);
}

static inline int opsmith_unknowns(const opsmith_call *call, const opsmith_word *word) {
    int count = 0;
    for (int slot = word->first; slot < word->first + word->count; slot++)
        count += !opsmith_dim_value(call, call->op->slots[slot])->known;
    return count;
}

static inline int opsmith_broadcasts(const opsmith_call *call, int tensor) {
    OPSMITH_FOR_WORDS(word, call, tensor) if (word->broadcast) return call->operands[tensor].given;
    return 0;
}

static inline opsmith_status opsmith_mismatch(opsmith_call *call, int tensor) {
    const opsmith_declaration *declared = &call->op->tensors[tensor];
    opsmith_fail(call->message, OPSMITH_BAD_SHAPE, "%s: expected shape [%s], got ", declared->name,
                 declared->shape_text);
    opsmith_add_shape(call->message, call->operands[tensor].view.rank, call->operands[tensor].view.shape);
    return opsmith_explain(call, OPSMITH_BAD_SHAPE);
}

typedef struct {
    int low, high;   // the tensor's fewest and most axes, the optional ones included
    int optional;
    int open, uses;  // the group whose rank it could decide, and how often it has that
    int waits;
} opsmith_ranks;

static inline opsmith_ranks opsmith_ranks_of(const opsmith_call *call, int tensor) {
    opsmith_ranks found = {0, 0, 0, -1, 0, 0};
    OPSMITH_FOR_WORDS(word, call, tensor) {
        const int leader = opsmith_leader(call, word), rank = leader < 0 ? 1 : call->ranks[leader];
        found.optional += word->optional;
        found.low += rank < 0 ? call->op->dims[leader].low : rank;
        found.high += rank < 0 ? call->op->dims[leader].high : rank;
        if (rank >= 0) continue;
        found.waits |= (found.uses && found.open != leader) || call->op->dims[leader].rank_param >= 0;
        found.open = leader;
        found.uses++;
    }
    return found;
}

// Zero times anything is zero, so a factor beside a zero waits for an input that has it as a whole axis.
static inline int opsmith_stands_alone(const opsmith_call *call, int dim) {
    for (int tensor = 0; tensor < call->op->tensor_count; tensor++) {
        if (!call->operands[tensor].given || call->op->tensors[tensor].role == 'o') continue;
        OPSMITH_FOR_WORDS(word, call, tensor) if (word->count == 1 && call->op->slots[word->first] == dim) return 1;
    }
    return 0;
}

// Whether a word may have these lengths. It solves what they decide.
static inline int opsmith_solve_word(opsmith_call *call, const opsmith_word *word, const int64_t *lengths) {
    int64_t known = 1;
    int open = -1;
    if (opsmith_leader(call, word) >= 0)
        return opsmith_set_dim(call, call->op->slots[word->first], opsmith_group(opsmith_word_rank(call, word), lengths));
    if (opsmith_unknowns(call, word) > 1) return 1;
    for (int slot = word->first; slot < word->first + word->count; slot++) {
        const opsmith_value *size = opsmith_dim_value(call, call->op->slots[slot]);
        if (size->known) known = opsmith_on_ints('*', known, size->whole[0]);
        else open = call->op->slots[slot];
    }
    if (open < 0 || known == 0 ? lengths[0] != known : lengths[0] % known != 0) return 0;
    if (open < 0 || (known == 0 && opsmith_stands_alone(call, open))) return 1;
    return opsmith_set_dim(call, open, opsmith_int(known ? lengths[0] / known : call->op->dims[open].least));
}

static inline opsmith_status opsmith_solve_tensor(opsmith_call *call, int tensor) {
    const opsmith_tensor *view = &call->operands[tensor].view;
    const opsmith_ranks ranks = opsmith_ranks_of(call, tensor);
    const int spare = view->rank > ranks.low ? view->rank - ranks.low : 0;
    const int64_t one = 1, *lengths = view->shape;
    int open = 0, present = ranks.optional - (view->rank < ranks.low ? ranks.low - view->rank : 0);

    // A tensor that decides nothing is checked when it is laid out.
    OPSMITH_FOR_WORDS(word, call, tensor)
        open += opsmith_unknowns(call, word) + (word->optional && call->lacks[word->kind] < 0);
    if (!open || ranks.waits) return OPSMITH_OK;
    if (present < 0 || view->rank > ranks.high || (ranks.uses && spare % ranks.uses))
        return opsmith_mismatch(call, tensor);
    if (ranks.uses)
        OPSMITH_TRY(opsmith_set_rank(call, ranks.open, call->op->dims[ranks.open].low + spare / ranks.uses,
                                     call->op->tensors[tensor].name));
    OPSMITH_FOR_WORDS(word, call, tensor) {
        const int lacking = word->optional && present-- <= 0, leader = opsmith_leader(call, word);
        if (word->optional && call->lacks[word->kind] < 0) call->lacks[word->kind] = lacking;
        if (!opsmith_solve_word(call, word, lacking ? &one : lengths)) return opsmith_mismatch(call, tensor);
        lengths += leader >= 0 ? call->ranks[leader] : !lacking;
    }
    return OPSMITH_OK;
}

// Gives an open group the highest rank that an input which broadcasts has room for.
static inline void opsmith_common_rank(opsmith_call *call, int group) {
    const opsmith_dim *dim = &call->op->dims[group];
    int highest = -1;
    for (int tensor = 0; tensor < call->op->tensor_count; tensor++) {
        const opsmith_ranks ranks = opsmith_ranks_of(call, tensor);
        int rank = dim->low;
        if (!opsmith_broadcasts(call, tensor) || ranks.waits || ranks.open != group) continue;
        if (call->operands[tensor].view.rank > ranks.low)
            rank += (call->operands[tensor].view.rank - ranks.low) / ranks.uses;
        if (rank > highest) highest = rank < dim->high ? rank : dim->high;
    }
    if (highest < 0) return;
    call->ranks[group] = highest;
    call->progress++;
}

// The length that a tensor has on an axis of its full shape, where the two meet at their last axes.
static inline int64_t opsmith_aligned(const opsmith_tensor *view, int full_rank, int axis) {
    const int own = axis - (full_rank - view->rank);
    return own < 0 ? 1 : view->shape[own];
}

// -1 while a group's rank is open.
static inline int opsmith_full_rank(const opsmith_call *call, int tensor) {
    int rank = 0;
    OPSMITH_FOR_WORDS(word, call, tensor) {
        if (opsmith_word_rank(call, word) < 0) return -1;
        rank += opsmith_word_rank(call, word);
    }
    return rank;
}

// Solves a word that only inputs which broadcast have: by those that may not stretch it, else by all.
static inline opsmith_status opsmith_common_lengths(opsmith_call *call, const opsmith_word *wanted) {
    int64_t lengths[OPSMITH_MAX_RANK];
    int source = -1;
    for (int slot = wanted->first; slot < wanted->first + wanted->count; slot++) {
        const int dim = call->op->slots[slot];
        if (!opsmith_dim_value(call, dim)->known && call->op->dims[dim].size >= 0) return OPSMITH_OK;
    }
    for (int axis = 0; axis < OPSMITH_MAX_RANK; axis++) lengths[axis] = 1;
    for (int stretching = 0; stretching < 2 && source < 0; stretching++) {
        for (int tensor = 0; tensor < call->op->tensor_count; tensor++) {
            const int rank = opsmith_full_rank(call, tensor);
            int start = 0;
            if (!opsmith_broadcasts(call, tensor) || rank < 0) continue;
            OPSMITH_FOR_WORDS(word, call, tensor) {
                if (word->kind == wanted->kind && word->broadcast == stretching) {
                    for (int axis = 0; axis < opsmith_word_rank(call, word); axis++)
                        if (lengths[axis] == 1)
                            lengths[axis] = opsmith_aligned(&call->operands[tensor].view, rank, start + axis);
                    source = source < 0 ? tensor : source;
                }
                start += opsmith_word_rank(call, word);
            }
        }
    }
    return source < 0 || opsmith_solve_word(call, wanted, lengths) ? OPSMITH_OK : opsmith_mismatch(call, source);
}

// Whether the tensor's rank fits more than one rank of a group, since it may lack an axis.
static inline int opsmith_is_ambiguous(const opsmith_call *call, int tensor) {
    const opsmith_ranks ranks = opsmith_ranks_of(call, tensor);
    return ranks.optional && ranks.uses;
}

// One round of the rules. The later ones decide only what the earlier ones cannot.
static inline opsmith_status opsmith_apply_rules(opsmith_call *call) {
    const opsmith_operator *op = call->op;
    const int before = call->progress;
    for (int nth = 0; nth < op->param_count; nth++) OPSMITH_TRY(opsmith_solve_param(call, nth));
    for (int nth = 0; nth < op->dim_count; nth++) OPSMITH_TRY(opsmith_solve_dim(call, nth));
    for (int ambiguous = 0; ambiguous < 2; ambiguous++) {
        for (int nth = 0; nth < op->tensor_count && call->progress == before; nth++)
            if (call->operands[nth].given && op->tensors[nth].role != 'o' && !opsmith_broadcasts(call, nth) &&
                opsmith_is_ambiguous(call, nth) == ambiguous)
                OPSMITH_TRY(opsmith_solve_tensor(call, nth));
        // One integer may be meant for every axis, so it says less than an ambiguous tensor does.
        for (int nth = 0; nth < op->param_count && call->progress == before; nth++)
            OPSMITH_TRY(opsmith_rank_from_param(call, &op->params[nth], ambiguous ? 0 : 2));
    }
    for (int nth = 0; nth < op->dim_count && call->progress == before; nth++)
        if (op->dims[nth].leader == nth && call->ranks[nth] < 0) opsmith_common_rank(call, nth);
    for (int products = 0; products < 2; products++)
        for (int nth = 0; nth < op->word_count && call->progress == before; nth++)
            if ((op->words[nth].count > 1) == products && opsmith_unknowns(call, &op->words[nth]))
                OPSMITH_TRY(opsmith_common_lengths(call, &op->words[nth]));
    return OPSMITH_OK;
}

static inline opsmith_status opsmith_read_tensor(opsmith_call *call, int tensor, int with_outputs) {
    const opsmith_declaration *declared = &call->op->tensors[tensor];
    opsmith_operand *operand = &call->operands[tensor];
    opsmith_tensor *view = &operand->view;
    double elements = 1;
    if (declared->role == 't' || (declared->role == 'o' && !with_outputs)) return OPSMITH_OK;
    if (!call->op->any_shape) {
        *view = opsmith_packed(NULL, 1, &declared->elements);
        memcpy(&view->buffer, call->args + declared->place, sizeof view->buffer);
        operand->given = 1;
        return OPSMITH_OK;
    }
    memcpy(view, call->args + declared->place, sizeof *view);
    if (view->rank < 0 || view->rank > OPSMITH_MAX_RANK)
        return opsmith_fail(call->message, OPSMITH_BAD_SHAPE, "%s: expected a rank of 0 to %d, got %d", declared->name,
                            OPSMITH_MAX_RANK, view->rank);
    for (int axis = 0; axis < view->rank; axis++) {
        elements *= view->shape[axis] ? (double)view->shape[axis] : 1;
        if (view->shape[axis] < 0 || elements > 1e18) return opsmith_mismatch(call, tensor);
    }
    if (declared->role == 'o') operand->given = view->buffer || !opsmith_elements(view);
    else operand->given = declared->role == 'i' || view->buffer || view->rank;
    return OPSMITH_OK;
}

static inline opsmith_status opsmith_solve(opsmith_call *call, int with_outputs) {
    const opsmith_operator *op = call->op;
    int before;
    for (int nth = 0; nth < op->tensor_count; nth++) OPSMITH_TRY(opsmith_read_tensor(call, nth, with_outputs));
    for (int nth = 0; nth < op->dim_count; nth++)
        if (op->dims[nth].leader == nth && op->dims[nth].low == op->dims[nth].high) call->ranks[nth] = op->dims[nth].low;
    do {
        before = call->progress;
        OPSMITH_TRY(opsmith_apply_rules(call));
    } while (call->progress > before);

    for (int nth = 0; nth < op->param_count + op->dim_count; nth++) {
        if (call->values[nth].known) continue;
        opsmith_fail(call->message, OPSMITH_BAD_SHAPE, "%s: these arguments do not decide its size",
                     nth < op->param_count ? op->params[nth].name : op->dims[nth - op->param_count].name);
        return opsmith_explain(call, OPSMITH_BAD_SHAPE);
    }
    return OPSMITH_OK;
}

static inline opsmith_status opsmith_check_requirements(opsmith_call *call) {
    for (int nth = 0; nth < call->op->requirement_count; nth++) {
        const opsmith_requirement *requirement = &call->op->requirements[nth];
        if (!opsmith_holds(opsmith_evaluate(call, requirement->formula)))
            return opsmith_explain(call, opsmith_fail(call->message, OPSMITH_REQUIREMENT, "%s", requirement->message));
    }
    return OPSMITH_OK;
}
