/* A Vulkan driver that passes every call to the one at $REAL_VULKAN_DRIVER, and loses its device once the file
 * $LOSE_DEVICE_WHEN exists. It declares the few types that it needs, so it builds without Vulkan's headers. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VK_ERROR_DEVICE_LOST (-4)

typedef void *(*Lookup)(void *handle, const char *name);
typedef int (*Submit)(void *queue, uint32_t count, const void *work, void *fence);
typedef int (*Negotiate)(uint32_t *version);

static Lookup real_device_lookup;
static Submit real_submit;

static void *real(const char *name) { return dlsym(dlopen(getenv("REAL_VULKAN_DRIVER"), RTLD_NOW), name); }

static int submit(void *queue, uint32_t count, const void *work, void *fence) {
    if (access(getenv("LOSE_DEVICE_WHEN"), F_OK) == 0) return VK_ERROR_DEVICE_LOST;
    return real_submit(queue, count, work, fence);
}

static void *device_lookup(void *device, const char *name) {
    void *found = real_device_lookup(device, name);
    if (strcmp(name, "vkQueueSubmit") != 0) return found;
    real_submit = found;
    return submit;
}

void *vk_icdGetInstanceProcAddr(void *instance, const char *name) {
    void *found = ((Lookup)real("vk_icdGetInstanceProcAddr"))(instance, name);
    if (!found || strcmp(name, "vkGetDeviceProcAddr") != 0) return found;
    real_device_lookup = found;
    return device_lookup;
}

int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    if (*version > 6) *version = 6; /* from 7, the loader would ask the real driver for its own entry points */
    return ((Negotiate)real("vk_icdNegotiateLoaderICDInterfaceVersion"))(version);
}
