// The library's one symbol, and what happens around every call: the lock, the log, planned failures and reports.
#include <fcntl.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <mutex>

#include "driver.h"

namespace {

std::map<std::string, std::map<int, void*>>& offers() {
    static std::map<std::string, std::map<int, void*>> by_name_and_version;
    return by_name_and_version;
}

std::recursive_mutex lock;
pid_t initialized_in = 0;

void cuInit(u32 flags) {
    if (flags) fail(INVALID_VALUE, "the flags must be 0");
    if (initialized_in && initialized_in != getpid()) fail(NOT_INITIALIZED, "CUDA cannot be used after a fork");
    if (settings().devices.empty()) throw Failure{NO_DEVICE, ""};
    initialized_in = getpid();
}
OFFER(cuInit)

void cuDriverGetVersion(int* version) { *version = settings().driver_version; }
OFFER(cuDriverGetVersion)

void cuGetErrorName(Result result, const char** name) {
    *name = result == SUCCESS ? "CUDA_SUCCESS" : nullptr;
#define X(suffix, code) \
    if (result == code) *name = "CUDA_ERROR_" #suffix;
    RESULTS(X)
#undef X
    if (!*name) throw Failure{INVALID_VALUE, ""};
}
OFFER(cuGetErrorName)

void cuGetErrorString(Result result, const char** text) { cuGetErrorName(result, text); }
OFFER(cuGetErrorString)

bool works_before_init(std::string_view name) {
    return name == "cuInit" || name == "cuDriverGetVersion" || name.starts_with("cuGetError");
}

void log_call(const char* name) {
    FILE* log = settings().log.empty() ? nullptr : fopen(settings().log.c_str(), "a");
    if (!log) return;
    fprintf(log, "%s\n", name);
    fclose(log);
}

// The line is appended once and then kept up to date, so a process that is killed has one too.
void save_counts() {
    constexpr int WIDTH = 240;
    static int file = -1;
    static off_t place;
    if (settings().counts.empty()) return;
    char text[WIDTH], line[WIDTH + 1];
    snprintf(text, sizeof text,
             "{\"instructions\": %" PRIu64 ", \"global_bytes\": %" PRIu64 ", \"launches\": %" PRIu64
             ", \"waits\": %" PRIu64 ", \"copied_bytes\": %" PRIu64 ", \"longest_thread\": %" PRIu64 "}",
             counts.instructions, counts.global_bytes, counts.launches, counts.waits, counts.copied_bytes,
             counts.longest_thread);
    snprintf(line, sizeof line, "%-*s\n", WIDTH - 1, text);
    if (file < 0) {
        file = open(settings().counts.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
        place = write(file, line, WIDTH) == WIDTH ? lseek(file, 0, SEEK_CUR) - WIDTH : -1;
        fcntl(file, F_SETFL, 0);
    }
    if (pwrite(file, line, WIDTH, place) != WIDTH) fail(UNKNOWN, "cannot write %s", settings().counts.c_str());
}

void fail_if_planned(const char* name) {
    Context* current = current_context();
    for (PlannedFailure& planned : settings().failures) {
        bool on_device = planned.device < 0 || (current && settings().devices[current->device] == planned.device);
        if (planned.call != name || !on_device || --planned.calls_left != 0) continue;
        if (current && (planned.result == LAUNCH_FAILED || planned.result == ILLEGAL_ADDRESS))
            current->error = planned.result;
        throw Failure{planned.result, ""};
    }
}

}  // namespace

bool offer(const char* name, int since_version, void* entry) {
    return offers()[name].emplace(since_version, entry).second;
}

Result guarded_call(const char* name, void (*body)(void*), void* closure) {
    std::lock_guard held(lock);
    try {
        log_call(name);
        if (initialized_in != getpid() && !works_before_init(name))
            fail(NOT_INITIALIZED, "this process has not called cuInit");
        fail_if_planned(name);
        body(closure);
        save_counts();
        return SUCCESS;
    } catch (const Failure& failure) {
        if (!failure.reason.empty()) fprintf(stderr, "stand-in CUDA driver: %s: %s\n", name, failure.reason.c_str());
        return failure.result;
    } catch (const std::bad_alloc&) {
        return OUT_OF_MEMORY;
    }
}

// Like a real driver, this has nothing for a version later than its own.
extern "C" __attribute__((visibility("default"))) Result cuGetProcAddress_v2(const char* name, void** entry,
                                                                             int version, u64, int* status) {
    *entry = nullptr;
    if (offers().count(name) && version <= settings().driver_version)
        for (auto [since_version, offered] : offers()[name])
            if (since_version <= version) *entry = offered;
    if (status) *status = *entry ? 0 : 1;
    return SUCCESS;
}
