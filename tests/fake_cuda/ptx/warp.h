// A block and its warps while they run, and the actions that instructions are made of.
#pragma once

#include <bit>

#include "program.h"

struct Block {
    const Launch& launch;
    const Unordered& unordered;
    u32 launch_number;
    u32 number = 0;
    u32 barriers_passed = 0;
    std::vector<u8> shared = {};  // static, then dynamic from a multiple of 16
    std::vector<Shadow> shared_shadow = {};
};

// Lanes that are at the same instruction.
struct Path {
    enum State { running, at_collective, at_barrier };
    u32 position;
    Mask lanes;
    State state = running;
};

struct Warp {
    Block* block;
    u32 number;
    Mask alive;
    std::vector<Path> paths;
    std::vector<Row> registers;
    const Row* constants;
    std::vector<u8> local;
    const Instruction* current;
    std::array<u64, WARP_SIZE> executed;  // the statements that each lane has been through

    const u64* read(Operand operand) const {
        return (operand & CONSTANT ? constants : registers.data())[operand & ~CONSTANT].lane;
    }
    u64* result_of(const Instruction& instruction) { return registers[instruction.result].lane; }

    Mask where_true(Operand predicate) const {
        const u64* values = read(predicate);
        u64 mask = 0;
        for (u64 lane = 0; lane < WARP_SIZE; lane++) mask |= (values[lane] & 1) << lane;
        return mask;
    }
};

#define FOR_EACH_LANE(lane, mask) \
    for (u32 left_ = (mask), lane; left_ && (lane = std::countr_zero(left_), true); left_ &= left_ - 1)

inline Dimensions coordinates(u64 number, const Dimensions& size) {
    return {u32(number % size[0]), u32(number / size[0] % size[1]), u32(number / size[0] / size[1])};
}

struct Operation {
    int source_count;
    Action action;
};

// These go by a statement's opcode less its types, such as "mul.wide", and give null for any that they do not know.
const Operation* find_arithmetic(std::string_view name);
const Operation* find_collective(std::string_view name);
const Operation* find_atomic(std::string_view name);
Action find_special_register(std::string_view name);

Action load_action(Type type);
Action store_action(Type type);
