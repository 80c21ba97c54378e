// What all of gatec's CUDA files begin with. A word holds one bit of 32 data sets.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define HELPER static __device__ __forceinline__

// State and scratch are laid out as [tile][slot][thread of the tile]. This is the place of a thread's slot 0.
HELPER u64 tile_start(u32 thread, u64 slots) { return thread / 32 * slots * 32 + thread % 32; }

// One instance for one word of data sets, as a chunk sees it: all offsets from here are constants.
struct Thread {
    const u32 *state;
    u32 *next, *scratch;
    const u32 *signals, *wiring;
    u32 *outputs;
    u32 signal_bytes, output_bytes;
    u32 lanes;   // those that are not padding
    u32 always;  // not 0 if nothing is to be skipped
};

// From the buffers of all threads to those of one. Scratch is left to the caller.
HELPER void narrow(Thread &t, u32 thread, u32 threads, u32 words, u32 datasets, u64 slots, u64 inputs) {
    u32 instance = thread / words, word = thread - instance * words;
    t.state += tile_start(thread, slots);
    t.next += tile_start(thread, slots);
    t.signals += word;
    t.wiring += tile_start(instance, inputs);
    t.outputs += thread;
    t.signal_bytes = 4 * words;
    t.output_bytes = 4 * threads;
    t.lanes = word < datasets / 32 ? ~0u : word == datasets / 32 ? (1u << datasets % 32) - 1 : 0;
}

