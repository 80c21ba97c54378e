// The driver's objects, and how a function is offered to the bindings.
#pragma once

#include <thread>

#include "../ptx/program.h"

// Handles are numbers that are never used twice, so a stale one is always noticed.
using Handle = u64;

struct Object {
    Handle context = 0;
    virtual ~Object() = default;
};

Handle keep(std::shared_ptr<Object> object);
std::shared_ptr<Object> find_object(Handle handle);
void forget(Handle handle);

template <class T>
std::shared_ptr<T> object(Handle handle) {
    auto found = std::dynamic_pointer_cast<T>(find_object(handle));
    if (!found) fail(INVALID_HANDLE, "the handle is of the wrong kind, or was destroyed");
    return found;
}

using Work = std::function<void(const Unordered&)>;

struct Node {
    Work work;
    std::vector<size_t> after;
};

// Runs each node once, in an order that respects only what they say they come after.
void run_nodes(const std::vector<Node>& nodes, const Unordered& outside);

struct Graph : Object {
    std::vector<Node> nodes;
};

struct Stream;

struct Capture {
    std::shared_ptr<Graph> graph = std::make_shared<Graph>();
    Stream* origin;
    int mode;
    std::thread::id thread = std::this_thread::get_id();
    bool invalidated = false, ended = false;
};

// A point in a stream: what must be done to reach it, as numbers of queued work or of a capture's nodes.
struct Mark {
    std::vector<size_t> after;
    std::shared_ptr<Capture> capture;
};

struct Stream : Object {
    bool blocking = true;
    Mark queued, captured;
};

struct Context : Object {
    int device;
    int retained = 0;
    std::shared_ptr<void> claim;  // on its card, in exclusive-process mode
    Result error = SUCCESS;  // once a kernel has failed, every call does
    std::shared_ptr<Stream> default_stream = std::make_shared<Stream>();
    std::vector<std::shared_ptr<Stream>> streams;
    std::map<size_t, Node> queue;  // what has been asked for and not yet done
    size_t queued_count = 0;
};

Context* current_context();
Context& context();  // the current one, which must exist and be sound
void check_device(int device);
int shared_memory_limit();

// Queues work on a stream, or adds it to the stream's capture.
void submit(Handle stream, Work work);
bool is_capturing(Handle stream);
void synchronize_stream(Handle stream);
void synchronize_context();
void forbid_during_capture();

struct KernelParameters {
    Handle function;
    Dimensions grid, block;
    u32 shared_bytes;
    void **arguments, **extra;
};

struct MemsetParameters {
    u64 address, pitch;
    u32 value, element_size;
    u64 width, height;
};

// One end of a copy, as CUDA_MEMCPY3D has it.
struct CopyEnd {
    u64 x, y, z, level;
    int memory_type;
    u64 host, device, array, reserved, pitch, height;
};

struct CopyParameters {
    CopyEnd from, to;
    u64 width, height, depth;
};

Work launch_work(const KernelParameters& parameters);
Work memset_work(const MemsetParameters& parameters);
Work copy_work(const CopyParameters& parameters);

Result guarded_call(const char* name, void (*body)(void*), void* closure);
bool offer(const char* name, int since_version, void* entry);

// Turns a function that throws a Failure into an entry point that returns a result.
template <auto function>
struct Entry;

template <class... Arguments, void (*function)(Arguments...)>
struct Entry<function> {
    static inline const char* name;

    static Result call(Arguments... arguments) {
        auto body = [&] { function(arguments...); };
        return guarded_call(name, [](void* closure) { (*static_cast<decltype(body)*>(closure))(); }, &body);
    }
};

// A name that changed its signature is offered once for each, with the version in which that came.
#define OFFER_AS(call_name, since_version, function) \
    const bool function##_offered =                  \
        offer(Entry<function>::name = call_name, since_version, reinterpret_cast<void*>(Entry<function>::call));
#define OFFER(function) OFFER_AS(#function, 0, function)
