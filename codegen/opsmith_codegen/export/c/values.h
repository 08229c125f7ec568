// Expressions of params and dims, in int64 and float64. A group computes axis by axis.

typedef struct {
    int known;   // whether all that it depends on has been solved
    int faulty;  // whether it divided an integer by zero, which gives 0
    int rank;    // of a group; -1 for a single number
    int is_real;
    int64_t whole[OPSMITH_MAX_RANK];
    double real[OPSMITH_MAX_RANK];
} opsmith_value;

static inline opsmith_value opsmith_int(int64_t number) {
    opsmith_value value;
    memset(&value, 0, sizeof value);
    value.known = 1;
    value.rank = -1;
    value.whole[0] = number;
    return value;
}

static inline opsmith_value opsmith_real(double number) {
    opsmith_value value = opsmith_int(0);
    value.is_real = 1;
    value.real[0] = number;
    return value;
}

static inline opsmith_value opsmith_group(int rank, const int64_t *numbers) {
    opsmith_value value = opsmith_int(0);
    value.rank = rank;
    for (int axis = 0; axis < rank; axis++) value.whole[axis] = numbers[axis];
    return value;
}

static inline opsmith_value opsmith_append(opsmith_value group, int64_t number) {
    group.whole[group.rank++] = number;
    return group;
}

static inline int opsmith_width(const opsmith_value *value) { return value->rank < 0 ? 1 : value->rank; }

static inline int64_t opsmith_whole_at(const opsmith_value *value, int axis) {
    return value->whole[value->rank < 0 ? 0 : axis];
}

static inline double opsmith_real_at(const opsmith_value *value, int axis) {
    return value->is_real ? value->real[value->rank < 0 ? 0 : axis] : (double)opsmith_whole_at(value, axis);
}

static inline int opsmith_holds(opsmith_value value) { return opsmith_real_at(&value, 0) != 0; }

// A zero that is known and faulty as its operands are.
static inline opsmith_value opsmith_from(const opsmith_value *a, const opsmith_value *b) {
    opsmith_value result = opsmith_int(0);
    result.known = a->known && b->known;
    result.faulty = a->faulty || b->faulty;
    return result;
}

// Besides + - * / % & | and ^, these are 'q' for //, 'p' for **, 'l' for <<, 'r' for >>, '<' for min, '>' for max and
// 'a' for atan2.
static inline int64_t opsmith_on_ints(char op, int64_t a, int64_t b) {
    const uint64_t x = (uint64_t)a, y = (uint64_t)b;
    uint64_t power = 1, factor = x;
    switch (op) {
    case '+': return (int64_t)(x + y);
    case '-': return (int64_t)(x - y);
    case '*': return (int64_t)(x * y);
    case '&': return a & b;
    case '|': return a | b;
    case '^': return a ^ b;
    case 'l': return y < 64 ? (int64_t)(x << y) : 0;
    case 'r': return a < 0 ? ~(~a >> (y < 64 ? y : 63)) : a >> (y < 64 ? y : 63);
    case '<': return a < b ? a : b;
    case '>': return a > b ? a : b;
    case 'q': return b == 0 || b == -1 ? (int64_t)(x * y) : a / b - (a % b != 0 && (a < 0) != (b < 0));
    case '%': return b == 0 ? 0 : (int64_t)(x - (uint64_t)opsmith_on_ints('q', a, b) * y);
    default:
        if (b < 0) return a == 1 || a == -1 ? (y & 1 ? a : 1) : 0;
        for (uint64_t rest = y; rest; rest >>= 1, factor *= factor) power *= rest & 1 ? factor : 1;
        return (int64_t)power;
    }
}

static inline double opsmith_on_reals(char op, double a, double b) {
    switch (op) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return a / b;
    case '<': return a < b || a != a ? a : b;
    case '>': return a > b || a != a ? a : b;
    case 'p': return pow(a, b);
    case 'a': return atan2(a, b);
    default: {
        const double rest = fmod(a, b);
        const int short_by_one = rest != 0 && (rest < 0) != (b < 0);
        if (op == '%') return rest == 0 ? copysign(0, b) : short_by_one ? rest + b : rest;
        return b == 0 ? a / b : rint((a - rest) / b) - short_by_one;
    }
    }
}

static inline opsmith_value opsmith_binary(opsmith_value a, char op, opsmith_value b) {
    opsmith_value result = opsmith_from(&a, &b);
    result.rank = a.rank > b.rank ? a.rank : b.rank;
    result.is_real = a.is_real || b.is_real || op == '/' || op == 'a';
    for (int axis = 0; axis < opsmith_width(&result); axis++) {
        if (result.is_real) {
            result.real[axis] = opsmith_on_reals(op, opsmith_real_at(&a, axis), opsmith_real_at(&b, axis));
        } else {
            result.whole[axis] = opsmith_on_ints(op, opsmith_whole_at(&a, axis), opsmith_whole_at(&b, axis));
            result.faulty |= (op == 'q' || op == '%') && opsmith_whole_at(&b, axis) == 0;
        }
    }
    return result;
}

// Whether, on every axis, the order of a and b is one of the characters of `allowed`.
static inline opsmith_value opsmith_compare(opsmith_value a, const char *allowed, opsmith_value b) {
    opsmith_value result = opsmith_from(&a, &b);
    result.whole[0] = 1;
    for (int axis = 0; axis < opsmith_width(a.rank > b.rank ? &a : &b); axis++) {
        const double x = opsmith_real_at(&a, axis), y = opsmith_real_at(&b, axis);
        const int64_t m = opsmith_whole_at(&a, axis), n = opsmith_whole_at(&b, axis);
        const char real_order = x < y ? '<' : x > y ? '>' : x == y ? '=' : '?';
        const char order = a.is_real || b.is_real ? real_order : m < n ? '<' : m > n ? '>' : '=';
        result.whole[0] &= strchr(allowed, order) != NULL;
    }
    return result;
}

static inline opsmith_value opsmith_if(opsmith_value test, opsmith_value yes, opsmith_value no) {
    opsmith_value result = opsmith_holds(test) ? yes : no;
    result.known &= test.known;
    result.faulty |= test.faulty;
    return result;
}

static inline opsmith_value opsmith_apply(double (*function)(double), opsmith_value a) {
    opsmith_value result = a;
    result.is_real = 1;
    for (int axis = 0; axis < opsmith_width(&a); axis++) result.real[axis] = function(opsmith_real_at(&a, axis));
    return result;
}

static inline opsmith_value opsmith_abs(opsmith_value a) {
    return a.is_real ? opsmith_apply(fabs, a) : opsmith_binary(a, '>', opsmith_binary(a, '*', opsmith_int(-1)));
}

static inline opsmith_value opsmith_sign(opsmith_value a) {
    for (int axis = 0; axis < opsmith_width(&a); axis++) {
        a.whole[axis] = (a.whole[axis] > 0) - (a.whole[axis] < 0);
        if (a.real[axis] == a.real[axis]) a.real[axis] = (a.real[axis] > 0) - (a.real[axis] < 0);
    }
    return a;
}

static inline opsmith_value opsmith_truncate(opsmith_value a) {
    for (int axis = 0; a.is_real && axis < opsmith_width(&a); axis++) {
        const double x = a.real[axis], limit = 9223372036854775808.0;
        a.whole[axis] = x != x ? 0 : x >= limit ? INT64_MAX : x <= -limit ? INT64_MIN : (int64_t)x;
    }
    a.is_real = 0;
    return a;
}

static inline opsmith_value opsmith_size(opsmith_value a) {
    opsmith_value result = opsmith_from(&a, &a);
    result.whole[0] = 1;
    for (int axis = 0; axis < opsmith_width(&a); axis++)
        result.whole[0] = opsmith_on_ints('*', result.whole[0], a.whole[axis]);
    return result;
}

static inline opsmith_value opsmith_flat(opsmith_value position, opsmith_value sizes) {
    opsmith_value result = opsmith_from(&position, &sizes);
    for (int axis = 0; axis < opsmith_width(&sizes); axis++) {
        const int64_t start = opsmith_on_ints('*', result.whole[0], sizes.whole[axis]);
        result.whole[0] = opsmith_on_ints('+', start, opsmith_whole_at(&position, axis));
    }
    return result;
}
