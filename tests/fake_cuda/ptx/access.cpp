// Loads, stores and atomics. Each lane's address is checked, and so is who else has used it if races are looked for.
#include <cinttypes>
#include <unordered_map>

#include "warp.h"

namespace {

// A stretch of addresses that one instruction may use.
struct Region {
    u64 start = 0, size = 0;
    u8* bytes = nullptr;
    u64 lane_stride = 0;  // each lane has local memory of its own
    Shadow* shadow = nullptr;
    bool read_only = false, global = false;

    bool holds(u64 address, u64 length) const { return address - start < size && length <= start + size - address; }
};

Region global_region(Warp& warp, const Instruction& in, u64 address, u64 length) {
    Allocation* found = allocation_before(address);
    if (!found || !found->holds(address, length))
        fail(ILLEGAL_ADDRESS, "%" PRIu64 " bytes out of bounds at %s", length, describe_address(address).c_str());
    if (found->device != HOST && found->device != warp.block->launch.device)
        fail(ILLEGAL_ADDRESS, "%s is on another device", describe_address(address).c_str());
    if (in.space == Space::constant && !found->read_only)
        fail(ILLEGAL_ADDRESS, "%s is not constant memory", describe_address(address).c_str());
    if (settings().races) found->shadow.resize(found->size / 4 + 1);
    return {found->start, found->size, found->bytes, 0, found->shadow.data(), found->read_only, true};
}

Region shared_region(Block& block, u64 address) {
    bool dynamic = address >= DYNAMIC_SHARED;
    u64 size = dynamic ? block.launch.dynamic_shared_bytes : block.launch.kernel->shared_bytes;
    u64 offset = dynamic ? block.shared.size() - size : 0;
    Shadow* shadow = block.shared_shadow.empty() ? nullptr : &block.shared_shadow[offset / 4];
    return {dynamic ? DYNAMIC_SHARED : STATIC_SHARED, size, block.shared.data() + offset, 0, shadow};
}

Region region_at(Warp& warp, const Instruction& in, u64 address, u64 length) {
    u64 window = in.space == Space::generic ? GENERIC_WINDOW : 0, inside = address - window;
    if (in.space == Space::global || in.space == Space::constant || (window && inside >= WINDOW_SIZE))
        return global_region(warp, in, address, length);

    const Launch& launch = warp.block->launch;
    Space space = inside >= PARAMETERS ? Space::parameter : inside >= LOCAL ? Space::local : Space::shared;
    if (in.space == Space::shared || in.space == Space::local) space = in.space;
    Region region = {PARAMETERS, launch.parameters.size(), const_cast<u8*>(launch.parameters.data()), 0, nullptr, true};
    if (space == Space::local)
        region = {LOCAL, launch.kernel->local_bytes, warp.local.data(), launch.kernel->local_bytes};
    if (space == Space::shared) region = shared_region(*warp.block, inside);
    if (!region.holds(inside, length))
        fail(ILLEGAL_ADDRESS, "%" PRIu64 " bytes out of bounds at offset %" PRId64 " of %" PRIu64 " bytes of %s memory",
             length, i64(inside - region.start), region.size,
             space == Space::shared ? "shared" : space == Space::local ? "local" : "parameter");
    region.start += window;
    return region;
}

// Why two accesses, of which one is a write, could happen in either order on a card; null if they could not.
const char* race_between(const Block& block, const Access& earlier, const Access& now) {
    if (!earlier.launch) return nullptr;
    if (earlier.launch != now.launch)
        return block.unordered(earlier.launch) ? "a launch that this one does not depend on" : nullptr;
    if (earlier.assumed_constant || now.assumed_constant) return "this launch, although ld.global.nc reads it";
    if (block.launch.kernel->has_fence) return nullptr;
    if (earlier.block != now.block) return "another block";
    return earlier.warp != now.warp && earlier.barriers == now.barriers ? "another warp, with no barrier between"
                                                                        : nullptr;
}

void check_for_races(const Warp& warp, const Instruction& in, Shadow* words, u64 count, bool writes) {
    const Block& block = *warp.block;
    Access now = {block.launch_number, block.number, block.barriers_passed, u16(warp.number), in.assumed_constant};
    for (Shadow* word = words; word < words + count; word++) {
        if (const char* other = race_between(block, word->write, now))
            fail(LAUNCH_FAILED, "race: the word was written by %s", other);
        if (const char* other = writes ? race_between(block, word->read, now) : nullptr)
            fail(LAUNCH_FAILED, "race: the word was read by %s", other);
        if (writes)
            word->write = now;
        else if (!race_between(block, word->read, now))  // an unordered reader is the more telling one to remember
            word->read = now;
    }
}

// Calls `visit(lane, value)` on each lane's value in memory, which it may change if `writes`.
template <class T, bool writes, class Visit>
void each_value(Warp& warp, const Instruction& in, Mask active, Visit visit) {
    const u64* bases = warp.read(in.sources[0]);
    const u64 offset = in.immediate, address_mask = in.short_address ? UINT32_MAX : UINT64_MAX;
    const u64 misalignment = in.alignment - 1;
    Region region;
    u64 global_lanes = 0;
    FOR_EACH_LANE(lane, active) {
        u64 address = (bases[lane] + offset) & address_mask;
        if (!region.holds(address, sizeof(T))) [[unlikely]] {
            region = region_at(warp, in, address, sizeof(T));
            if (writes && region.read_only) fail(ILLEGAL_ADDRESS, "a write to read-only memory");
        }
        if (address & misalignment) [[unlikely]]
            fail(MISALIGNED_ADDRESS, "0x%" PRIx64 " is not a multiple of %d", address, in.alignment);
        global_lanes += region.global;
        u8* bytes = region.bytes + (address - region.start) + lane * region.lane_stride;
        T before, after;
        memcpy(&before, bytes, sizeof(T));
        after = before;
        visit(lane, after);
        if (writes) memcpy(bytes, &after, sizeof(T));
        // A write that changes nothing gives the same result in either order.
        if (region.shadow && sizeof(T) >= 4 && !in.may_race && (!writes || after != before)) [[unlikely]]
            check_for_races(warp, in, region.shadow + (address - region.start) / 4, sizeof(T) / 4, writes);
    }
    counts.global_bytes += global_lanes * sizeof(T);
}

template <class T>
void load(Warp& warp, const Instruction& in, Mask active) {
    u64* result = warp.result_of(in);
    u64 sign = in.type.sign();
    each_value<T, false>(warp, in, active, [=](u32 lane, T value) { result[lane] = (value ^ sign) - sign; });
}

template <class T>
void store(Warp& warp, const Instruction& in, Mask active) {
    const u64* source = warp.read(in.sources[1]);
    each_value<T, true>(warp, in, active, [=](u32 lane, T& value) { value = source[lane]; });
}

// The values are extended, so one comparison serves signed and unsigned types of either width.
struct Update {
    u64 old, b, c;
    bool is_signed;

    bool old_is_less() const { return is_signed ? i64(old) < i64(b) : old < b; }
};

void update_memory(Warp& warp, const Instruction& in, Mask active, u64 (*function)(Update)) {
    const u64 *b = warp.read(in.sources[1]), *c = warp.read(in.sources[2]);
    auto update = [&](u32 lane, auto& value) {
        u64 old = in.type.extend(value);
        value = function({old, in.type.extend(b[lane]), c[lane], in.type.is_signed});
        warp.result_of(in)[lane] = old;
    };
    if (in.type.bits == 64) return each_value<u64, true>(warp, in, active, update);
    if (in.type.bits == 32) return each_value<u32, true>(warp, in, active, update);
    each_value<u16, true>(warp, in, active, update);
}

#define OPERATION(name, sources, expression)                                                    \
    {name, {sources, [](Warp& warp, const Instruction& in, Mask active) {                       \
                update_memory(warp, in, active, [](Update x) -> u64 { return (expression); }); \
            }}}

const std::unordered_map<std::string_view, Operation> atomics = {
    OPERATION("add", 1, x.old + x.b),
    OPERATION("and", 1, x.old & x.b),
    OPERATION("or", 1, x.old | x.b),
    OPERATION("xor", 1, x.old ^ x.b),
    OPERATION("min", 1, x.old_is_less() ? x.old : x.b),
    OPERATION("max", 1, x.old_is_less() ? x.b : x.old),
    OPERATION("inc", 1, x.old >= x.b ? 0 : x.old + 1),
    OPERATION("dec", 1, x.old == 0 || x.old > x.b ? x.b : x.old - 1),
    OPERATION("exch", 1, x.b),
    OPERATION("cas", 2, x.old == x.b ? x.c : x.old),
};

#undef OPERATION

}  // namespace

const Operation* find_atomic(std::string_view name) {
    auto found = atomics.find(name);
    return found == atomics.end() ? nullptr : &found->second;
}

Action load_action(Type type) {
    return type.bits == 8 ? load<u8> : type.bits == 16 ? load<u16> : type.bits == 32 ? load<u32> : load<u64>;
}

Action store_action(Type type) {
    return type.bits == 8 ? store<u8> : type.bits == 16 ? store<u16> : type.bits == 32 ? store<u32> : store<u64>;
}
