// Gives PTX's many virtual registers few rows, by one scan along the code.
#include <algorithm>

#include "program.h"

namespace {

struct Life {
    u32 first = UINT32_MAX, last = 0;
    bool starts_with_write = false;
};

// For each instruction: where its straight run of code starts, and the extent of the outermost loop around it.
struct Surroundings {
    u32 run_start, loop_start, loop_end;
};

std::vector<Surroundings> surroundings_of(const std::vector<Instruction>& code) {
    std::vector<Surroundings> around(code.size());
    for (u32 i = 0; i < code.size(); i++) around[i] = {0, i, i};
    for (u32 i = 0; i < code.size(); i++) {
        if (code[i].flow != Flow::branch) continue;
        u32 target = code[i].immediate;
        around[target].run_start = target;
        around[target].loop_end = std::max(around[target].loop_end, i);
    }
    for (u32 i = 1; i < code.size(); i++) {
        around[i].run_start = std::max(around[i].run_start, around[i - 1].run_start);
        if (around[i - 1].loop_end < i) continue;
        around[i].loop_start = around[i - 1].loop_start;
        around[i].loop_end = std::max(around[i].loop_end, around[i - 1].loop_end);
    }
    for (u32 i = code.size() - 1; i > 0; i--)
        if (around[i].loop_start < i) around[i - 1].loop_end = around[i].loop_end;
    return around;
}

template <class Visit>
void each_register(Instruction& in, Visit visit) {
    for (Operand* operand : {&in.guard, &in.sources[0], &in.sources[1], &in.sources[2], &in.sources[3], &in.result})
        if (*operand != NONE && !(*operand & CONSTANT)) visit(*operand);
}

std::vector<Life> lives_of(Kernel& kernel) {
    std::vector<Life> lives(kernel.register_count);
    for (u32 i = 0; i < kernel.code.size(); i++) {
        Instruction& in = kernel.code[i];
        each_register(in, [&](Operand& operand) {
            Life& life = lives[operand];
            if (life.first == UINT32_MAX) life = {i, i, &operand == &in.result && !in.guard};
            life.last = i;
        });
    }
    // Unless it is made and used within one straight run, a value may be carried round a loop.
    std::vector<Surroundings> around = surroundings_of(kernel.code);
    for (Life& life : lives) {
        if (life.first == UINT32_MAX || (life.starts_with_write && around[life.last].run_start <= life.first)) continue;
        life = {around[life.first].loop_start, around[life.last].loop_end};
    }
    return lives;
}

}  // namespace

void share_registers(Kernel& kernel) {
    std::vector<Life> lives = lives_of(kernel);
    std::vector<u64> events;  // in order of position, with the births at an instruction before its deaths
    constexpr u64 DEATH = u64(1) << 31;
    for (u32 number = 1; number < lives.size(); number++) {
        if (lives[number].first == UINT32_MAX) continue;
        events.push_back(u64(lives[number].first) << 32 | number);
        events.push_back(u64(lives[number].last) << 32 | DEATH | number);
    }
    std::sort(events.begin(), events.end());

    std::vector<Operand> row_of(lives.size()), free_rows;
    kernel.register_count = 1;
    for (u64 event : events) {
        Operand& row = row_of[event & (DEATH - 1)];
        if (event & DEATH) {
            free_rows.push_back(row);
        } else if (free_rows.empty()) {
            row = kernel.register_count++;
        } else {
            row = free_rows.back();
            free_rows.pop_back();
        }
    }
    for (Instruction& in : kernel.code) each_register(in, [&](Operand& operand) { operand = row_of[operand]; });
}
