// Checks that a device suits a plan, and builds its programs.

// A step's program, for one set of ranks of its groups.
typedef struct opsmith_program {
    struct opsmith_program *next;
    char *ranks;  // the macros that define them
    cl_program program;
    cl_kernel *kernels;
} opsmith_program;

typedef struct {
    const opsmith_operator *op;  // NULL unless the plan is ready
    cl_command_queue queue;
    cl_context context;
    cl_device_id device;
    int out_of_order, exact_division;
    cl_ulong local_bytes;
    opsmith_program **programs;  // for each step, the one used last first
    size_t *groups;              // for each launch of each step
    cl_mem *memories;
    size_t *memory_bytes;
    char message[OPSMITH_MESSAGE_SIZE];
} opsmith_plan;

#define OPSMITH_DEVICE_INFO(plan, what, variable) clGetDeviceInfo((plan)->device, what, sizeof(variable), &(variable), NULL)
#define OPSMITH_NVIDIA_VENDOR 0x10de
#define OPSMITH_NVIDIA_GENERATION 0x4000

static inline opsmith_status opsmith_unfit(opsmith_plan *plan, const opsmith_operator *op, const char *need) {
    char name[256] = "this device";
    clGetDeviceInfo(plan->device, CL_DEVICE_NAME, sizeof name, name, NULL);
    return opsmith_fail(plan->message, OPSMITH_UNFIT_DEVICE,
                        "%s does not fit %s: it needs %s. It was exported on %s; export it again on this device",
                        op->name, name, need, op->made_for);
}

static inline opsmith_status opsmith_check_device(opsmith_plan *plan, const opsmith_operator *op) {
    cl_device_fp_config singles = 0, doubles = 0;
    cl_device_type type = 0;
    cl_uint vendor = 0, generation = 0;
    size_t widest = 0, argument_bytes = 0;
    char need[80];
    cl_int code = OPSMITH_DEVICE_INFO(plan, CL_DEVICE_TYPE, type);
    if (!code) code = OPSMITH_DEVICE_INFO(plan, CL_DEVICE_VENDOR_ID, vendor);
    if (!code) code = OPSMITH_DEVICE_INFO(plan, CL_DEVICE_SINGLE_FP_CONFIG, singles);
    if (!code) code = OPSMITH_DEVICE_INFO(plan, CL_DEVICE_MAX_WORK_GROUP_SIZE, widest);
    if (!code) code = OPSMITH_DEVICE_INFO(plan, CL_DEVICE_MAX_PARAMETER_SIZE, argument_bytes);
    if (!code) code = OPSMITH_DEVICE_INFO(plan, CL_DEVICE_LOCAL_MEM_SIZE, plan->local_bytes);
    OPSMITH_TRY(opsmith_check(plan->message, code, "inspect the device"));
    // A device that lacks these may refuse to be asked. NVIDIA's generation shows only in its own driver.
    OPSMITH_DEVICE_INFO(plan, CL_DEVICE_DOUBLE_FP_CONFIG, doubles);
    if (vendor == OPSMITH_NVIDIA_VENDOR) OPSMITH_DEVICE_INFO(plan, OPSMITH_NVIDIA_GENERATION, generation);
    if (generation == 9) plan->local_bytes = 224 << 10;  // Hopper reports 48 KB, but runs static arrays of this size.
    plan->exact_division = (singles & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;

    if (op->needs_hopper && generation != 9) return opsmith_unfit(plan, op, "an NVIDIA GPU of compute capability 9.0");
    snprintf(need, sizeof need, "an NVIDIA GPU of compute capability %d or more", op->needs_nvidia);
    if ((int)generation < op->needs_nvidia) return opsmith_unfit(plan, op, need);
    if (!(type & op->device_type)) return opsmith_unfit(plan, op, op->device_type == CL_DEVICE_TYPE_CPU ? "a CPU" : "a GPU");
    if (op->needs_float64 && !doubles) return opsmith_unfit(plan, op, "float64");
    for (const opsmith_step *step = op->steps; step != op->steps + op->step_count; step++) {
        size_t bytes = (size_t)step->pointer_count * sizeof(cl_mem);
        for (int nth = 0; nth < step->field_count; nth++) bytes += (size_t)step->fields[nth].bytes;
        snprintf(need, sizeof need, "%lu bytes of kernel arguments", (unsigned long)bytes);
        if (bytes > argument_bytes) return opsmith_unfit(plan, op, need);
        for (int nth = 0; nth < step->launch_count; nth++) {
            snprintf(need, sizeof need, "work-groups of %lu items", (unsigned long)step->launches[nth].group_size);
            if (step->launches[nth].group_size > widest) return opsmith_unfit(plan, op, need);
        }
    }
    return OPSMITH_OK;
}

static inline opsmith_status opsmith_compile(opsmith_plan *plan, cl_program program) {
    char options[256], *log;
    size_t size = 0;
    cl_int code;
    snprintf(options, sizeof options, "%s%s", plan->op->options,
             plan->exact_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
    code = clBuildProgram(program, 1, &plan->device, options, NULL, NULL);
    if (!code) return OPSMITH_OK;
    clGetProgramBuildInfo(program, plan->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    log = (char *)calloc(size + 1, 1);
    if (log) clGetProgramBuildInfo(program, plan->device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    opsmith_fail(plan->message, OPSMITH_BUILD_FAILED, "a kernel did not build: OpenCL error %d\n%s", (int)code, log ? log : "");
    free(log);
    return OPSMITH_BUILD_FAILED;
}

// Applies one edit to a text, which it frees. The new text is NULL if there is no memory for it.
static inline char *opsmith_edited(char *text, const opsmith_edit *edit) {
    const size_t before = strlen(edit->before), after = strlen(edit->after);
    char *result = (char *)malloc(strlen(text) + strlen(text) / before * after + 1), *end = result;
    const char *rest = text, *found = strstr(text, edit->anchor);
    while (result && found && (found = strstr(found, edit->before)) != NULL) {
        end += sprintf(end, "%.*s%s", (int)(found - rest), rest, edit->after);
        rest = found + before;
        found = edit->anchor[0] ? NULL : rest;
    }
    if (result) strcpy(end, rest);
    free(text);
    return result;
}

// The program's binary, which the caller frees. Of the devices of its context, it is built for one only.
static inline cl_int opsmith_binary_of(cl_program program, unsigned char **binary, size_t *size) {
    cl_uint count = 0, built = 0;
    cl_int code = clGetProgramInfo(program, CL_PROGRAM_NUM_DEVICES, sizeof count, &count, NULL);
    size_t *sizes = (size_t *)calloc(count + 1, sizeof *sizes);
    unsigned char **binaries = (unsigned char **)calloc(count + 1, sizeof *binaries);
    if (!sizes || !binaries) code = CL_OUT_OF_HOST_MEMORY;
    if (!code) code = clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes, NULL);
    if (!code) {
        for (cl_uint nth = 0; nth < count; nth++) built = sizes[nth] > sizes[built] ? nth : built;
        *size = sizes[built];
        *binary = binaries[built] = (unsigned char *)calloc(*size + 1, 1);
        code = *binary ? clGetProgramInfo(program, CL_PROGRAM_BINARIES, count * sizeof *binaries, binaries, NULL)
                       : CL_OUT_OF_HOST_MEMORY;
    }
    free(sizes);
    free(binaries);
    return code;
}

// NVIDIA's binaries are PTX text, which can say what OpenCL C cannot.
static inline opsmith_status opsmith_build_again(opsmith_plan *plan, const opsmith_step *step, opsmith_program *built) {
    unsigned char *text = NULL;
    size_t size = 0;
    cl_int code = opsmith_binary_of(built->program, &text, &size);
    for (int nth = 0; !code && nth < step->edit_count; nth++) {
        text = (unsigned char *)opsmith_edited((char *)text, &step->edits[nth]);
        code = text ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
    }
    if (!code) {
        const unsigned char *binary = text;
        size = strlen((const char *)text) + 1;
        clReleaseProgram(built->program);
        built->program = clCreateProgramWithBinary(plan->context, 1, &plan->device, &size, &binary, NULL, &code);
    }
    free(text);
    OPSMITH_TRY(opsmith_check(plan->message, code, "build a kernel from its PTX"));
    return opsmith_compile(plan, built->program);
}

static inline opsmith_status opsmith_build(opsmith_plan *plan, const opsmith_step *step, opsmith_program *built) {
    size_t size = strlen(built->ranks);
    char *source;
    const char *whole;
    cl_int code;
    for (const char *const *line = step->source; *line; line++) size += strlen(*line);
    whole = source = (char *)malloc(size + 1);
    OPSMITH_TRY(opsmith_allocated(plan->message, source));
    size = (size_t)sprintf(source, "%s", built->ranks);
    for (const char *const *line = step->source; *line; line++) size += (size_t)sprintf(source + size, "%s", *line);
    built->program = clCreateProgramWithSource(plan->context, 1, &whole, NULL, &code);
    free(source);
    OPSMITH_TRY(opsmith_check(plan->message, code, "create a program"));
    OPSMITH_TRY(opsmith_compile(plan, built->program));
    if (step->edit_count) OPSMITH_TRY(opsmith_build_again(plan, step, built));

    for (int nth = 0; nth < step->launch_count; nth++) {
        cl_ulong local = 0;
        built->kernels[nth] = clCreateKernel(built->program, step->launches[nth].kernel, &code);
        OPSMITH_TRY(opsmith_check(plan->message, code, "create a kernel"));
        clGetKernelWorkGroupInfo(built->kernels[nth], plan->device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local, &local, NULL);
        if (local > plan->local_bytes) return opsmith_unfit(plan, plan->op, "more local memory");
    }
    return OPSMITH_OK;
}

static inline void opsmith_free_program(const opsmith_step *step, opsmith_program *built) {
    for (int nth = 0; nth < step->launch_count; nth++)
        if (built->kernels[nth]) clReleaseKernel(built->kernels[nth]);
    if (built->program) clReleaseProgram(built->program);
    free(built);
}

// Makes the program for these ranks the first of a step's, and builds it if there is none.
static inline opsmith_status opsmith_select(opsmith_plan *plan, int nth, const char *ranks) {
    const opsmith_step *step = &plan->op->steps[nth];
    opsmith_program **link = &plan->programs[nth], *found;
    while (*link && strcmp((*link)->ranks, ranks)) link = &(*link)->next;
    if ((found = *link) != NULL) {
        *link = found->next;
    } else {
        const size_t kernel_bytes = (size_t)step->launch_count * sizeof(cl_kernel);
        opsmith_status status;
        found = (opsmith_program *)calloc(1, sizeof *found + kernel_bytes + strlen(ranks) + 1);
        OPSMITH_TRY(opsmith_allocated(plan->message, found));
        found->kernels = (cl_kernel *)(void *)(found + 1);
        found->ranks = (char *)memcpy((char *)found->kernels + kernel_bytes, ranks, strlen(ranks));
        if ((status = opsmith_build(plan, step, found)) != OPSMITH_OK) {
            opsmith_free_program(step, found);
            return status;
        }
    }
    found->next = plan->programs[nth];
    plan->programs[nth] = found;
    return OPSMITH_OK;
}
