// Allocations, copies and fills. Each call waits only as much as CUDA promises that it does.
#include <cinttypes>

#include "driver.h"

namespace {

enum MemoryType { HOST_MEMORY = 1, DEVICE_MEMORY = 2, UNIFIED_MEMORY = 4 };
constexpr Handle DEFAULT_STREAM = 0;

Allocation* allocation_at(u64 address) {
    Allocation* found = allocation_before(address);
    return found && found->holds(address, 1) ? found : nullptr;
}

// Rows of bytes, evenly spaced.
struct Rows {
    u64 address, pitch;
    MemoryType type;

    bool is_pageable() const { return !is_device_address(address) && !allocation_at(address); }

    u8* bytes(u64 width, u64 height) const {
        if (height > 1 && (pitch < width || pitch > INT32_MAX))
            fail(INVALID_VALUE, "a pitch of %" PRIu64 " bytes", pitch);
        if (type == HOST_MEMORY && is_device_address(address))
            fail(INVALID_VALUE, "a device address is given for the host's");
        if (type != DEVICE_MEMORY && address && is_pageable()) return reinterpret_cast<u8*>(address);
        u64 span = (height - 1) * pitch + width;
        Allocation* found = allocation_at(address);
        if (!found || !found->holds(address, span))
            fail(INVALID_VALUE, "%" PRIu64 " bytes out of bounds at %s", span, describe_address(address).c_str());
        return found->bytes + (address - found->start);
    }
};

struct Copy {
    Rows to, from;
    u64 width, height = 1;

    bool is_empty() const { return !width || !height; }

    void operator()(const Unordered& = {}) const {
        if (is_empty()) return;
        u8 *target = to.bytes(width, height), *source = from.bytes(width, height);
        if (is_device_address(to.address) || is_device_address(from.address)) counts.copied_bytes += width * height;
        for (u64 row = 0; row < height; row++) memmove(target + row * to.pitch, source + row * from.pitch, width);
    }

    const Copy& checked() const {
        if (is_empty()) return *this;
        to.bytes(width, height);
        from.bytes(width, height);
        return *this;
    }
};

// Pageable memory is read before the call returns, but need not have reached the device by then.
Work staged(Copy copy) {
    auto buffer = std::make_shared<std::vector<u8>>(copy.width * copy.height);
    Rows stage = {reinterpret_cast<u64>(buffer->data()), copy.width, HOST_MEMORY};
    Copy{stage, copy.from, copy.width, copy.height}();
    copy.from = stage;
    return [copy, buffer](const Unordered&) { copy(); };
}

void copy_async(const Copy& copy, Handle stream) {
    if (copy.checked().is_empty()) return;
    if (is_capturing(stream)) return submit(stream, copy);
    submit(stream, copy.from.is_pageable() ? staged(copy) : copy);
    if (copy.to.is_pageable()) synchronize_stream(stream);
}

void copy_now(const Copy& copy) {
    forbid_during_capture();
    bool to_device = is_device_address(copy.to.address), from_device = is_device_address(copy.from.address);
    if (!from_device) synchronize_stream(DEFAULT_STREAM);
    copy_async(copy, DEFAULT_STREAM);
    if (!to_device || !(from_device || copy.from.is_pageable())) synchronize_stream(DEFAULT_STREAM);
}

#define OFFER_COPY(name, to_type, from_type)                                                                      \
    void name(u64 to, u64 from, u64 size) { copy_now({{to, 0, to_type}, {from, 0, from_type}, size}); }           \
    void name##Async(u64 to, u64 from, u64 size, Handle stream) {                                                 \
        copy_async({{to, 0, to_type}, {from, 0, from_type}, size}, stream);                                       \
    }                                                                                                             \
    OFFER(name) OFFER(name##Async)

OFFER_COPY(cuMemcpy, UNIFIED_MEMORY, UNIFIED_MEMORY)
OFFER_COPY(cuMemcpyHtoD, DEVICE_MEMORY, HOST_MEMORY)
OFFER_COPY(cuMemcpyDtoH, HOST_MEMORY, DEVICE_MEMORY)
OFFER_COPY(cuMemcpyDtoD, DEVICE_MEMORY, DEVICE_MEMORY)

// One end of a copy, as CUDA_MEMCPY2D has it.
struct FlatCopyEnd {
    u64 x, y;
    int memory_type;
    u64 host, device, array, pitch;
};

struct FlatCopyParameters {
    FlatCopyEnd from, to;
    u64 width, height;
};

Rows rows_of(const auto& end) {
    if (end.memory_type != HOST_MEMORY && end.memory_type != DEVICE_MEMORY && end.memory_type != UNIFIED_MEMORY)
        fail(INVALID_VALUE, "unknown type of memory %d", end.memory_type);
    u64 start = end.memory_type == HOST_MEMORY ? end.host : end.device;
    return {start + end.y * end.pitch + end.x, end.pitch, MemoryType(end.memory_type)};
}

Copy copy_of(const auto& parameters) {
    return {rows_of(parameters.to), rows_of(parameters.from), parameters.width, parameters.height};
}

void cuMemcpy2D(const FlatCopyParameters* copy) { copy_now(copy_of(*copy)); }
OFFER(cuMemcpy2D)

void cuMemcpy2DUnaligned(const FlatCopyParameters* copy) { copy_now(copy_of(*copy)); }
OFFER(cuMemcpy2DUnaligned)

void cuMemcpy2DAsync(const FlatCopyParameters* copy, Handle stream) { copy_async(copy_of(*copy), stream); }
OFFER(cuMemcpy2DAsync)

// Even the forms without "Async" return before the device has done them.
#define OFFER_FILL(bits)                                                                                          \
    void cuMemsetD2D##bits##Async(u64 address, u64 pitch, u##bits value, u64 width, u64 height, Handle stream) {  \
        submit(stream, memset_work({address, pitch, value, bits / 8, width, height}));                            \
    }                                                                                                             \
    void cuMemsetD##bits##Async(u64 address, u##bits value, u64 count, Handle stream) {                           \
        cuMemsetD2D##bits##Async(address, 0, value, count, 1, stream);                                            \
    }                                                                                                             \
    void cuMemsetD##bits(u64 address, u##bits value, u64 count) {                                                 \
        forbid_during_capture();                                                                                  \
        cuMemsetD##bits##Async(address, value, count, DEFAULT_STREAM);                                            \
    }                                                                                                             \
    OFFER(cuMemsetD2D##bits##Async) OFFER(cuMemsetD##bits##Async) OFFER(cuMemsetD##bits)

OFFER_FILL(8)
OFFER_FILL(16)
OFFER_FILL(32)

u64 allocate_in_context(int device, u64 size) {
    forbid_during_capture();
    if (!size) fail(INVALID_VALUE, "an allocation of no bytes");
    Allocation& allocation = allocate(device, size);
    allocation.context = context().context;
    return allocation.start;
}

void free_in_context(u64 address, bool on_host, bool registered) {
    forbid_during_capture();
    synchronize_context();
    Allocation* found = allocation_at(address);
    if (!found || found->start != address || (found->device == HOST) != on_host || found->registered != registered)
        fail(registered ? HOST_MEMORY_NOT_REGISTERED : INVALID_VALUE, "no such allocation starts at 0x%" PRIx64,
             address);
    release(address);
}

void cuMemAlloc(u64* address, u64 size) { *address = allocate_in_context(context().device, size); }
OFFER(cuMemAlloc)

void cuMemFree(u64 address) {
    if (address) free_in_context(address, false, false);
}
OFFER(cuMemFree)

void cuMemAllocHost(u64* address, u64 size) { *address = allocate_in_context(HOST, size); }
OFFER(cuMemAllocHost)

void cuMemHostAlloc(u64* address, u64 size, u32) { cuMemAllocHost(address, size); }
OFFER(cuMemHostAlloc)

void cuMemFreeHost(u64 address) { free_in_context(address, true, false); }
OFFER(cuMemFreeHost)

void cuMemHostRegister(void* bytes, u64 size, u32) {
    forbid_during_capture();
    if (!bytes || !size) fail(INVALID_VALUE, "there is nothing to register");
    u64 start = reinterpret_cast<u64>(bytes);
    Allocation* last = allocation_before(start + size - 1);
    if (last && last->start + last->size > start) throw Failure{HOST_MEMORY_ALREADY_REGISTERED, ""};
    pin(bytes, size).context = context().context;
}
OFFER(cuMemHostRegister)

void cuMemHostUnregister(u64 address) { free_in_context(address, true, true); }
OFFER(cuMemHostUnregister)

void cuMemHostGetDevicePointer(u64* on_device, u64 address, u32) {
    if (is_device_address(address) || !allocation_at(address)) fail(INVALID_VALUE, "the memory is not pinned");
    *on_device = address;
}
OFFER(cuMemHostGetDevicePointer)

void cuMemGetInfo(u64* free, u64* total) {
    *total = settings().memory;
    *free = *total - memory_in_use(context().device);
}
OFFER(cuMemGetInfo)

}  // namespace

Work copy_work(const CopyParameters& copy) {
    if (copy.depth != 1 || copy.from.z || copy.to.z) fail(NOT_SUPPORTED, "a copy must have a depth of 1");
    if (!copy.width || !copy.height) fail(INVALID_VALUE, "a node that copies nothing");
    return copy_of(copy).checked();
}

Work memset_work(const MemsetParameters& fill) {
    u64 size = fill.element_size;
    if ((size != 1 && size != 2 && size != 4) || fill.address % size)
        fail(INVALID_VALUE, "the elements are misaligned");
    if (!fill.width || !fill.height) return [](const Unordered&) {};
    Rows rows = {fill.address, fill.pitch, DEVICE_MEMORY};
    rows.bytes(fill.width * size, fill.height);
    return [=](const Unordered&) {
        u64 length = fill.width * size;
        u8* bytes = rows.bytes(length, fill.height);
        for (u8* row = bytes; row <= bytes + (fill.height - 1) * fill.pitch; row += std::max(fill.pitch, length)) {
            memcpy(row, &fill.value, size);
            for (u64 done = size; done < length; done *= 2) memcpy(row + done, row, std::min(done, length - done));
        }
    };
}
