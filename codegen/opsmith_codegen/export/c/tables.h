// The tables that describe an operator, and the state of one call. A position of -1 means none.
// Params and dims share one list of values, the params first. A formula is a case of the operator's `evaluate`.

typedef struct {
    const char *name;
    const char *expected;
    char type;     // 'f' float, 'i' int or bool, 'a' axis, 'g' an int for each axis of a group, 'c' choice
    size_t place;  // in the caller's arguments
    int of;        // the tensor of an axis, or the group
    int fallback;  // the formula of its default
    int allowed;   // and that of its limits
} opsmith_param;

typedef struct {
    const char *name;
    const char *size_text;
    int size;        // the formula
    int64_t least;
    int leader;      // of a group: the one that stands for all of the same rank
    int low, high;   // a leader's ranks
    int rank_param;
} opsmith_dim;

// One word of a shape: a group, or an axis that is the product of `count` dims.
typedef struct {
    int first, count;  // in the operator's `slots`, which hold the dim of each index of each tensor
    int kind;          // equal for words of the same dims
    int optional, broadcast;
} opsmith_word;

typedef struct {
    const char *name;
    const char *shape_text;
    char role;  // 'i' input, 'd' input with a default, 'o' output, 't' temporary
    size_t place;
    int itemsize;
    int64_t elements;  // in a plan for fixed shapes
    int first_word, words;
    int sum_to;
} opsmith_declaration;

typedef struct {
    int formula;
    const char *message;
} opsmith_requirement;

typedef enum {
    OPSMITH_CONSTANT,  // bits
    OPSMITH_FORMULA,   // formula, axis
    OPSMITH_GIVEN,     // tensor
    OPSMITH_BASE,      // tensor
    OPSMITH_STEP,      // slot, axis
    OPSMITH_RUNS,      // role
    OPSMITH_INSIDE,    // role, run
    OPSMITH_TURN       // role, run, access
} opsmith_source;

typedef struct {
    opsmith_source source;
    int a, b, c;
    uint64_t bits;
} opsmith_number;

// A field of the kernels' last argument.
typedef struct {
    int bytes, is_real;
    opsmith_number number;
} opsmith_field;

typedef struct {
    const char *kernel;
    size_t group_size;
    opsmith_number groups;
} opsmith_launch;

// A buffer that the plan owns: scratch, a table, or a flag for reads out of range.
typedef struct {
    opsmith_number bytes;
    const unsigned char *contents;
} opsmith_memory;

typedef struct {
    int dim;
    int is_col;
} opsmith_index;

// A tensor that is walked by a step's indices, or without one the row-major position in a single index.
typedef struct {
    int tensor;
    int count;
    const int *indices;
} opsmith_access;

// Replaces the first `before` that follows `anchor`, or if that is empty, every one.
typedef struct {
    const char *anchor, *before, *after;
} opsmith_edit;

typedef struct {
    const char *const *source;  // lines, and then NULL
    int edit_count;
    const opsmith_edit *edits;  // of its binary
    int launch_count;
    const opsmith_launch *launches;
    int field_count;
    const opsmith_field *fields;
    int pointer_count;
    const int *pointers;       // tensors, and past them the plan's memories
    const char *const *named;  // what each pointer belongs to
    int first_memory, end_memory;
    int flag;  // among the memories

    // Only where sizes are given at run time.
    int group_count;
    const int *groups;  // those whose ranks are compiled in
    const char *const *rank_macros;
    int index_count;
    const opsmith_index *indices;
    int access_count;
    const opsmith_access *accesses;
    int most_runs;  // of its rows, and of its cols
    int lead;  // the access in whose order of memory the loops run
    int sums;  // the access whose stretched axes are the cols
} opsmith_step;

typedef struct {
    const char *name;
    int any_shape;
    const char *made_for;
    cl_device_type device_type;  // those that the plan suits
    int needs_float64, needs_nvidia, needs_hopper;
    const char *options;
    opsmith_value (*evaluate)(int formula, const opsmith_value *values);
    const char *const *choices;  // the strings of all choices, and then NULL
    int param_count;
    const opsmith_param *params;
    int dim_count;
    const opsmith_dim *dims;
    int slot_count;
    const int *slots;
    int word_count;
    const opsmith_word *words;
    int tensor_count;
    const opsmith_declaration *tensors;
    int requirement_count;
    const opsmith_requirement *requirements;
    int in_place_count;
    const int *in_place;  // pairs of an output and an input that may be the very same view
    int memory_count;
    const opsmith_memory *memories;
    int step_count;
    const opsmith_step *steps;
} opsmith_operator;

// Where one index of a tensor leads in memory.
typedef struct {
    int64_t steps[OPSMITH_MAX_RANK];
    char stretched[OPSMITH_MAX_RANK];
} opsmith_walk;

typedef struct {
    opsmith_tensor view;
    int given;
    cl_mem whole;  // the buffer, or the one that it is a part of
    int64_t start, low, high;  // bytes in that: of the first element, and the span
} opsmith_operand;

typedef struct {
    const opsmith_operator *op;
    const char *args;
    char *message;
    opsmith_value *values;  // the params, the dims, and the rows and cols of the current step
    opsmith_operand *operands;
    opsmith_walk *walks;  // for each slot
    int *ranks;           // for each dim that is a leader, or -1
    int *lacks;           // for each kind of word: whether the inputs lack it, or -1
    int progress;         // counts what has been solved
} opsmith_call;

#define OPSMITH_TRY(action) \
    do { \
        const opsmith_status failure = (action); \
        if (failure) return failure; \
    } while (0)

static inline void opsmith_write(char *message, const char *format, va_list arguments) {
    const size_t used = strlen(message);
    vsnprintf(message + used, OPSMITH_MESSAGE_SIZE - used, format, arguments);
}

static inline void opsmith_add(char *message, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    opsmith_write(message, format, arguments);
    va_end(arguments);
}

static inline opsmith_status opsmith_fail(char *message, opsmith_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    message[0] = 0;
    opsmith_write(message, format, arguments);
    va_end(arguments);
    return status;
}

static inline opsmith_status opsmith_check(char *message, cl_int code, const char *action) {
    if (code == CL_SUCCESS) return OPSMITH_OK;
    return opsmith_fail(message, OPSMITH_OPENCL_ERROR, "failed to %s: OpenCL error %d", action, (int)code);
}

static inline opsmith_status opsmith_allocated(char *message, const void *memory) {
    return opsmith_check(message, memory ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY, "allocate host memory");
}

static inline void opsmith_add_shape(char *message, int rank, const int64_t *shape) {
    opsmith_add(message, "(");
    for (int axis = 0; axis < rank; axis++) opsmith_add(message, axis ? ", %lld" : "%lld", (long long)shape[axis]);
    opsmith_add(message, ")");
}

static inline void opsmith_add_value(char *message, const opsmith_value *value) {
    if (value->rank >= 0) opsmith_add_shape(message, value->rank, value->whole);
    else if (value->is_real) opsmith_add(message, "%g", value->real[0]);
    else opsmith_add(message, "%lld", (long long)value->whole[0]);
}

// Ends a message with the params and dims that are known.
static inline opsmith_status opsmith_explain(const opsmith_call *call, opsmith_status status) {
    const opsmith_operator *op = call->op;
    int shown = 0;
    for (int nth = 0; nth < op->param_count + op->dim_count; nth++) {
        const opsmith_value *value = &call->values[nth];
        const int is_param = nth < op->param_count;
        if (!value->known) continue;
        opsmith_add(call->message, "%s%s = ", shown++ ? ", " : "; with ",
                    is_param ? op->params[nth].name : op->dims[nth - op->param_count].name);
        if (is_param && op->params[nth].type == 'c') opsmith_add(call->message, "%s", op->choices[value->whole[0]]);
        else opsmith_add_value(call->message, value);
    }
    return status;
}

static inline opsmith_value *opsmith_dim_value(const opsmith_call *call, int dim) {
    return &call->values[call->op->param_count + dim];
}

static inline opsmith_value opsmith_evaluate(const opsmith_call *call, int formula) {
    return call->op->evaluate(formula, call->values);
}

// Its one block of memory is freed with `free(call->values)`.
static inline opsmith_status opsmith_open(opsmith_call *call, const opsmith_operator *op, const void *args,
                                          char *message) {
    const size_t values = (size_t)(op->param_count + op->dim_count + 2), tensors = (size_t)op->tensor_count;
    const size_t slots = (size_t)op->slot_count, numbers = (size_t)(op->dim_count + op->word_count);
    memset(call, 0, sizeof *call);
    call->values = (opsmith_value *)calloc(1, values * sizeof(opsmith_value) + tensors * sizeof(opsmith_operand) +
                                                  slots * sizeof(opsmith_walk) + numbers * sizeof(int));
    OPSMITH_TRY(opsmith_allocated(message, call->values));
    call->operands = (opsmith_operand *)(call->values + values);
    call->walks = (opsmith_walk *)(call->operands + tensors);
    call->ranks = (int *)(call->walks + slots);
    call->lacks = call->ranks + op->dim_count;
    for (size_t nth = 0; nth < numbers; nth++) call->ranks[nth] = -1;
    call->op = op;
    call->args = (const char *)args;
    call->message = message;
    message[0] = 0;
    return OPSMITH_OK;
}
