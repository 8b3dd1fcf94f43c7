// For OPENCL_DYLIB_PATH: the installed drivers, with the answers and failures that MOCK_* ask for.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(function) ((__typeof__(&function))dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #function))

enum { KERNEL_FUNCTION_NAME = 0x1190, OPENCL_C_VERSION = 0x103D };

static const struct { const char *variable; unsigned question; size_t bytes; } NUMBERS[] = {
    {"MOCK_TYPE", 0x1000, 8},
    {"MOCK_COMPUTE_UNITS", 0x1002, 4},
    {"MOCK_GROUP_SIZE", 0x1004, 8},
    {"MOCK_MEMORY", 0x101F, 8},
    {"MOCK_DOUBLE_CONFIG", 0x1032, 8},
    {"MOCK_COMPUTE_CAPABILITY", 0x4000, 4},
};

static int answer(const void *value, size_t bytes, void *out, size_t *out_bytes)
{
    if (out)
        memcpy(out, value, bytes);
    if (out_bytes)
        *out_bytes = bytes;
    return 0;
}

int clGetDeviceInfo(void *device, unsigned question, size_t room, void *out, size_t *out_bytes)
{
    const char *text = getenv("MOCK_LANGUAGE");
    if (text && question == OPENCL_C_VERSION)
        return answer(text, strlen(text) + 1, out, out_bytes);
    for (size_t k = 0; k < sizeof NUMBERS / sizeof *NUMBERS; ++k) {
        if (question == NUMBERS[k].question && (text = getenv(NUMBERS[k].variable))) {
            const uint64_t number = strtoull(text, NULL, 10);
            return answer(&number, NUMBERS[k].bytes, out, out_bytes);
        }
    }
    return REAL(clGetDeviceInfo)(device, question, room, out, out_bytes);
}

int clBuildProgram(void *program, unsigned count, void *devices, const char *options, void *notify, void *data)
{
    if (getenv("MOCK_BUILD_ERROR"))
        return atoi(getenv("MOCK_BUILD_ERROR"));
    return REAL(clBuildProgram)(program, count, devices, options, notify, data);
}

int clGetKernelInfo(void *kernel, unsigned question, size_t room, void *out, size_t *out_bytes);

// Adds each kernel's name and number of work-groups to the file MOCK_LOG.
int clEnqueueNDRangeKernel(
    void *queue, void *kernel, unsigned dimensions, const size_t *offset, const size_t *global,
    const size_t *local, unsigned count, void *events, void *event)
{
    if (getenv("MOCK_LAUNCH_ERROR"))
        return atoi(getenv("MOCK_LAUNCH_ERROR"));
    if (getenv("MOCK_LOG")) {
        char name[100];
        REAL(clGetKernelInfo)(kernel, KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
        FILE *log = fopen(getenv("MOCK_LOG"), "a");
        fprintf(log, "%s %zu\n", name, *global / *local);
        fclose(log);
    }
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global, local, count, events, event);
}
