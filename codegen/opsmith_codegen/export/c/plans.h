// The life of a plan. A call is checked and prepared in full before any of it is queued.

#define OPSMITH_MAX_ARGUMENT_BYTES 4096

// Frees all that a plan holds, and keeps its message. Work that is queued still finishes.
static inline void opsmith_release(opsmith_plan *plan) {
    const opsmith_operator *op = plan->op;
    if (!op) return;
    for (int nth = 0; plan->programs && nth < op->step_count; nth++) {
        while (plan->programs[nth]) {
            opsmith_program *first = plan->programs[nth];
            plan->programs[nth] = first->next;
            opsmith_free_program(&op->steps[nth], first);
        }
    }
    for (int nth = 0; plan->memories && nth < op->memory_count; nth++)
        if (plan->memories[nth]) clReleaseMemObject(plan->memories[nth]);
    free(plan->programs);
    free(plan->groups);
    free(plan->memories);
    free(plan->memory_bytes);
    clReleaseCommandQueue(plan->queue);
    plan->op = NULL;
}

// Gives one of the plan's own buffers at least this size.
static inline opsmith_status opsmith_reserve(opsmith_plan *plan, int nth, uint64_t bytes) {
    const unsigned char *contents = plan->op->memories[nth].contents;
    const cl_mem_flags flags = CL_MEM_READ_WRITE | (contents ? CL_MEM_COPY_HOST_PTR : 0);
    cl_int code = CL_INVALID_BUFFER_SIZE;
    if (bytes <= plan->memory_bytes[nth]) return OPSMITH_OK;
    if (plan->memories[nth]) clReleaseMemObject(plan->memories[nth]);
    plan->memories[nth] = NULL;
    if (bytes == (size_t)bytes)
        plan->memories[nth] = clCreateBuffer(plan->context, flags, (size_t)bytes, (void *)(uintptr_t)contents, &code);
    plan->memory_bytes[nth] = code ? 0 : (size_t)bytes;
    return opsmith_check(plan->message, code, "allocate device memory");
}

static inline opsmith_status opsmith_set_up(opsmith_plan *plan) {
    const opsmith_operator *op = plan->op;
    size_t launches = 1;
    for (int nth = 0; nth < op->step_count; nth++) launches += (size_t)op->steps[nth].launch_count;
    plan->programs = (opsmith_program **)calloc((size_t)op->step_count + 1, sizeof *plan->programs);
    plan->groups = (size_t *)calloc(launches, sizeof *plan->groups);
    plan->memories = (cl_mem *)calloc((size_t)op->memory_count + 1, sizeof *plan->memories);
    plan->memory_bytes = (size_t *)calloc((size_t)op->memory_count + 1, sizeof *plan->memory_bytes);
    if (!plan->programs || !plan->groups || !plan->memories || !plan->memory_bytes)
        return opsmith_allocated(plan->message, NULL);
    for (int nth = 0; nth < op->step_count; nth++)
        if (!op->steps[nth].group_count) OPSMITH_TRY(opsmith_select(plan, nth, ""));
    for (int nth = 0; nth < op->memory_count; nth++)
        if (op->memories[nth].bytes.source == OPSMITH_CONSTANT)
            OPSMITH_TRY(opsmith_reserve(plan, nth, op->memories[nth].bytes.bits));
    return OPSMITH_OK;
}

static inline opsmith_status opsmith_create(opsmith_plan *plan, const opsmith_operator *op, cl_command_queue queue) {
    cl_command_queue_properties properties = 0;
    opsmith_status status;
    cl_int code;
    memset(plan, 0, sizeof *plan);
    code = clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof plan->context, &plan->context, NULL);
    if (!code) code = clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof plan->device, &plan->device, NULL);
    if (!code) code = clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    OPSMITH_TRY(opsmith_check(plan->message, code, "inspect the queue"));
    OPSMITH_TRY(opsmith_check_device(plan, op));
    OPSMITH_TRY(opsmith_check(plan->message, clRetainCommandQueue(queue), "keep the queue"));
    plan->op = op;
    plan->queue = queue;
    plan->out_of_order = (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0;
    if ((status = opsmith_set_up(plan)) != OPSMITH_OK) opsmith_release(plan);
    return status;
}

// Writes the kernels' last argument, and returns its size.
static inline size_t opsmith_pack(const opsmith_call *call, const opsmith_step *step, const opsmith_nest *nest,
                                  unsigned char *bytes) {
    size_t size = 0;
    for (const opsmith_field *field = step->fields; field != step->fields + step->field_count; field++) {
        if (field->is_real && field->number.source == OPSMITH_FORMULA) {
            const opsmith_value value = opsmith_evaluate(call, field->number.a);
            const double wide = opsmith_real_at(&value, field->number.b);
            const float narrow = (float)wide;
            memcpy(bytes + size, field->bytes == 4 ? (const void *)&narrow : (const void *)&wide, (size_t)field->bytes);
        } else {
            const uint64_t wide = opsmith_look_up(call, step, nest, &field->number);
            const uint32_t narrow = (uint32_t)wide;
            memcpy(bytes + size, field->bytes == 4 ? (const void *)&narrow : (const void *)&wide, (size_t)field->bytes);
        }
        size += (size_t)field->bytes;
    }
    return size;
}

// Sets the arguments of a step's kernels, and their numbers of work-groups.
static inline opsmith_status opsmith_prepare(opsmith_plan *plan, opsmith_call *call, int position, size_t *groups) {
    const opsmith_operator *op = plan->op;
    const opsmith_step *step = &op->steps[position];
    unsigned char packed[OPSMITH_MAX_ARGUMENT_BYTES];
    char ranks[OPSMITH_MESSAGE_SIZE];
    opsmith_nest nest;
    size_t size;
    cl_int code = CL_SUCCESS;
    if (step->sums >= 0 && !call->operands[step->accesses[step->sums].tensor].given) {
        memset(groups, 0, (size_t)step->launch_count * sizeof *groups);
        return OPSMITH_OK;
    }
    OPSMITH_TRY(opsmith_plan_loops(call, step, &nest));
    ranks[0] = 0;
    for (int nth = 0; nth < step->group_count; nth++)
        opsmith_add(ranks, "#define %s %d\n", step->rank_macros[nth], opsmith_rank(call, step->groups[nth]));
    OPSMITH_TRY(opsmith_select(plan, position, ranks));
    for (int nth = step->first_memory; nth < step->end_memory; nth++)
        OPSMITH_TRY(opsmith_reserve(plan, nth, opsmith_look_up(call, step, &nest, &op->memories[nth].bytes)));

    size = opsmith_pack(call, step, &nest, packed);
    for (int launch = 0; launch < step->launch_count; launch++) {
        const cl_kernel kernel = plan->programs[position]->kernels[launch];
        groups[launch] = (size_t)opsmith_look_up(call, step, &nest, &step->launches[launch].groups);
        for (int nth = 0; !code && nth < step->pointer_count; nth++) {
            const int pointer = step->pointers[nth];
            cl_mem buffer = NULL;
            if (pointer >= op->tensor_count) buffer = plan->memories[pointer - op->tensor_count];
            else if (pointer >= 0 && call->operands[pointer].whole) buffer = call->operands[pointer].view.buffer;
            code = clSetKernelArg(kernel, (cl_uint)nth, sizeof buffer, &buffer);
        }
        if (!code) code = clSetKernelArg(kernel, (cl_uint)step->pointer_count, size, packed);
    }
    return opsmith_check(plan->message, code, "set a kernel's arguments");
}

static inline opsmith_status opsmith_prepare_all(opsmith_plan *plan, opsmith_call *call) {
    size_t *groups = plan->groups;
    OPSMITH_TRY(opsmith_bind(call, 1));
    OPSMITH_TRY(opsmith_check_buffers(call, plan->context));
    for (int nth = 0; nth < plan->op->step_count; groups += plan->op->steps[nth++].launch_count)
        OPSMITH_TRY(opsmith_prepare(plan, call, nth, groups));
    return OPSMITH_OK;
}

static inline opsmith_status opsmith_check_ready(opsmith_plan *plan) {
    if (plan->op) return OPSMITH_OK;
    return opsmith_fail(plan->message, OPSMITH_BAD_PARAM, "plan: expected one that has been created and not released");
}

static inline opsmith_status opsmith_enqueue(opsmith_plan *plan, const void *args, cl_uint wait_count,
                                             const cl_event *wait_list, cl_event *done) {
    const size_t *groups = plan->groups;
    opsmith_call call;
    opsmith_status status;
    cl_int code = CL_SUCCESS;
    OPSMITH_TRY(opsmith_check_ready(plan));
    OPSMITH_TRY(opsmith_open(&call, plan->op, args, plan->message));
    status = opsmith_prepare_all(plan, &call);
    free(call.values);
    OPSMITH_TRY(status);

    if (wait_count) code = clEnqueueBarrierWithWaitList(plan->queue, wait_count, wait_list, NULL);
    for (int position = 0; position < plan->op->step_count; position++) {
        const opsmith_step *step = &plan->op->steps[position];
        for (int nth = 0; !code && nth < step->launch_count; nth++, groups++) {
            const size_t local = step->launches[nth].group_size, global = *groups * local;
            if (global && plan->out_of_order) code = clEnqueueBarrierWithWaitList(plan->queue, 0, NULL, NULL);
            if (global && !code)
                code = clEnqueueNDRangeKernel(plan->queue, plan->programs[position]->kernels[nth], 1, NULL, &global,
                                              &local, 0, NULL, NULL);
        }
    }
    if (!code && (done || plan->out_of_order)) code = clEnqueueBarrierWithWaitList(plan->queue, 0, NULL, done);
    return opsmith_check(plan->message, code, "queue a kernel");
}

static inline opsmith_status opsmith_finish(opsmith_plan *plan) {
    const cl_int zero = 0;
    opsmith_status status = OPSMITH_OK;
    OPSMITH_TRY(opsmith_check_ready(plan));
    OPSMITH_TRY(opsmith_check(plan->message, clFinish(plan->queue), "finish the queue's work"));
    plan->message[0] = 0;
    for (int nth = 0; nth < plan->op->step_count; nth++) {
        const opsmith_step *step = &plan->op->steps[nth];
        const cl_mem flag = step->flag < 0 ? NULL : plan->memories[step->flag];
        cl_int pointer = 0, code = CL_SUCCESS;
        if (flag) code = clEnqueueReadBuffer(plan->queue, flag, CL_TRUE, 0, sizeof pointer, &pointer, 0, NULL, NULL);
        if (pointer && !code) code = clEnqueueWriteBuffer(plan->queue, flag, CL_TRUE, 0, sizeof zero, &zero, 0, NULL, NULL);
        OPSMITH_TRY(opsmith_check(plan->message, code, "read a flag"));
        if (pointer && !status)
            status = opsmith_fail(plan->message, OPSMITH_OUT_OF_RANGE, "%s: an index is out of range for %s",
                                  plan->op->name, step->named[pointer - 1]);
    }
    return status;
}
