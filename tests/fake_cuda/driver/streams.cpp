// Streams, events and capture. Nothing queued is done until the host waits for it, so a missing wait shows.
#include <algorithm>
#include <chrono>

#include "driver.h"

namespace {

constexpr Handle LEGACY_STREAM = 1;
constexpr u32 NON_BLOCKING = 1, DISABLE_TIMING = 2;
enum CaptureMode { CAPTURE_GLOBAL, CAPTURE_THREAD_LOCAL, CAPTURE_RELAXED };

struct Event : Object {
    bool timed = true, recorded = false;
    Mark mark;
    std::chrono::steady_clock::time_point time;
};

Stream& stream_of(Handle handle) {
    Context& current = context();
    if (handle <= LEGACY_STREAM) return *current.default_stream;
    Stream& stream = *object<Stream>(handle);
    if (stream.context != current.context) fail(INVALID_HANDLE, "the stream belongs to another context");
    return stream;
}

void join(Mark& mark, const Mark& other) {
    for (size_t node : other.after)
        if (!std::count(mark.after.begin(), mark.after.end(), node)) mark.after.push_back(node);
}

[[noreturn]] void spoil(Capture& capture, Result result, const char* why) {
    capture.invalidated = true;
    fail(result, "%s", why);
}

// The default stream and the blocking streams wait for each other.
void join_implicitly(Stream& stream) {
    Context& current = context();
    if (stream.blocking) join(stream.queued, current.default_stream->queued);
    if (&stream != current.default_stream.get()) return;
    for (auto& other : current.streams) {
        if (!other->blocking) continue;
        if (other->captured.capture)
            spoil(*other->captured.capture, STREAM_CAPTURE_IMPLICIT,
                  "the default stream is used while a blocking stream is captured");
        join(stream.queued, other->queued);
    }
}

bool is_pending(const Mark& mark) {
    return std::any_of(mark.after.begin(), mark.after.end(),
                       [](size_t number) { return context().queue.count(number); });
}

// Does the queued work that a mark comes after, and no other.
void reach(const Mark& mark) {
    Context& current = context();
    std::map<size_t, size_t> places;
    for (std::vector<size_t> wanted = mark.after; !wanted.empty();) {
        auto queued = current.queue.find(wanted.back());
        wanted.pop_back();
        if (queued == current.queue.end() || !places.emplace(queued->first, 0).second) continue;
        wanted.insert(wanted.end(), queued->second.after.begin(), queued->second.after.end());
    }
    counts.waits += !places.empty();
    std::vector<Node> nodes;
    for (auto& [number, place] : places) {
        Node queued = std::move(current.queue.extract(number).mapped());
        place = nodes.size();
        nodes.push_back({std::move(queued.work), {}});
        for (size_t earlier : queued.after)
            if (places.count(earlier)) nodes.back().after.push_back(places[earlier]);
    }
    try {
        run_nodes(nodes, [](u32) { return false; });
    } catch (const Failure& failure) {
        current.error = failure.result;
        throw;
    }
}

// The first answer is "not ready", as it may be on a card; asking is what makes the work happen.
void query(const Mark& mark) {
    if (!is_pending(mark)) return;
    reach(mark);
    throw Failure{NOT_READY, ""};
}

const Mark& mark_to_wait_for(Handle handle) {
    Stream& stream = stream_of(handle);
    if (stream.captured.capture)
        spoil(*stream.captured.capture, STREAM_CAPTURE_UNSUPPORTED, "the stream is being captured");
    join_implicitly(stream);
    return stream.queued;
}

const Mark& mark_to_wait_for(const Event& event) {
    if (event.mark.capture) spoil(*event.mark.capture, CAPTURED_EVENT, "the event was recorded in a capture");
    return event.mark;
}

void cuStreamCreate(Handle* handle, u32 flags) {
    if (flags > NON_BLOCKING) fail(INVALID_VALUE, "unknown flags");
    auto stream = std::make_shared<Stream>();
    stream->context = context().context;
    stream->blocking = !flags;
    context().streams.push_back(stream);
    *handle = keep(stream);
}
OFFER(cuStreamCreate)

void cuStreamDestroy(Handle handle) {
    std::erase(context().streams, object<Stream>(handle));
    forget(handle);
}
OFFER(cuStreamDestroy)

void cuStreamSynchronize(Handle handle) { synchronize_stream(handle); }
OFFER(cuStreamSynchronize)

void cuStreamQuery(Handle handle) { query(mark_to_wait_for(handle)); }
OFFER(cuStreamQuery)

void cuStreamWaitEvent(Handle handle, Handle event, u32 flags) {
    if (flags) fail(INVALID_VALUE, "unknown flags");
    Stream& stream = stream_of(handle);
    const Mark& mark = object<Event>(event)->mark;
    std::shared_ptr<Capture>& capture = stream.captured.capture;
    if (capture && !mark.capture)
        spoil(*capture, STREAM_CAPTURE_ISOLATION, "a capture waits for an event from outside it");
    if (capture && capture != mark.capture)
        spoil(*capture, STREAM_CAPTURE_MERGE, "the event belongs to another capture");
    if (mark.capture && mark.capture->ended) fail(CAPTURED_EVENT, "the event was recorded in a capture that has ended");
    capture = mark.capture;
    join(capture ? stream.captured : stream.queued, mark);
}
OFFER(cuStreamWaitEvent)

void cuLaunchHostFunc(Handle stream, void (*function)(void*), void* argument) {
    submit(stream, [=](const Unordered&) { function(argument); });
}
OFFER(cuLaunchHostFunc)

void cuEventCreate(Handle* handle, u32 flags) {
    auto event = std::make_shared<Event>();
    event->context = context().context;
    event->timed = !(flags & DISABLE_TIMING);
    *handle = keep(event);
}
OFFER(cuEventCreate)

void cuEventDestroy(Handle handle) {
    object<Event>(handle);
    forget(handle);
}
OFFER(cuEventDestroy)

void cuEventRecord(Handle handle, Handle stream) {
    auto event = object<Event>(handle);
    if (!is_capturing(stream))
        submit(stream, [weak = std::weak_ptr(event)](const Unordered&) {
            if (auto alive = weak.lock()) alive->time = std::chrono::steady_clock::now();
        });
    event->mark = is_capturing(stream) ? stream_of(stream).captured : stream_of(stream).queued;
    event->recorded = true;
}
OFFER(cuEventRecord)

void cuEventSynchronize(Handle handle) { reach(mark_to_wait_for(*object<Event>(handle))); }
OFFER(cuEventSynchronize)

void cuEventQuery(Handle handle) { query(mark_to_wait_for(*object<Event>(handle))); }
OFFER(cuEventQuery)

void cuEventElapsedTime(float* milliseconds, Handle first, Handle second) {
    auto start = object<Event>(first), end = object<Event>(second);
    for (auto& event : {start, end}) {
        if (!event->timed || !event->recorded) fail(INVALID_HANDLE, "the event has no time");
        if (is_pending(mark_to_wait_for(*event))) throw Failure{NOT_READY, ""};
    }
    *milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count();
}
OFFER(cuEventElapsedTime)

void cuStreamBeginCapture(Handle handle, int mode) {
    if (handle <= LEGACY_STREAM) fail(STREAM_CAPTURE_UNSUPPORTED, "the default stream cannot be captured");
    if (is_capturing(handle)) fail(ILLEGAL_STATE, "the stream is already being captured");
    Stream& stream = stream_of(handle);
    stream.captured = {{}, std::make_shared<Capture>(Capture{.origin = &stream, .mode = mode})};
}
OFFER(cuStreamBeginCapture)

std::vector<bool> nodes_before(const Mark& mark) {
    const std::vector<Node>& nodes = mark.capture->graph->nodes;
    std::vector<bool> before(nodes.size());
    for (size_t node : mark.after) before[node] = true;
    for (size_t node = nodes.size(); node--;)
        for (size_t earlier : nodes[node].after) before[earlier] = before[earlier] || before[node];
    return before;
}

void cuStreamEndCapture(Handle handle, Handle* graph) {
    Stream& stream = stream_of(handle);
    std::shared_ptr<Capture> capture = stream.captured.capture;
    if (!capture) fail(ILLEGAL_STATE, "the stream is not being captured");
    if (capture->origin != &stream) spoil(*capture, STREAM_CAPTURE_UNMATCHED, "the capture began on another stream");
    std::vector<bool> joined = nodes_before(stream.captured);
    capture->ended = true;
    for (auto& other : context().streams)
        if (other->captured.capture == capture) other->captured = {};
    *graph = 0;
    if (capture->invalidated) fail(STREAM_CAPTURE_INVALIDATED, "an earlier call spoiled the capture");
    if (std::count(joined.begin(), joined.end(), false))
        fail(STREAM_CAPTURE_UNJOINED, "a stream was forked and never joined");
    *graph = keep(capture->graph);
}
OFFER(cuStreamEndCapture)

void cuStreamIsCapturing(Handle handle, int* status) {
    const auto& capture = stream_of(handle).captured.capture;
    *status = !capture ? 0 : capture->invalidated ? 2 : 1;
}
OFFER(cuStreamIsCapturing)

}  // namespace

void submit(Handle handle, Work work) {
    Stream& stream = stream_of(handle);
    if (const auto& capture = stream.captured.capture) {
        if (capture->invalidated) fail(STREAM_CAPTURE_INVALIDATED, "an earlier call spoiled the capture");
        capture->graph->nodes.push_back({std::move(work), stream.captured.after});
        stream.captured.after = {capture->graph->nodes.size() - 1};
        return;
    }
    join_implicitly(stream);
    Context& current = context();
    current.queue[current.queued_count] = {std::move(work), stream.queued.after};
    stream.queued.after = {current.queued_count++};
}

bool is_capturing(Handle stream) { return stream_of(stream).captured.capture != nullptr; }

void synchronize_stream(Handle stream) { reach(mark_to_wait_for(stream)); }

void synchronize_context() {
    Mark everything;
    for (auto& stream : context().streams)
        if (stream->captured.capture)
            spoil(*stream->captured.capture, STREAM_CAPTURE_UNSUPPORTED, "a stream is being captured");
    for (const auto& [number, node] : context().queue) everything.after.push_back(number);
    reach(everything);
}

void forbid_during_capture() {
    for (auto& stream : context().streams) {
        Capture* capture = stream->captured.capture.get();
        if (!capture || capture->mode == CAPTURE_RELAXED) continue;
        if (capture->mode == CAPTURE_GLOBAL || capture->thread == std::this_thread::get_id())
            spoil(*capture, STREAM_CAPTURE_UNSUPPORTED, "the call is forbidden while a stream is being captured");
    }
}
