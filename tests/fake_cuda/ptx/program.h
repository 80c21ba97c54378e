// PTX, decoded. An instruction has one result and at most four sources; wider ones are split when they are read.
#pragma once

#include <array>
#include <map>

#include "../common.h"

constexpr int WARP_SIZE = 32;
using Mask = u32;  // a bit for each lane of a warp

// A register, for a whole warp. Bits above the register's width are junk: whoever reads it extends it first.
struct alignas(64) Row {
    u64 lane[WARP_SIZE];
};

// The number of a register, or CONSTANT plus that of a constant. Register 0 takes the results that nobody wants.
using Operand = u32;
constexpr Operand NONE = 0, CONSTANT = 1u << 31;

struct Type {
    u8 bits = 0;
    bool is_signed = false;

    u64 mask() const { return ~u64(0) >> (64 - bits); }
    u64 sign() const { return u64(is_signed) << (bits - 1); }
    u64 extend(u64 value) const { return ((value & mask()) ^ sign()) - sign(); }
};

enum class Space : u8 { generic, global, constant, shared, local, parameter };

// Each space has its own addresses, and the small ones appear among generic addresses from GENERIC_WINDOW.
constexpr u64 STATIC_SHARED = 0x400, DYNAMIC_SHARED = 0x80'0000, LOCAL = 0x100'0000, PARAMETERS = 0x200'0000;
constexpr u64 GENERIC_WINDOW = u64(0xF) << 44, WINDOW_SIZE = 0x300'0000;

enum class Flow : u8 {
    next,
    branch,          // to `immediate`
    indexed_branch,  // to one of the `immediate` branches that follow
    exit,
    collective,  // waits for the lanes in the last source
    barrier,     // the sources are the barrier's number, its count of threads or 0, and a predicate
};

enum BarrierKind { BARRIER_WAIT, BARRIER_ARRIVE, BARRIER_COUNT, BARRIER_ALL, BARRIER_ANY };

struct Warp;
struct Instruction;
using Action = void (*)(Warp&, const Instruction&, Mask);

struct Instruction {
    Action action = nullptr;
    u64 immediate = 0;
    Operand result = NONE;
    std::array<Operand, 4> sources = {};
    Operand guard = NONE;
    u32 text = 0;  // where its statement starts in the module
    Type type = {};
    Flow flow = Flow::next;
    bool guard_inverted = false;

    Space space = Space::generic;
    u8 alignment = 1;
    bool short_address = false;     // in a 32-bit register
    bool assumed_constant = false;  // ld.global.nc
    bool may_race = false;          // atomic or volatile
};

using Dimensions = std::array<u32, 3>;

struct Kernel {
    struct Parameter {
        u32 offset, size;
    };

    std::string name;
    std::shared_ptr<const std::string> text;
    std::vector<Instruction> code;
    std::vector<Row> constants;
    std::vector<Parameter> parameters;
    u32 register_count = 1, parameter_bytes = 0, shared_bytes = 0, local_bytes = 0;
    u32 max_threads = 1024;
    Dimensions required_block = {};
    bool has_fence = false;
};

struct Program {
    int version = 0, target = 0;  // 95 for PTX 9.5, 90 for sm_90
    std::map<std::string, std::shared_ptr<Kernel>> kernels;
    std::map<std::string, u64, std::less<>> variables;  // the addresses of those in global and constant memory
};

Program read_ptx(std::string text, int device);

// Lets registers whose lives do not overlap share a row, which keeps a warp of a large kernel in the host's cache.
void share_registers(Kernel& kernel);

struct Launch {
    std::shared_ptr<const Kernel> kernel;
    Dimensions grid, block;
    u32 dynamic_shared_bytes;
    std::vector<u8> parameters;
    int device;
};

// Says whether nothing orders an earlier launch, given by its number, before the present one.
using Unordered = std::function<bool(u32)>;

extern u32 launch_count;
void execute(const Launch& launch, const Unordered& unordered);
