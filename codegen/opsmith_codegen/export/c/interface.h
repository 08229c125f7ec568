// What every exported operator shares. Callers need only this first part.

#include <math.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#ifdef __APPLE__
#include <OpenCL/cl.h>
#else
#include <CL/cl.h>
#endif

typedef enum {
    OPSMITH_OK = 0,
    OPSMITH_BAD_PARAM,     // a param is missing, or has a value that the spec does not allow
    OPSMITH_BAD_SHAPE,     // a shape does not fit the spec or the other arguments
    OPSMITH_REQUIREMENT,   // a condition of the spec does not hold
    OPSMITH_BAD_BUFFER,    // a buffer is missing, too small, of another context, or has the wrong flags
    OPSMITH_OVERLAP,       // an output shares memory with another tensor, or with itself
    OPSMITH_OUT_OF_RANGE,  // a kernel met an index out of range, and did not follow it
    OPSMITH_UNFIT_DEVICE,  // the plan cannot run on this device
    OPSMITH_BUILD_FAILED,  // the device's compiler refused a kernel
    OPSMITH_OPENCL_ERROR   // a call of OpenCL failed, or the host ran out of memory
} opsmith_status;

#define OPSMITH_MAX_RANK 8
#define OPSMITH_MESSAGE_SIZE 1024

// An integer param with this value takes its default.
#define OPSMITH_DEFAULT INT64_MIN

// A tensor whose sizes are given at run time. `offset` and `strides` count elements, and may be any that keep
// the tensor within its buffer. All zeros means that the tensor is left out.
typedef struct {
    cl_mem buffer;
    int64_t offset;
    int rank;
    int64_t shape[OPSMITH_MAX_RANK];
    int64_t strides[OPSMITH_MAX_RANK];
} opsmith_tensor;

// A tensor in row-major order, at the start of its buffer.
static inline opsmith_tensor opsmith_packed(cl_mem buffer, int rank, const int64_t *shape) {
    opsmith_tensor tensor;
    uint64_t stride = 1;
    memset(&tensor, 0, sizeof tensor);
    tensor.buffer = buffer;
    tensor.rank = rank;
    for (int axis = rank <= OPSMITH_MAX_RANK ? rank - 1 : -1; axis >= 0; axis--) {
        tensor.shape[axis] = shape[axis];
        tensor.strides[axis] = (int64_t)stride;
        stride *= shape[axis] > 0 ? (uint64_t)shape[axis] : 1;
    }
    return tensor;
}

static inline int64_t opsmith_elements(const opsmith_tensor *tensor) {
    uint64_t count = 1;
    for (int axis = 0; axis < tensor->rank && axis < OPSMITH_MAX_RANK; axis++)
        count *= (uint64_t)tensor->shape[axis];
    return (int64_t)count;
}
