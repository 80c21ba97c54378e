// Devices, contexts and handles.
#include <fcntl.h>

#include <cstdio>

#include "driver.h"

namespace {

// Never destroyed: a program may leave the driver's objects to the end of the process.
auto& objects = *new std::map<Handle, std::shared_ptr<Object>>;
Handle next_handle = 0x1000;

std::map<int, Handle> primary_contexts;
thread_local std::vector<Handle> context_stack;

void cuDeviceGetCount(int* count) { *count = settings().devices.size(); }
OFFER(cuDeviceGetCount)

void cuDeviceGet(int* device, int ordinal) {
    check_device(ordinal);
    *device = ordinal;
}
OFFER(cuDeviceGet)

void cuDeviceGetName(char* name, int length, int device) {
    check_device(device);
    snprintf(name, length, "gatec stand-in sm_%d (not a GPU)", settings().capability);
}
OFFER(cuDeviceGetName)

void cuDeviceGetUuid(char* uuid, int device) {
    check_device(device);
    snprintf(uuid, 16, "stand-in %06u", settings().devices[device] % 1000u);
}
OFFER(cuDeviceGetUuid)

void cuDeviceTotalMem(u64* bytes, int device) {
    check_device(device);
    *bytes = settings().memory;
}
OFFER(cuDeviceTotalMem)

void cuDeviceGetAttribute(int* value, int attribute, int device) {
    check_device(device);
    int capability = settings().capability;
    const std::map<int, int> attributes = {
        {1, 1024},                                 // threads in a block
        {2, 1024}, {3, 1024}, {4, 64},             // a block's dimensions
        {5, INT32_MAX}, {6, 65535}, {7, 65535},    // a grid's
        {8, 48 << 10},                             // shared memory for a block that does not ask for more
        {9, 64 << 10},                             // constant memory
        {10, WARP_SIZE},
        {11, INT32_MAX},                           // the largest pitch
        {12, 65536}, {82, 65536},                  // registers for a block, and on an SM
        {13, 1'000'000}, {36, 1'000'000},          // the clocks of the SMs and the memory, in kHz
        {16, 4},                                   // SMs
        {17, 0}, {18, 0}, {32, 0},                 // no watchdog, not integrated, no ECC
        {20, settings().locks.empty() ? 0 : 3},    // the compute mode: shared, or for one process
        {19, 1}, {41, 1}, {91, 1}, {99, 1},        // host memory can be pinned and mapped, at its own address
        {31, 1}, {40, 2},                          // concurrent kernels, and copy engines
        {33, settings().devices[device]}, {34, 0}, {50, 0},  // the PCI bus, device and domain
        {37, 256},                                 // the width of the memory bus
        {38, 4 << 20},                             // L2
        {39, 1024}, {106, 16},                     // threads and blocks on an SM
        {75, capability / 10}, {76, capability % 10},
        {81, shared_memory_limit() + (capability >= 80 ? 1024 : 0)},  // shared memory on an SM
        {83, 0}, {95, 0}, {115, 0},                // no managed memory, cooperative launches or pools
        {97, shared_memory_limit()},
        {111, capability >= 80 ? 1024 : 0},        // shared memory that each block sets aside
    };
    if (!attributes.count(attribute)) fail(INVALID_VALUE, "unknown device attribute %d", attribute);
    *value = attributes.at(attribute);
}
OFFER(cuDeviceGetAttribute)

void cuDeviceCanAccessPeer(int* can, int, int) { *can = 0; }
OFFER(cuDeviceCanAccessPeer)

std::shared_ptr<void> claim(int device) {
    if (settings().locks.empty()) return nullptr;
    FILE* opened = fopen(settings().locks.c_str(), "ae");
    if (!opened) fail(UNKNOWN, "cannot open %s", settings().locks.c_str());
    std::shared_ptr<FILE> file(opened, fclose);
    struct flock byte = {F_WRLCK, SEEK_SET, settings().first_lock + settings().devices[device], 1};
    if (fcntl(fileno(opened), F_OFD_SETLK, &byte)) throw Failure{DEVICE_UNAVAILABLE, ""};
    return file;
}

Handle new_context(int device) {
    check_device(device);
    auto made = std::make_shared<Context>();
    made->device = device;
    made->claim = claim(device);
    Handle handle = keep(made);
    return made->context = made->default_stream->context = handle;
}

void destroy_context(Handle handle) {
    object<Context>(handle);
    release_all_of(handle);
    std::erase_if(objects, [&](const auto& item) { return item.second->context == handle; });
}

void cuDevicePrimaryCtxRetain(Handle* handle, int device) {
    if (!find_object(primary_contexts[device])) primary_contexts[device] = new_context(device);
    *handle = primary_contexts[device];
    object<Context>(*handle)->retained++;
}
OFFER(cuDevicePrimaryCtxRetain)

void cuDevicePrimaryCtxRelease(int device) {
    if (!find_object(primary_contexts[device])) fail(INVALID_CONTEXT, "the primary context is not retained");
    if (--object<Context>(primary_contexts[device])->retained == 0) destroy_context(primary_contexts[device]);
}
OFFER(cuDevicePrimaryCtxRelease)

void cuDevicePrimaryCtxSetFlags(int device, u32) { check_device(device); }
OFFER(cuDevicePrimaryCtxSetFlags)

void create_context(Handle* handle, u32, int device) { context_stack.push_back(*handle = new_context(device)); }
OFFER_AS("cuCtxCreate", 0, create_context)

void create_context_with_affinity(Handle* handle, void*, int, u32 flags, int device) {
    create_context(handle, flags, device);
}
OFFER_AS("cuCtxCreate", 11040, create_context_with_affinity)

void create_context_with_options(Handle* handle, void*, u32 flags, int device) {
    create_context(handle, flags, device);
}
OFFER_AS("cuCtxCreate", 12050, create_context_with_options)

void cuCtxDestroy(Handle handle) {
    destroy_context(handle);
    if (!context_stack.empty() && context_stack.back() == handle) context_stack.pop_back();
}
OFFER(cuCtxDestroy)

void cuCtxPushCurrent(Handle handle) { context_stack.push_back(object<Context>(handle)->context); }
OFFER(cuCtxPushCurrent)

void cuCtxPopCurrent(Handle* handle) {
    if (context_stack.empty()) fail(INVALID_CONTEXT, "this thread has no context");
    if (handle) *handle = context_stack.back();
    context_stack.pop_back();
}
OFFER(cuCtxPopCurrent)

void cuCtxSetCurrent(Handle handle) {
    if (!context_stack.empty()) context_stack.pop_back();
    if (handle) cuCtxPushCurrent(handle);
}
OFFER(cuCtxSetCurrent)

void cuCtxGetCurrent(Handle* handle) { *handle = context_stack.empty() ? 0 : context_stack.back(); }
OFFER(cuCtxGetCurrent)

void cuCtxGetDevice(int* device) { *device = context().device; }
OFFER(cuCtxGetDevice)

void cuCtxSynchronize() { synchronize_context(); }
OFFER(cuCtxSynchronize)

}  // namespace

Handle keep(std::shared_ptr<Object> object) {
    objects[next_handle += 16] = object;
    return next_handle;
}

std::shared_ptr<Object> find_object(Handle handle) { return objects.count(handle) ? objects[handle] : nullptr; }

void forget(Handle handle) { objects.erase(handle); }

Context* current_context() {
    return context_stack.empty() ? nullptr : static_cast<Context*>(find_object(context_stack.back()).get());
}

Context& context() {
    Context* current = current_context();
    if (!current) fail(INVALID_CONTEXT, "this thread has no context");
    if (current->error) throw Failure{current->error, ""};
    return *current;
}

void check_device(int device) {
    if (device < 0 || size_t(device) >= settings().devices.size()) throw Failure{INVALID_DEVICE, ""};
}

int shared_memory_limit() {
    const std::map<int, int> kilobytes = {{75, 64},   {80, 163},  {87, 163}, {90, 227},
                                          {100, 227}, {103, 227}, {110, 227}};
    return (kilobytes.count(settings().capability) ? kilobytes.at(settings().capability) : 99) << 10;
}
