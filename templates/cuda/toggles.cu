
// ---- Toggle counts ----

// A node of a cone of the netlist. toggles.py says what `a`, `b` and `c` are for each kind.
struct Node {
    u32 kind, a, b, c;
};

enum { ZERO_NODE, ONE_NODE, SIGNAL_NODE, FOUND_NODE, LEFT_NODE, BIT_NODE, GATE_NODE };  // a gate's table is added on

struct Cone {
    const Node *nodes;  // by level
    const u32 *level_starts;
    u64 levels;
    const WatchedSlot *slots;
    const Access *limbs;   // of the memories, each for one instance
    const u32 *addresses;  // [read][bit]: nodes, of which 0 is the constant
    const u32 *counted;    // [moment][net]: nodes
    u64 nets;
    const u32 *signals;
    u32 *values, *last;  // [word][node], and [word][net] for the cycle before
    u64 *counts;         // [4][net]: the ones in each moment, and the changes
    u64 words, datasets;
};

HELPER u32 read_bit(const Access &limb, const u32 *address, const u32 *values, u32 bit) {
    u32 rows[32], word = 0;
#pragma unroll
    for (u32 i = 0; i < 32; i++) rows[i] = values[address[i]];
    transpose(rows);
#pragma unroll 1
    for (u32 lane = 0; lane < 32; lane++)
        if (rows[lane] < limb.depth) word |= (peek(limb, 0, 32 * blockIdx.x + lane, rows[lane]) >> bit & 1) << lane;
    return word;
}

HELPER u32 value_of(const Cone &cone, Node node, const u32 *values, u32 turn) {
    if (node.kind >= GATE_NODE) {
        u32 a = values[node.a], b = values[node.b], c = values[node.c], table = node.kind - GATE_NODE, word = 0;
#pragma unroll
        for (u32 row = 0; row < 8; row++)
            if (table >> row & 1) word |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
        return word;
    }
    if (node.kind <= ONE_NODE) return 0u - node.kind;
    if (node.kind == SIGNAL_NODE) return cone.signals[node.a * cone.words + blockIdx.x];
    if (node.kind == BIT_NODE) return read_bit(cone.limbs[node.a], cone.addresses + 32ull * node.b, values, node.c);
    const WatchedSlot &slot = cone.slots[node.a];
    return slot.copies[turn ^ (node.kind == LEFT_NODE)][tile_start(slot.thread + blockIdx.x, slot.slots)];
}

// For one cycle, before its memories are written. A block takes one word. `endings` are `WatchedWord`'s records, or 0.
KERNEL count_toggles(u64 items, const Cone *table, u64 turn, u64 is_first, const u64 *endings, u64 record_words) {
    const Cone cone = *table;
    u32 *values = cone.values + (u64)blockIdx.x * cone.level_starts[cone.levels];
    u64 dataset = 32ull * blockIdx.x + threadIdx.x % 32;
    u32 running = __ballot_sync(~0u, dataset < cone.datasets && (!endings || !~endings[dataset * record_words]));
    if (!running) return;
#pragma unroll 1
    for (u32 level = 0; level < cone.levels; level++) {
#pragma unroll 1
        for (u32 node = cone.level_starts[level] + threadIdx.x; node < cone.level_starts[level + 1]; node += blockDim.x)
            values[node] = value_of(cone, cone.nodes[node], values, turn);
        __syncthreads();
    }
#pragma unroll 1
    for (u32 net = threadIdx.x; net < cone.nets; net += blockDim.x) {
        u32 &last = cone.last[blockIdx.x * cone.nets + net], before = is_first ? values[cone.counted[net]] : last, changes = 0;
        for (u32 moment = 0; moment < 3; moment++) {
            u32 now = values[cone.counted[moment * cone.nets + net]];
            if (now & running) atomicAdd(&cone.counts[moment * cone.nets + net], (u64)__popc(now & running));
            changes += __popc((now ^ before) & running);
            before = now;
        }
        if (changes) atomicAdd(&cone.counts[3 * cone.nets + net], (u64)changes);
        last = before;
    }
}
