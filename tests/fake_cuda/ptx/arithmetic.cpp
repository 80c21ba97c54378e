// Instructions in which each lane works alone on its own registers.
#include <unordered_map>

#include "warp.h"

namespace {

// One lane's sources. `value` gives a source as the instruction's type, and `rank` as a number that sorts like it.
struct Sources {
    u64 a, b, c, d;
    u64 mask, sign, bits, immediate;

    u64 value(u64 source) const { return rank(source) - sign; }
    u64 rank(u64 source) const { return (source & mask) ^ sign; }
};

// Works in groups of lanes that the host's compiler turns into vectors, and skips the groups that are idle.
template <auto function>
void lanewise(Warp& warp, const Instruction& in, Mask active) {
    constexpr u64 GROUP = 8;
    const u64 *a = warp.read(in.sources[0]), *b = warp.read(in.sources[1]);
    const u64 *c = warp.read(in.sources[2]), *d = warp.read(in.sources[3]);
    const u64 mask = in.type.mask(), sign = in.type.sign(), bits = in.type.bits, immediate = in.immediate;
    u64* result = warp.result_of(in);
    for (u64 first = 0, left = active; left; first += GROUP, left >>= GROUP) {
#pragma GCC ivdep
#pragma GCC unroll 1
        for (u64 i = 0; i < GROUP; i++) {
            u64 lane = first + i, keep = (left >> i & 1) - 1;
            u64 value = function(Sources{a[lane], b[lane], c[lane], d[lane], mask, sign, bits, immediate});
            result[lane] = (result[lane] & keep) | (value & ~keep);
        }
    }
}

inline u64 low_bits(u64 count) { return count >= 64 ? ~u64(0) : (u64(1) << count) - 1; }
inline u64 choose(u64 selector, u64 if_one, u64 if_zero) { return (selector & if_one) | (~selector & if_zero); }

inline u64 look_up(Sources x) {
    auto entry = [&](int row) { return -(x.immediate >> row & 1); };
    auto pair = [&](int row) { return choose(x.c, entry(row + 1), entry(row)); };
    return choose(x.a, choose(x.b, pair(6), pair(4)), choose(x.b, pair(2), pair(0)));
}

inline u64 shift_right(Sources x) {
    u64 count = u32(x.b), negative = x.a & x.sign ? ~u64(0) : 0;
    return (count >= 64 ? 0 : (x.value(x.a) ^ negative) >> count) ^ negative;
}

u64 high_product(Sources x) {
    if (x.sign) return __int128(i64(x.value(x.a))) * i64(x.value(x.b)) >> x.bits;
    return static_cast<unsigned __int128>(x.value(x.a)) * x.value(x.b) >> x.bits;
}

u64 quotient(Sources x) {
    u64 a = x.value(x.a), b = x.value(x.b);
    if (b == 0) return ~u64(0);
    if (!x.sign) return a / b;
    return i64(b) == -1 ? -a : i64(a) / i64(b);
}

u64 reversed_bits(Sources x) {
    u64 value = __builtin_bswap64(x.a);
    value = choose(0x0F0F0F0F0F0F0F0F, value >> 4, value << 4);
    value = choose(0x3333333333333333, value >> 2, value << 2);
    return choose(0x5555555555555555, value >> 1, value << 1) >> (64 - x.bits);
}

// The highest bit that differs from the sign, or -1.
i64 highest_bit(Sources x) { return 63 - std::countl_zero((x.a & x.sign ? ~x.a : x.a) & x.mask); }

u64 extract_field(Sources x) {
    u64 start = u8(x.b), length = u8(x.c);
    if (length == 0) return 0;
    x.b = start;
    u64 field = shift_right(x) & low_bits(length);
    return x.sign && length < 64 && field >> (length - 1) ? field | ~low_bits(length) : field;
}

u64 insert_field(Sources x) {
    u64 start = u8(x.c);
    return start >= 64 ? x.b : choose(low_bits(u8(x.d)) << start, x.a << start, x.b);
}

inline u64 joined(Sources x) { return x.b << 32 | u32(x.a); }
inline u64 clamped(u64 count) { return u32(count) > 32 ? 32 : u32(count); }

u64 permute_bytes(Sources x) {
    u64 result = 0;
    for (int place = 0; place < 4; place++) {
        u64 selector = x.c >> 4 * place, byte = u8(joined(x) >> 8 * (selector & 7));
        result |= (selector & 8 ? (byte >> 7) * 0xFF : byte) << 8 * place;
    }
    return result;
}

u64 extend_field(Sources x, u64 length) { return length ? Type{u8(length), x.sign != 0}.extend(x.a) : 0; }

#define OPERATION(name, sources, expression) \
    {name, {sources, lanewise<[](Sources x) -> u64 { return (expression); }>}}

const std::unordered_map<std::string_view, Operation> arithmetic = {
    OPERATION("mov", 1, x.value(x.a)),
    OPERATION("selp", 3, choose(-(x.c & 1), x.a, x.b)),

    OPERATION("add", 2, x.a + x.b),
    OPERATION("sub", 2, x.a - x.b),
    OPERATION("neg", 1, -x.a),
    OPERATION("abs", 1, x.a & x.sign ? -x.a : x.a),
    OPERATION("min", 2, x.rank(x.a) < x.rank(x.b) ? x.a : x.b),
    OPERATION("max", 2, x.rank(x.a) < x.rank(x.b) ? x.b : x.a),
    OPERATION("sad", 3, x.c + (x.rank(x.a) < x.rank(x.b) ? x.b - x.a : x.a - x.b)),
    OPERATION("mul.lo", 2, x.a * x.b),
    OPERATION("mul.hi", 2, high_product(x)),
    OPERATION("mul.wide", 2, x.value(x.a) * x.value(x.b)),
    OPERATION("mad.lo", 3, x.a * x.b + x.c),
    OPERATION("mad.hi", 3, high_product(x) + x.c),
    OPERATION("mad.wide", 3, x.value(x.a) * x.value(x.b) + x.c),
    OPERATION("div", 2, quotient(x)),
    OPERATION("rem", 2, x.a - quotient(x) * x.b),

    OPERATION("and", 2, x.a & x.b),
    OPERATION("or", 2, x.a | x.b),
    OPERATION("xor", 2, x.a ^ x.b),
    OPERATION("not", 1, ~x.a),
    OPERATION("cnot", 1, x.value(x.a) == 0),
    OPERATION("lop3", 3, look_up(x)),

    OPERATION("shl", 2, u32(x.b) >= 64 ? 0 : x.a << (x.b & 63)),
    OPERATION("shr", 2, shift_right(x)),
    OPERATION("shf.l.wrap", 3, joined(x) << (x.c & 31) >> 32),
    OPERATION("shf.l.clamp", 3, joined(x) << clamped(x.c) >> 32),
    OPERATION("shf.r.wrap", 3, joined(x) >> (x.c & 31)),
    OPERATION("shf.r.clamp", 3, joined(x) >> clamped(x.c)),

    OPERATION("popc", 1, std::popcount(x.a & x.mask)),
    OPERATION("clz", 1, std::countl_zero(x.a & x.mask) - (64 - x.bits)),
    OPERATION("brev", 1, reversed_bits(x)),
    OPERATION("bfind", 1, highest_bit(x)),
    OPERATION("bfind.shiftamt", 1, highest_bit(x) < 0 ? -1 : x.bits - 1 - highest_bit(x)),
    OPERATION("bfe", 3, extract_field(x)),
    OPERATION("bfi", 4, insert_field(x)),
    OPERATION("bmsk.wrap", 2, low_bits(x.b & 31) << (x.a & 31)),
    OPERATION("bmsk.clamp", 2, low_bits(clamped(x.b)) << clamped(x.a)),
    OPERATION("szext.wrap", 2, extend_field(x, x.b & 31)),
    OPERATION("szext.clamp", 2, extend_field(x, clamped(x.b))),
    OPERATION("prmt", 3, permute_bytes(x)),

    OPERATION("setp.eq", 2, x.rank(x.a) == x.rank(x.b)),
    OPERATION("setp.ne", 2, x.rank(x.a) != x.rank(x.b)),
    OPERATION("setp.lt", 2, x.rank(x.a) < x.rank(x.b)),
    OPERATION("setp.le", 2, x.rank(x.a) <= x.rank(x.b)),
    OPERATION("setp.gt", 2, x.rank(x.a) > x.rank(x.b)),
    OPERATION("setp.ge", 2, x.rank(x.a) >= x.rank(x.b)),
};

#undef OPERATION

}  // namespace

const Operation* find_arithmetic(std::string_view name) {
    static const std::unordered_map<std::string_view, std::string_view> other_names = {
        {"setp.lo", "setp.lt"}, {"setp.ls", "setp.le"}, {"setp.hi", "setp.gt"}, {"setp.hs", "setp.ge"}};
    auto found = arithmetic.find(name);
    if (found != arithmetic.end()) return &found->second;
    return other_names.count(name) ? &arithmetic.at(other_names.at(name)) : nullptr;
}
