// The address space. Device addresses are invented, so the host cannot use one by mistake, and lie far apart.
#include <cinttypes>
#include <cstdio>
#include <map>

#include "../common.h"

namespace {

constexpr u64 FIRST_DEVICE_ADDRESS = u64(1) << 48;
constexpr u64 GAP = u64(1) << 40;
constexpr u64 PAGE = 4096;

std::map<u64, Allocation> allocations;
u64 next_address = FIRST_DEVICE_ADDRESS + GAP;

}  // namespace

void fill_with_junk(void* bytes, size_t size) {
    static u64 next = 0xBAD0BAD1BAD2BAD3;
    u64 junk = next;
    for (size_t i = 0; i + 8 <= size; i += 8) {
        junk += 0x9E3779B97F4A7C15;
        memcpy(static_cast<u8*>(bytes) + i, &junk, 8);
    }
    for (size_t i = size / 8 * 8; i < size; i++) static_cast<u8*>(bytes)[i] = 0xA5;
    next = junk;
}

Allocation& allocate(int device, u64 size) {
    if (device != HOST && size > settings().memory - memory_in_use(device)) throw Failure{OUT_OF_MEMORY, ""};
    u8* bytes = static_cast<u8*>(aligned_alloc(PAGE, (size / PAGE + 1) * PAGE));
    if (!bytes) throw Failure{OUT_OF_MEMORY, ""};
    fill_with_junk(bytes, size);
    u64 start = reinterpret_cast<u64>(bytes);
    if (device != HOST) {
        start = next_address - 256;  // so that arithmetic on the low 32 bits alone goes wrong at once
        next_address += (size / GAP + 2) * GAP;
    }
    return allocations[start] = Allocation{start, size, bytes, device};
}

Allocation& pin(void* bytes, u64 size) {
    u64 start = reinterpret_cast<u64>(bytes);
    return allocations[start] = Allocation{start, size, static_cast<u8*>(bytes), HOST, false, true};
}

void release(u64 start) {
    auto found = allocations.find(start);
    if (found == allocations.end()) return;
    if (!found->second.registered) free(found->second.bytes);
    allocations.erase(found);
}

void release_all_of(u64 context) {
    std::vector<u64> starts;
    for (const auto& [start, allocation] : allocations)
        if (allocation.context == context) starts.push_back(start);
    for (u64 start : starts) release(start);
}

u64 memory_in_use(int device) {
    u64 total = 0;
    for (const auto& [start, allocation] : allocations) total += allocation.device == device ? allocation.size : 0;
    return total;
}

bool is_device_address(u64 address) { return address >= FIRST_DEVICE_ADDRESS; }

Allocation* allocation_before(u64 address) {
    auto after = allocations.upper_bound(address);
    return after == allocations.begin() ? nullptr : &std::prev(after)->second;
}

std::string describe_address(u64 address) {
    char text[200];
    const Allocation* near = allocation_before(address + (is_device_address(address) ? GAP / 2 : 0));
    if (near && address - near->start + GAP / 2 < near->size + GAP)
        snprintf(text, sizeof text, "offset %" PRId64 " of an allocation of %" PRIu64 " bytes",
                 i64(address - near->start), near->size);
    else
        snprintf(text, sizeof text, "address 0x%" PRIx64 ", which is near no allocation", address);
    return text;
}
