// Runs a launch: one block at a time, and in it each warp as far as it can go, so that a missing barrier shows.
#include <algorithm>

#include "warp.h"

u32 launch_count = 0;

namespace {

constexpr u32 BARRIER_COUNT_PER_BLOCK = 16;

struct Barrier {
    u32 threads_expected = 0;  // or 0 for all that have not exited
    u32 warps_arrived = 0;
    u32 votes = 0, votes_for = 0;
};

using Barriers = std::array<Barrier, BARRIER_COUNT_PER_BLOCK>;

// Paths stay sorted by position, and the first that can run goes next. That brings lanes together again.
void add_path(Warp& warp, Path path) {
    if (!path.lanes) return;
    auto place = warp.paths.begin();
    for (; place != warp.paths.end() && place->position <= path.position; ++place) {
        if (place->position == path.position &&
            (place->state == Path::at_barrier) == (path.state == Path::at_barrier)) {
            *place = {path.position, place->lanes | path.lanes, path.state};
            return;
        }
    }
    warp.paths.insert(place, path);
}

inline Mask guarded_lanes(const Warp& warp, const Instruction& in, Mask lanes) {
    if (!in.guard) return lanes;
    return lanes & (in.guard_inverted ? ~warp.where_true(in.guard) : warp.where_true(in.guard));
}

bool members_are_present(const Warp& warp, const Instruction& in, Mask active) {
    const u64* named = warp.read(in.sources[3]);
    Mask members = 0;
    FOR_EACH_LANE(lane, active) {
        if (!(named[lane] >> lane & 1)) fail(LAUNCH_FAILED, "lane %u is not in its own member mask", lane);
        members |= named[lane];
    }
    return !(members & warp.alive & ~active);
}

void change_flow(Warp& warp, const Instruction& in, Path path) {
    Mask active = guarded_lanes(warp, in, path.lanes);
    if (in.flow == Flow::collective) {
        if (!members_are_present(warp, in, active))
            return add_path(warp, {path.position, path.lanes, Path::at_collective});
        in.action(warp, in, active);
        return add_path(warp, {path.position + 1, path.lanes});
    }
    add_path(warp, {path.position + 1, path.lanes & ~active});
    if (in.flow == Flow::branch) add_path(warp, {u32(in.immediate), active});
    if (in.flow == Flow::barrier) add_path(warp, {path.position, active, Path::at_barrier});
    if (in.flow == Flow::indexed_branch) {
        FOR_EACH_LANE(lane, active) {
            u32 index = warp.read(in.sources[0])[lane];
            if (index >= in.immediate) fail(LAUNCH_FAILED, "there is no branch target %u", index);
            add_path(warp, {path.position + 1 + index, 1u << lane});
        }
    }
    if (in.flow == Flow::exit) {
        warp.alive &= ~active;
        for (Path& other : warp.paths)
            if (other.state == Path::at_collective) other.state = Path::running;
    }
}

// The instructions that one statement was split into count as one.
inline bool starts_statement(const Instruction* in, const Instruction* code) {
    return in == code || in->text != in[-1].text;
}

// Runs the first path that can run, until its flow changes or it meets the next. False if there is none.
bool run_a_path(Warp& warp, const Instruction* code) {
    auto first =
        std::find_if(warp.paths.begin(), warp.paths.end(), [](Path path) { return path.state == Path::running; });
    if (first == warp.paths.end()) return false;
    Path path = *first;
    auto next = warp.paths.erase(first);
    const Instruction* meeting = next == warp.paths.end() ? nullptr : code + next->position;
    const Instruction* in = code + path.position;
    u64 statements = 0;
    for (; in->flow == Flow::next && in != meeting; in++) {
        statements += starts_statement(in, code);
        warp.current = in;
        if (Mask active = guarded_lanes(warp, *in, path.lanes)) in->action(warp, *in, active);
    }
    warp.current = in;
    bool met = in == meeting && in != code + path.position;
    statements += !met && starts_statement(in, code);
    counts.instructions += statements;
    for (u32 lane = 0; lane < WARP_SIZE; lane++) warp.executed[lane] += statements & -u64(path.lanes >> lane & 1);
    path.position = in - code;
    met ? add_path(warp, path) : change_flow(warp, *in, path);
    return true;
}

u32 barrier_of(const Warp& warp, const Instruction& in, Path path) {
    u32 number = warp.read(in.sources[0])[std::countr_zero(path.lanes)];
    if (number >= BARRIER_COUNT_PER_BLOCK) fail(LAUNCH_FAILED, "there is no barrier %u", number);
    return number;
}

void arrive(const Warp& warp, const Instruction& in, Barriers& barriers) {
    Path path = warp.paths[0];
    if (warp.paths.size() > 1 || path.state != Path::at_barrier)
        fail(LAUNCH_FAILED, "lanes %08x wait for others of their warp that never come here", path.lanes);
    Barrier& barrier = barriers[barrier_of(warp, in, path)];
    barrier.threads_expected = warp.read(in.sources[1])[std::countr_zero(path.lanes)];
    barrier.warps_arrived++;
    barrier.votes += std::popcount(path.lanes);
    barrier.votes_for += std::popcount(path.lanes & warp.where_true(in.sources[2]));
}

void leave(Warp& warp, const Instruction& in, const Barrier& barrier) {
    Path& path = warp.paths[0];
    u64 result = barrier.votes_for;
    if (in.immediate == BARRIER_ALL) result = barrier.votes_for == barrier.votes;
    if (in.immediate == BARRIER_ANY) result = barrier.votes_for != 0;
    FOR_EACH_LANE(lane, path.lanes) warp.result_of(in)[lane] = result;
    path = {path.position + 1, path.lanes};
}

class BlockRunner {
public:
    BlockRunner(const Launch& launch, const Unordered& unordered)
        : kernel(*launch.kernel),
          threads(launch.block[0] * launch.block[1] * launch.block[2]),
          block{launch, unordered, ++launch_count},
          warps((threads + WARP_SIZE - 1) / WARP_SIZE) {
        block.shared.resize((kernel.shared_bytes + 15) / 16 * 16 + launch.dynamic_shared_bytes);
    }

    // Gives the most statements that one thread went through.
    u64 run(u32 number) {
        start(number);
        try {
            while (warps_alive) {
                bool moved = false;
                for (u32 warp : in_order(warps.size())) moved |= run_warp(warps[warp]);
                if (!moved) fail(LAUNCH_FAILED, "the warps wait at a barrier that others never reach");
            }
        } catch (Failure& failure) {
            failure.reason += whereabouts();
            throw;
        }
        u64 longest = 0;
        for (const Warp& warp : warps) longest = std::max(longest, std::ranges::max(warp.executed));
        return longest;
    }

private:
    const Kernel& kernel;
    u32 threads;
    Block block;
    std::vector<Warp> warps;
    Barriers barriers;
    u32 warps_alive = 0;
    const Warp* latest = nullptr;

    void start(u32 number) {
        block.number = number;
        fill_with_junk(block.shared.data(), block.shared.size());
        if (settings().races) block.shared_shadow.assign(block.shared.size() / 4 + 1, {});
        barriers = {};
        warps_alive = warps.size();
        for (u32 i = 0; i < warps.size(); i++) {
            Warp& warp = warps[i];
            warp.block = &block;
            warp.number = i;
            warp.executed = {};
            warp.alive = ~Mask(0) >> std::max<int>(0, (i + 1) * WARP_SIZE - threads);
            warp.paths = {{0, warp.alive}};
            warp.constants = kernel.constants.data();
            warp.registers.resize(kernel.register_count);
            warp.local.resize(size_t(WARP_SIZE) * kernel.local_bytes);
            fill_with_junk(warp.registers.data(), warp.registers.size() * sizeof(Row));
            fill_with_junk(warp.local.data(), warp.local.size());
        }
    }

    bool run_warp(Warp& warp) {
        if (!warp.alive || warp.paths[0].state != Path::running) return false;
        latest = &warp;
        while (run_a_path(warp, kernel.code.data())) continue;
        if (warp.alive) {
            const Instruction& in = *(warp.current = &kernel.code[warp.paths[0].position]);
            arrive(warp, in, barriers);
            if (in.immediate == BARRIER_ARRIVE) leave(warp, in, {});
        } else {
            warps_alive--;
        }
        for (u32 number = 0; number < barriers.size(); number++) open_if_complete(number);
        return true;
    }

    void open_if_complete(u32 number) {
        Barrier& barrier = barriers[number];
        u32 expected = barrier.threads_expected ? barrier.threads_expected / WARP_SIZE : warps_alive;
        if (!barrier.warps_arrived || barrier.warps_arrived < expected) return;
        for (Warp& warp : warps) {
            if (!warp.alive || warp.paths[0].state != Path::at_barrier) continue;
            const Instruction& in = kernel.code[warp.paths[0].position];
            if (barrier_of(warp, in, warp.paths[0]) == number) leave(warp, in, barrier);
        }
        barrier = {};
        block.barriers_passed++;
    }

    std::string whereabouts() const {
        const std::string& text = *kernel.text;
        u32 start = latest->current->text;
        return " (kernel " + kernel.name + ", block " + std::to_string(block.number) + ", warp " +
               std::to_string(latest->number) + ": " + text.substr(start, text.find(';', start) - start) + ")";
    }
};

}  // namespace

void execute(const Launch& launch, const Unordered& unordered) {
    u64 blocks = u64(launch.grid[0]) * launch.grid[1] * launch.grid[2];
    if (blocks > UINT32_MAX) fail(NOT_SUPPORTED, "the grid is too large to interpret");
    BlockRunner runner(launch, unordered);
    u64 longest = 0;
    for (u32 block : in_order(blocks)) longest = std::max(longest, runner.run(block));
    counts.launches++;
    counts.longest_thread += longest;
}
