// Where the elements of each tensor lie, and the loops of a step over them.

// The length of a word's axis, as the spec declares it.
static inline double opsmith_length(const opsmith_call *call, const opsmith_word *word, int axis, int64_t *length) {
    double roughly = 1;
    *length = 1;
    for (int slot = word->first; slot < word->first + word->count; slot++) {
        const int64_t factor = opsmith_whole_at(opsmith_dim_value(call, call->op->slots[slot]), axis);
        *length = opsmith_on_ints('*', *length, factor);
        roughly *= factor ? (double)factor : 1;
    }
    return roughly;
}

// The input whose own shape a tensor has in place of its full one, or NULL.
static inline const opsmith_tensor *opsmith_stretch(const opsmith_call *call, int tensor) {
    const int source = call->op->tensors[tensor].sum_to >= 0 ? call->op->tensors[tensor].sum_to : tensor;
    return opsmith_broadcasts(call, source) ? &call->operands[source].view : NULL;
}

static inline opsmith_status opsmith_check_size(opsmith_call *call, int tensor) {
    double elements = 1;
    int64_t length;
    OPSMITH_FOR_WORDS(word, call, tensor)
        for (int axis = 0; axis < opsmith_word_rank(call, word); axis++)
            elements *= opsmith_length(call, word, axis, &length);
    if (elements <= 1e18) return OPSMITH_OK;
    opsmith_fail(call->message, OPSMITH_BAD_SHAPE, "%s: too many elements", call->op->tensors[tensor].name);
    return opsmith_explain(call, OPSMITH_BAD_SHAPE);
}

// Gives an output the shape that the inputs call for, in row-major order.
static inline opsmith_status opsmith_shape_output(opsmith_call *call, int tensor, opsmith_tensor *view) {
    const opsmith_tensor *stretch = opsmith_stretch(call, tensor);
    int64_t shape[OPSMITH_MAX_RANK];
    int rank = 0;
    if (stretch) {
        *view = opsmith_packed(view->buffer, stretch->rank, stretch->shape);
        return OPSMITH_OK;
    }
    if (opsmith_full_rank(call, tensor) > OPSMITH_MAX_RANK)
        return opsmith_fail(call->message, OPSMITH_BAD_SHAPE, "%s: would have more than %d axes",
                            call->op->tensors[tensor].name, OPSMITH_MAX_RANK);
    OPSMITH_FOR_WORDS(word, call, tensor)
        for (int axis = 0; axis < opsmith_word_rank(call, word); axis++) opsmith_length(call, word, axis, &shape[rank++]);
    *view = opsmith_packed(view->buffer, rank, shape);
    return OPSMITH_OK;
}

// Checks a tensor's shape, in which axes of length 1 may come and go, and finds the steps of its indices.
static inline opsmith_status opsmith_lay_out(opsmith_call *call, int tensor) {
    const opsmith_tensor *view = &call->operands[tensor].view, *stretch = opsmith_stretch(call, tensor);
    const int rank = opsmith_full_rank(call, tensor), is_output = call->op->tensors[tensor].role == 'o';
    // An input with all its axes has them in their places: (1, 8) is not (8, 1).
    const int is_exact = !stretch && !is_output && view->rank == rank && !opsmith_ranks_of(call, tensor).optional;
    int position = 0, next = 0;
    for (int axis = 0; stretch && axis < stretch->rank - rank; axis++)
        if (stretch->shape[axis] != 1) return opsmith_mismatch(call, tensor);
    OPSMITH_FOR_WORDS(word, call, tensor) {
        for (int axis = 0; axis < opsmith_word_rank(call, word); axis++, position++) {
            int64_t full, own, step = 0;
            opsmith_length(call, word, axis, &full);
            own = stretch ? opsmith_aligned(stretch, rank, position) : full;
            if (own != full && (own != 1 || !(word->broadcast || is_output))) return opsmith_mismatch(call, tensor);
            if (is_exact && view->shape[position] != own) return opsmith_mismatch(call, tensor);
            if (own != 1) {
                while (next < view->rank && view->shape[next] == 1) next++;
                if (next == view->rank || view->shape[next] != own) return opsmith_mismatch(call, tensor);
                step = view->strides[next++];
            }
            for (int slot = word->first + word->count - 1; slot >= word->first; slot--) {
                call->walks[slot].steps[axis] = step;
                call->walks[slot].stretched[axis] = own != full;
                step = opsmith_on_ints('*', step, opsmith_whole_at(opsmith_dim_value(call, call->op->slots[slot]), axis));
            }
        }
    }
    for (; next < view->rank; next++)
        if (view->shape[next] != 1) return opsmith_mismatch(call, tensor);
    return OPSMITH_OK;
}

// A temporary is in row-major order, and each of its words is one dim.
static inline void opsmith_lay_out_temporary(opsmith_call *call, int tensor) {
    const opsmith_declaration *declared = &call->op->tensors[tensor];
    int64_t step = 1;
    for (int nth = declared->words - 1; nth >= 0; nth--) {
        const int slot = call->op->words[declared->first_word + nth].first;
        const opsmith_value *size = opsmith_dim_value(call, call->op->slots[slot]);
        for (int axis = opsmith_width(size) - 1; axis >= 0; axis--) {
            call->walks[slot].steps[axis] = step;
            step *= size->whole[axis];
        }
    }
}

static inline opsmith_status opsmith_bind(opsmith_call *call, int with_outputs) {
    OPSMITH_TRY(opsmith_solve(call, with_outputs));
    for (int nth = 0; call->op->any_shape && nth < call->op->tensor_count; nth++) {
        OPSMITH_TRY(opsmith_check_size(call, nth));
        if (call->op->tensors[nth].role == 't') opsmith_lay_out_temporary(call, nth);
        else if (call->operands[nth].given) OPSMITH_TRY(opsmith_lay_out(call, nth));
    }
    return opsmith_check_requirements(call);
}

static inline opsmith_status opsmith_shapes(const opsmith_operator *op, void *args, char *message) {
    char unread[OPSMITH_MESSAGE_SIZE];
    opsmith_call call;
    opsmith_status status = opsmith_open(&call, op, args, message ? message : unread);
    if (!status) status = opsmith_bind(&call, 0);
    for (int nth = 0; !status && nth < op->tensor_count; nth++)
        if (op->tensors[nth].role == 'o')
            status = opsmith_shape_output(&call, nth, (opsmith_tensor *)(void *)((char *)args + op->tensors[nth].place));
    free(call.values);
    return status;
}

// One axis of an index. A run is a loop together with those outside it that continue it in every access.
typedef struct {
    int index, axis;
    int64_t length;
} opsmith_loop;

#define OPSMITH_MAX_LOOPS 64
#define OPSMITH_MAX_RUNS 8

typedef struct {
    int counts[2];  // for the rows and the cols
    opsmith_loop runs[2][OPSMITH_MAX_RUNS];  // innermost first
} opsmith_nest;

// The walk of the nth index of an access to a tensor.
static inline const opsmith_walk *opsmith_walk_of(const opsmith_call *call, const opsmith_access *access, int nth) {
    return &call->walks[call->op->words[call->op->tensors[access->tensor].first_word].first + nth];
}

static inline uint64_t opsmith_stride(const opsmith_call *call, const opsmith_step *step, int nth, opsmith_loop loop) {
    const opsmith_access *access = &step->accesses[nth];
    uint64_t stride = 0;
    if (access->tensor < 0) {
        const opsmith_value *size = opsmith_dim_value(call, step->indices[loop.index].dim);
        stride = access->indices[0] == loop.index;
        for (int axis = loop.axis + 1; axis < size->rank; axis++) stride *= (uint64_t)size->whole[axis];
        return stride;
    }
    for (int position = 0; position < access->count; position++)
        if (access->indices[position] == loop.index)
            stride += (uint64_t)opsmith_walk_of(call, access, position)->steps[loop.axis];
    return stride;
}

// What a loop's stride adds to the one that would continue the run inside it.
static inline uint64_t opsmith_turn(const opsmith_call *call, const opsmith_step *step, int access, opsmith_loop inner,
                                    opsmith_loop outer) {
    return opsmith_stride(call, step, access, outer) - opsmith_stride(call, step, access, inner) * (uint64_t)inner.length;
}

static inline uint64_t opsmith_outerness(const opsmith_call *call, const opsmith_step *step, opsmith_loop loop) {
    const uint64_t stride = step->lead < 0 ? 0 : opsmith_stride(call, step, step->lead, loop);
    return stride == 0 ? UINT64_MAX : stride >> 63 ? 0 - stride : stride;
}

static inline int opsmith_is_col(const opsmith_call *call, const opsmith_step *step, opsmith_loop loop) {
    if (step->sums < 0) return step->indices[loop.index].is_col;
    return opsmith_walk_of(call, &step->accesses[step->sums], loop.index)->stretched[loop.axis];
}

// Sorts the loops by stride, merges neighbours, and counts the rows and the cols.
static inline opsmith_status opsmith_plan_loops(opsmith_call *call, const opsmith_step *step, opsmith_nest *nest) {
    opsmith_value *totals = opsmith_dim_value(call, call->op->dim_count);
    opsmith_loop loops[OPSMITH_MAX_LOOPS];
    int count = 0, too_many = 0;
    memset(nest, 0, sizeof *nest);
    totals[0] = totals[1] = opsmith_int(1);
    for (int index = 0; index < step->index_count; index++) {
        const opsmith_value *size = opsmith_dim_value(call, step->indices[index].dim);
        for (int axis = 0; axis < opsmith_width(size); axis++) {
            const opsmith_loop loop = {index, axis, size->whole[axis]};
            int place = count;
            if (loop.length == 1 || (too_many |= count == OPSMITH_MAX_LOOPS)) continue;
            for (; place && opsmith_outerness(call, step, loops[place - 1]) < opsmith_outerness(call, step, loop); place--)
                loops[place] = loops[place - 1];
            loops[place] = loop;
            count++;
        }
    }
    while (count-- && !too_many) {
        opsmith_loop loop = loops[count];
        const int role = opsmith_is_col(call, step, loop), last = nest->counts[role] - 1;
        int continues = last >= 0;
        totals[role] = opsmith_binary(totals[role], '*', opsmith_int(loop.length));
        if (!loop.length) continue;
        for (int access = 0; continues && access < step->access_count; access++)
            continues = !opsmith_turn(call, step, access, nest->runs[role][last], loop);
        if (continues) nest->runs[role][last].length *= loop.length;
        else if (last + 1 < step->most_runs) nest->runs[role][nest->counts[role]++] = loop;
        else too_many = 1;
    }
    if (!too_many) return OPSMITH_OK;
    return opsmith_fail(call->message, OPSMITH_BAD_SHAPE, "these strides need more than %d nested loops: pack the tensors",
                        step->most_runs);
}

static inline uint64_t opsmith_look_up(const opsmith_call *call, const opsmith_step *step, const opsmith_nest *nest,
                                       const opsmith_number *number) {
    const int a = number->a, b = number->b;
    opsmith_value value;
    uint64_t product = 1;
    switch (number->source) {
    case OPSMITH_CONSTANT: return number->bits;
    case OPSMITH_FORMULA:
        value = opsmith_evaluate(call, a);
        return b < opsmith_width(&value) || value.rank < 0 ? (uint64_t)opsmith_whole_at(&value, b) : 1;
    case OPSMITH_GIVEN: return (uint64_t)call->operands[a].given;
    case OPSMITH_BASE: return (uint64_t)call->operands[a].view.offset;
    case OPSMITH_STEP: return (uint64_t)call->walks[a].steps[b];
    case OPSMITH_RUNS: return (uint64_t)nest->counts[a];
    case OPSMITH_INSIDE:
        for (int run = 0; run < b && run < nest->counts[a]; run++) product *= (uint64_t)nest->runs[a][run].length;
        return product;
    default:
        if (b >= nest->counts[a]) return 0;
        if (b == 0) return opsmith_stride(call, step, number->c, nest->runs[a][0]);
        return opsmith_turn(call, step, number->c, nest->runs[a][b - 1], nest->runs[a][b]);
    }
}
