/* A stand-in for NVIDIA's management library, built by test_gpus.py. It has three GPUs, whose
 * device numbers are not their indexes. NVML_FAILS=init, or an index, makes that fail, and
 * NVML_MIG=INDEX puts that GPU in MIG mode. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GPUS = 3, FIRST_MINOR = 200, NOT_SUPPORTED = 3, DRIVER_NOT_LOADED = 9, GPU_IS_LOST = 15 };

int nvmlInit_v2(void);
int nvmlShutdown(void);
const char *nvmlErrorString(int result);
int nvmlDeviceGetCount_v2(unsigned *count);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, const unsigned **device);
int nvmlDeviceGetUUID(const unsigned *device, char *text, unsigned size);
int nvmlDeviceGetName(const unsigned *device, char *text, unsigned size);
int nvmlDeviceGetMinorNumber(const unsigned *device, unsigned *minor);
int nvmlDeviceGetMigMode(const unsigned *device, unsigned *current, unsigned *pending);

static const unsigned indexes[GPUS] = { 0, 1, 2 };

static const char *failing(void)
{
    const char *what = getenv("NVML_FAILS");
    return what ? what : "";
}

int nvmlInit_v2(void)
{
    return strcmp(failing(), "init") == 0 ? DRIVER_NOT_LOADED : 0;
}

int nvmlShutdown(void)
{
    return 0;
}

const char *nvmlErrorString(int result)
{
    return result == DRIVER_NOT_LOADED ? "Driver Not Loaded" : "GPU is lost";
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = GPUS;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const unsigned **device)
{
    *device = &indexes[index];
    return (unsigned)*failing() == '0' + index ? GPU_IS_LOST : 0;
}

int nvmlDeviceGetUUID(const unsigned *device, char *text, unsigned size)
{
    snprintf(text, size, "GPU-fake-%u", *device);
    return 0;
}

int nvmlDeviceGetName(const unsigned *device, char *text, unsigned size)
{
    (void)device;
    snprintf(text, size, "Fake T1000 (8GB)");
    return 0;
}

int nvmlDeviceGetMinorNumber(const unsigned *device, unsigned *minor)
{
    *minor = FIRST_MINOR + GPUS - 1 - *device;
    return 0;
}

int nvmlDeviceGetMigMode(const unsigned *device, unsigned *current, unsigned *pending)
{
    const char *index = getenv("NVML_MIG");
    if (!index)
        return NOT_SUPPORTED;
    *current = (unsigned)*index == '0' + *device;
    *pending = *current;
    return 0;
}
