// Checks the caller's buffers, so that no kernel leaves them or overwrites what another work-item still needs.

static inline double opsmith_magnitude(int64_t stride) { return fabs((double)stride); }

// Whether each axis steps over all those with smaller strides, which gives each element its own address.
static inline int opsmith_is_nested(const opsmith_tensor *view) {
    for (int axis = 0; axis < view->rank; axis++) {
        const double stride = opsmith_magnitude(view->strides[axis]);
        double reach = 0;
        for (int other = 0; other < view->rank; other++)
            if (other != axis && opsmith_magnitude(view->strides[other]) <= stride)
                reach += opsmith_magnitude(view->strides[other]) * (double)(view->shape[other] - 1);
        if (view->shape[axis] > 1 && stride <= reach) return 0;
    }
    return 1;
}

static inline opsmith_status opsmith_check_buffer(opsmith_call *call, int tensor, cl_context context) {
    const opsmith_declaration *declared = &call->op->tensors[tensor];
    opsmith_operand *operand = &call->operands[tensor];
    const opsmith_tensor *view = &operand->view;
    const int is_output = declared->role == 'o';
    const char *name = declared->name;
    double low = (double)view->offset, high = low + 1;
    size_t size = 0, origin = 0;
    cl_mem_flags flags = 0;
    cl_context own = NULL;
    cl_int code;
    if (!view->buffer) return opsmith_fail(call->message, OPSMITH_BAD_BUFFER, "%s: expected a buffer, got NULL", name);

    code = clGetMemObjectInfo(view->buffer, CL_MEM_SIZE, sizeof size, &size, NULL);
    if (!code) code = clGetMemObjectInfo(view->buffer, CL_MEM_OFFSET, sizeof origin, &origin, NULL);
    if (!code) code = clGetMemObjectInfo(view->buffer, CL_MEM_FLAGS, sizeof flags, &flags, NULL);
    if (!code) code = clGetMemObjectInfo(view->buffer, CL_MEM_CONTEXT, sizeof own, &own, NULL);
    if (!code) code = clGetMemObjectInfo(view->buffer, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &operand->whole, NULL);
    OPSMITH_TRY(opsmith_check(call->message, code, "inspect a buffer"));
    if (own != context)
        return opsmith_fail(call->message, OPSMITH_BAD_BUFFER, "%s: expected a buffer in the context of the queue", name);
    if (flags & (is_output ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY))
        return opsmith_fail(call->message, OPSMITH_BAD_BUFFER, "%s: expected a buffer that kernels may %s", name,
                            is_output ? "write" : "read");

    for (int axis = 0; axis < view->rank; axis++)
        *(view->strides[axis] < 0 ? &low : &high) += (double)view->strides[axis] * (double)(view->shape[axis] - 1);
    low *= declared->itemsize;
    high *= declared->itemsize;
    if (low < 0 || high > (double)size)
        return opsmith_fail(call->message, OPSMITH_BAD_BUFFER, "%s: lies from byte %.0f to %.0f, but its buffer has %.0f",
                            name, low, high, (double)size);
    if (is_output && !opsmith_is_nested(view))
        return opsmith_fail(call->message, OPSMITH_OVERLAP, "%s: expected strides that give each element an address", name);
    if (!operand->whole) operand->whole = view->buffer;
    operand->start = (int64_t)origin + view->offset * declared->itemsize;
    operand->low = (int64_t)origin + (int64_t)low;
    operand->high = (int64_t)origin + (int64_t)high;
    return OPSMITH_OK;
}

static inline int opsmith_is_in_place(const opsmith_call *call, int output, int input) {
    const opsmith_operand *a = &call->operands[output], *b = &call->operands[input];
    int same = a->start == b->start && a->view.rank == b->view.rank;
    for (int axis = 0; same && axis < a->view.rank; axis++)
        same = a->view.shape[axis] == b->view.shape[axis] &&
               (a->view.shape[axis] == 1 || a->view.strides[axis] == b->view.strides[axis]);
    for (int pair = 0; same && pair < call->op->in_place_count; pair++)
        if (call->op->in_place[2 * pair] == output && call->op->in_place[2 * pair + 1] == input) return 1;
    return 0;
}

static inline opsmith_status opsmith_check_buffers(opsmith_call *call, cl_context context) {
    const opsmith_operator *op = call->op;
    int outputs = 0;
    for (int nth = 0; nth < op->tensor_count; nth++) {
        const opsmith_operand *own = &call->operands[nth];
        const int is_output = op->tensors[nth].role == 'o';
        outputs += own->given && is_output;
        if (!own->given || !opsmith_elements(&own->view)) continue;
        OPSMITH_TRY(opsmith_check_buffer(call, nth, context));
        for (int earlier = 0; is_output && earlier < nth; earlier++) {
            const opsmith_operand *other = &call->operands[earlier];
            if (own->whole == other->whole && own->low < other->high && other->low < own->high &&
                !opsmith_is_in_place(call, nth, earlier))
                return opsmith_fail(call->message, OPSMITH_OVERLAP, "%s: expected memory apart from that of %s",
                                    op->tensors[nth].name, op->tensors[earlier].name);
        }
    }
    return outputs ? OPSMITH_OK : opsmith_fail(call->message, OPSMITH_BAD_BUFFER, "expected a buffer for some output");
}
