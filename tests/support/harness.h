// What the tests' C programs share. Their arguments are a platform's version and a device's name.

#define CHECK(name, call) \
    if ((call) != OPSMITH_OK) { \
        fprintf(stderr, "line %d: %s\n", __LINE__, name##_message(&plan)); \
        return 1; \
    }

// Prints a call's status and message.
#define SHOW(name, call) \
    do { \
        const int status = (call); \
        printf("%d %s\n", status, name##_message(&plan)); \
    } while (0)

static char **wanted;
static cl_command_queue_properties properties;
static cl_device_id device;
static cl_context context;
static cl_command_queue opened;

static inline void remember(int count, char **words) { wanted = count == 3 ? words + 1 : NULL; }

static inline void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "failed to %s\n", what);
    exit(1);
}

static inline cl_command_queue queue(void) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    if (opened) return opened;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint nth = 0; nth < count && !device; nth++) {
        cl_device_id devices[16];
        cl_uint own = 0;
        char text[1024];
        clGetPlatformInfo(platforms[nth], CL_PLATFORM_VERSION, sizeof text, text, NULL);
        if (!strcmp(text, wanted[0])) clGetDeviceIDs(platforms[nth], CL_DEVICE_TYPE_ALL, 16, devices, &own);
        while (own--) {
            clGetDeviceInfo(devices[own], CL_DEVICE_NAME, sizeof text, text, NULL);
            if (!strcmp(text, wanted[1])) device = devices[own];
        }
    }
    require(device != NULL, "find the device");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    opened = clCreateCommandQueue(context, device, properties, NULL);
    require(opened != NULL, "open the device");
    return opened;
}

static inline int close_device(void) {
    return opened && (clFinish(opened) || clReleaseCommandQueue(opened) || clReleaseContext(context));
}

// A buffer with these bytes, or NULL if there are none.
static inline cl_mem upload(void *bytes, size_t size) {
    queue();
    return size ? clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, bytes, NULL) : NULL;
}

static inline cl_mem load(const char *path) {
    FILE *file = fopen(path, "rb");
    require(file && !fseek(file, 0, SEEK_END), "open a file");
    const size_t size = (size_t)ftell(file);
    void *bytes = malloc(size + 1);
    rewind(file);
    require(fread(bytes, 1, size, file) == size && !fclose(file), "read a file");
    const cl_mem buffer = upload(bytes, size);
    free(bytes);
    return buffer;
}

// Writes a buffer back, and releases it.
static inline void save(cl_mem buffer, const char *path) {
    size_t size = 0;
    if (!buffer) return;
    clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL);
    void *bytes = malloc(size);
    FILE *file = fopen(path, "wb");
    require(!clEnqueueReadBuffer(queue(), buffer, CL_TRUE, 0, size, bytes, 0, NULL, NULL), "read a buffer");
    require(file && fwrite(bytes, 1, size, file) == size && !fclose(file), "write a file");
    free(bytes);
    clReleaseMemObject(buffer);
}
