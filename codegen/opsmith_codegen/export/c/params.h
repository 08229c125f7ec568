// The rules for params, ranks and derived dims. Like every rule, each does nothing while it must wait.

// A float param that takes its default holds this NaN, which no arithmetic gives.
#define OPSMITH_DEFAULT_BITS UINT64_C(0x7ff80def0def0def)

static inline void opsmith_defaults(const opsmith_operator *op, void *args, size_t bytes) {
    const uint64_t real = OPSMITH_DEFAULT_BITS;
    const int64_t whole = OPSMITH_DEFAULT;
    memset(args, 0, bytes);
    for (int nth = 0; nth < op->param_count; nth++) {
        const char type = op->params[nth].type;
        char *place = (char *)args + op->params[nth].place;
        if (type == 'f') memcpy(place, &real, sizeof real);
        else if (type != 'c')
            for (int axis = 0; axis < (type == 'g' ? OPSMITH_MAX_RANK : 1); axis++)
                memcpy(place + (size_t)axis * sizeof whole, &whole, sizeof whole);
    }
}

// What the caller gave, which is not `known` if that is nothing. A string that is no choice gives -1.
static inline opsmith_value opsmith_given(const opsmith_call *call, const opsmith_param *param) {
    const char *place = call->args + param->place;
    opsmith_value value = opsmith_int(-1);
    if (param->type == 'c') {
        const char *text;
        memcpy(&text, place, sizeof text);
        value.known = text != NULL;
        for (int nth = 0; text && call->op->choices[nth]; nth++)
            if (!strcmp(text, call->op->choices[nth])) value.whole[0] = nth;
        return value;
    }
    memcpy(value.whole, place, sizeof(int64_t) * (param->type == 'g' ? OPSMITH_MAX_RANK : 1));
    if (param->type == 'f') {
        memcpy(value.real, place, sizeof(double));
        value.is_real = 1;
        value.known = (uint64_t)value.whole[0] != OPSMITH_DEFAULT_BITS;
        return value;
    }
    value.known = value.whole[0] != OPSMITH_DEFAULT;
    for (int axis = 0; param->type == 'g' && axis < OPSMITH_MAX_RANK; axis++)
        if (value.whole[axis] != OPSMITH_DEFAULT) value.rank = axis + 1;
    return value;
}

static inline int opsmith_rank(const opsmith_call *call, int group) {
    return call->ranks[call->op->dims[group].leader];
}

static inline opsmith_status opsmith_set_rank(opsmith_call *call, int group, int64_t rank, const char *argument) {
    const int leader = call->op->dims[group].leader, known = call->ranks[leader];
    const int low = known < 0 ? call->op->dims[leader].low : known;
    const int high = known < 0 ? call->op->dims[leader].high : known;
    if (rank < low || rank > high)
        return opsmith_fail(call->message, OPSMITH_BAD_SHAPE, "%s: expected %d to %d axes for %s, got %lld", argument,
                            low, high, call->op->dims[group].name, (long long)rank);
    call->progress += known < 0;
    call->ranks[leader] = (int)rank;
    return OPSMITH_OK;
}

static inline opsmith_value opsmith_repeated(opsmith_value value, int rank) {
    for (int axis = 1; axis < rank; axis++) value.whole[axis] = value.whole[0];
    value.rank = rank;
    return value;
}

static inline opsmith_status opsmith_bad_param(opsmith_call *call, const opsmith_param *param) {
    const opsmith_value given = opsmith_given(call, param);
    const char *text;
    opsmith_fail(call->message, OPSMITH_BAD_PARAM, "%s: expected %s, got ", param->name, param->expected);
    if (!given.known) {
        opsmith_add(call->message, param->fallback < 0 ? "nothing" : "a default that does not fit");
    } else if (param->type == 'c') {
        memcpy(&text, call->args + param->place, sizeof text);
        opsmith_add(call->message, "'%s'", text);
    } else {
        opsmith_add_value(call->message, &given);
    }
    return OPSMITH_BAD_PARAM;
}

static inline opsmith_status opsmith_solve_param(opsmith_call *call, int nth) {
    const opsmith_param *param = &call->op->params[nth];
    opsmith_value value;
    if (call->values[nth].known) return OPSMITH_OK;
    value = opsmith_given(call, param);
    if (!value.known && param->fallback < 0) return opsmith_bad_param(call, param);
    if (!value.known) value = opsmith_evaluate(call, param->fallback);
    if (!value.known || (param->type == 'g' && opsmith_rank(call, param->of) < 0)) return OPSMITH_OK;
    if (value.faulty) return opsmith_bad_param(call, param);

    if (param->type == 'f') value = opsmith_real(opsmith_real_at(&value, 0));
    if (param->type == 'g') {
        if (opsmith_width(&value) == 1) value = opsmith_repeated(value, opsmith_rank(call, param->of));
        if (value.rank != opsmith_rank(call, param->of)) return opsmith_bad_param(call, param);
        for (int axis = 0; axis < value.rank; axis++)
            if (value.whole[axis] == OPSMITH_DEFAULT) return opsmith_bad_param(call, param);
    }
    if (param->type == 'a') {
        const int rank = call->operands[param->of].view.rank;
        if (value.whole[0] < -rank || value.whole[0] >= rank) return opsmith_bad_param(call, param);
        value.whole[0] += value.whole[0] < 0 ? rank : 0;
    }
    call->values[nth] = value;
    call->progress++;
    if (param->allowed >= 0 && !opsmith_holds(opsmith_evaluate(call, param->allowed)))
        return opsmith_bad_param(call, param);
    return OPSMITH_OK;
}

// Where nothing else decides a group's rank, the number of integers in a param does.
static inline opsmith_status opsmith_rank_from_param(opsmith_call *call, const opsmith_param *param, int fewest) {
    opsmith_value value;
    if (param->type != 'g' || opsmith_rank(call, param->of) >= 0) return OPSMITH_OK;
    value = opsmith_given(call, param);
    if (!value.known && param->fallback >= 0) value = opsmith_evaluate(call, param->fallback);
    if (!value.known || value.rank < fewest) return OPSMITH_OK;
    return opsmith_set_rank(call, param->of, value.rank, param->name);
}

// Whether a dim may have this size. If so it then has it.
static inline int opsmith_set_dim(opsmith_call *call, int dim, opsmith_value size) {
    opsmith_value *own = opsmith_dim_value(call, dim);
    if (own->known) return own->rank == size.rank && opsmith_holds(opsmith_compare(*own, "=", size));
    if (!opsmith_holds(opsmith_compare(size, ">=", opsmith_int(call->op->dims[dim].least)))) return 0;
    *own = size;
    call->progress++;
    return 1;
}

static inline opsmith_status opsmith_solve_dim(opsmith_call *call, int nth) {
    const opsmith_dim *dim = &call->op->dims[nth];
    opsmith_value size;
    if (dim->rank_param >= 0 && call->values[dim->rank_param].known)
        OPSMITH_TRY(opsmith_set_rank(call, nth, call->values[dim->rank_param].whole[0],
                                     call->op->params[dim->rank_param].name));
    if (dim->size < 0) return OPSMITH_OK;
    size = opsmith_evaluate(call, dim->size);
    if (!size.known || (dim->leader >= 0 && opsmith_rank(call, nth) < 0)) return OPSMITH_OK;
    if (dim->leader >= 0 && size.rank < 0) size = opsmith_repeated(size, opsmith_rank(call, nth));
    if (!size.faulty && opsmith_set_dim(call, nth, size)) return OPSMITH_OK;

    opsmith_fail(call->message, OPSMITH_BAD_SHAPE, "%s = %s ", dim->name, dim->size_text);
    if (size.faulty) {
        opsmith_add(call->message, "divides by zero");
    } else {
        opsmith_add(call->message, "is ");
        opsmith_add_value(call->message, &size);
        if (opsmith_dim_value(call, nth)->known) opsmith_add(call->message, ", which the inputs do not have");
        else opsmith_add(call->message, ", but must be at least %lld", (long long)dim->least);
    }
    return opsmith_explain(call, OPSMITH_BAD_SHAPE);
}
