// Instructions that look across the lanes of a warp, and the registers that say where a lane is.
#include <unordered_map>

#include "warp.h"

namespace {

// What one lane sees of a collective instruction. Its members are those that it names and that take part.
struct View {
    const u64* a;
    u32 b, c;
    u32 lane;
    Mask members;
    Type type;

    Mask members_with(u64 value) const {
        Mask found = 0;
        FOR_EACH_LANE(other, members) found |= Mask(((a[other] ^ value) & type.mask()) == 0) << other;
        return found;
    }

    Mask ballot() const {
        Mask found = 0;
        FOR_EACH_LANE(other, members) found |= Mask(a[other] & 1) << other;
        return found;
    }

    template <class Function>
    u64 reduce(Function combine) const {
        i64 total = type.extend(a[lane]);
        FOR_EACH_LANE(other, members & ~(1u << lane)) total = combine(total, i64(type.extend(a[other])));
        return total;
    }
};

template <auto function>
void across_lanes(Warp& warp, const Instruction& in, Mask active) {
    const u64 *a = warp.read(in.sources[0]), *b = warp.read(in.sources[1]), *c = warp.read(in.sources[2]);
    const u64* named = warp.read(in.sources[3]);
    Row results;
    FOR_EACH_LANE(lane, active)
        results.lane[lane] = function(View{a, u32(b[lane]), u32(c[lane]), lane, Mask(named[lane]) & active, in.type});
    FOR_EACH_LANE(lane, active) warp.result_of(in)[lane] = results.lane[lane];
}

enum class Shuffle { up, down, butterfly, index };

// The lane that a shuffle reads, or -1 if that is outside the reader's segment.
inline int shuffle_source(Shuffle kind, const View& x) {
    int lane = x.lane, step = x.b & 31, segment = x.c >> 8 & 31;
    int first = lane & segment, bound = first | (x.c & 31 & ~segment);
    if (kind == Shuffle::up) return lane - step >= bound ? lane - step : -1;
    int source = first | (step & ~segment);
    if (kind != Shuffle::index) source = kind == Shuffle::down ? lane + step : lane ^ step;
    return source <= bound ? source : -1;
}

inline u64 shuffled(Shuffle kind, const View& x) {
    int source = shuffle_source(kind, x);
    if (source < 0) return x.a[x.lane];
    return x.members >> source & 1 ? x.a[source] : random_number();
}

#define OPERATION(name, sources, expression) \
    {name, {sources, across_lanes<[]([[maybe_unused]] const View& x) -> u64 { return (expression); }>}}
#define SHUFFLE(name, kind) \
    OPERATION(name, 3, shuffled(kind, x)), OPERATION(name "|", 3, shuffle_source(kind, x) >= 0)
#define REDUCTION(name, expression) OPERATION(name, 1, x.reduce([](i64 a, i64 b) { return (expression); }))

// A name that ends in "|" gives the instruction's second result.
const std::unordered_map<std::string_view, Operation> collectives = {
    OPERATION("bar.warp.sync", 0, 0),
    OPERATION("vote.sync.ballot", 1, x.ballot()),
    OPERATION("vote.sync.all", 1, x.ballot() == x.members),
    OPERATION("vote.sync.any", 1, x.ballot() != 0),
    OPERATION("vote.sync.uni", 1, x.ballot() == 0 || x.ballot() == x.members),
    OPERATION("match.any.sync", 1, x.members_with(x.a[x.lane])),
    OPERATION("match.all.sync", 1, x.members_with(x.a[x.lane]) == x.members ? x.members : 0),
    OPERATION("match.all.sync|", 1, x.members_with(x.a[x.lane]) == x.members),
    SHUFFLE("shfl.sync.up", Shuffle::up),
    SHUFFLE("shfl.sync.down", Shuffle::down),
    SHUFFLE("shfl.sync.bfly", Shuffle::butterfly),
    SHUFFLE("shfl.sync.idx", Shuffle::index),
    REDUCTION("redux.sync.add", a + b),
    REDUCTION("redux.sync.min", a < b ? a : b),
    REDUCTION("redux.sync.max", a < b ? b : a),
    REDUCTION("redux.sync.and", a & b),
    REDUCTION("redux.sync.or", a | b),
    REDUCTION("redux.sync.xor", a ^ b),
};

#undef OPERATION

struct Place {
    const Launch& launch;
    u32 block, warp, lane;
    Mask active;
};

template <auto function>
void special_register(Warp& warp, const Instruction& in, Mask active) {
    const Block& block = *warp.block;
    FOR_EACH_LANE(lane, active)
        warp.result_of(in)[lane] = function(Place{block.launch, block.number, warp.number, lane, active});
}

#define SPECIAL(name, expression) \
    {name, special_register<[]([[maybe_unused]] const Place& at) -> u64 { return (expression); }>}
#define SPECIAL_XYZ(name, expression) \
    SPECIAL(name ".x", expression[0]), SPECIAL(name ".y", expression[1]), SPECIAL(name ".z", expression[2])

const std::unordered_map<std::string_view, Action> special_registers = {
    SPECIAL_XYZ("%tid", coordinates(at.warp * WARP_SIZE + at.lane, at.launch.block)),
    SPECIAL_XYZ("%ntid", at.launch.block),
    SPECIAL_XYZ("%ctaid", coordinates(at.block, at.launch.grid)),
    SPECIAL_XYZ("%nctaid", at.launch.grid),
    SPECIAL("%laneid", at.lane),
    SPECIAL("%lanemask_eq", 1u << at.lane),
    SPECIAL("%lanemask_lt", (1u << at.lane) - 1),
    SPECIAL("%lanemask_le", (2u << at.lane) - 1),
    SPECIAL("%lanemask_gt", -(2u << at.lane)),
    SPECIAL("%lanemask_ge", -(1u << at.lane)),
    SPECIAL("%dynamic_smem_size", at.launch.dynamic_shared_bytes),
    SPECIAL("WARP_SZ", WARP_SIZE),
    SPECIAL("activemask", at.active),
};

}  // namespace

const Operation* find_collective(std::string_view name) {
    auto found = collectives.find(name);
    return found == collectives.end() ? nullptr : &found->second;
}

Action find_special_register(std::string_view name) {
    auto found = special_registers.find(name);
    return found == special_registers.end() ? nullptr : found->second;
}
