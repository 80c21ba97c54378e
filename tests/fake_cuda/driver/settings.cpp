// The settings, which come from the environment so that every process of a run has them, and the order of work.
#include <cstdarg>
#include <cstdio>

#include "../common.h"

namespace {

const char* variable(const char* name, const char* otherwise) {
    const char* value = getenv(name);
    return value ? value : otherwise;
}

std::vector<std::string> split_at_commas(const std::string& text) {
    std::vector<std::string> items;
    for (size_t start = 0, end; start < text.size(); start = end + 1) {
        end = std::min(text.find(',', start), text.size());
        items.push_back(text.substr(start, end - start));
    }
    return items;
}

// As in CUDA, the list ends at its first entry that is not a device.
std::vector<int> chosen(const std::vector<int>& devices, const char* list) {
    if (!list) return devices;
    std::vector<int> kept;
    for (const std::string& item : split_at_commas(list)) {
        size_t device;
        if (sscanf(item.c_str(), "%zu", &device) != 1 || device >= devices.size()) break;
        kept.push_back(devices[device]);
    }
    return kept;
}

// A control group hides cards first, and CUDA_VISIBLE_DEVICES counts those that are left.
std::vector<int> visible_devices(int count) {
    std::vector<int> devices;
    for (int device = 0; device < count; device++) devices.push_back(device);
    return chosen(chosen(devices, getenv("FAKE_CUDA_CARDS")), getenv("CUDA_VISIBLE_DEVICES"));
}

PlannedFailure planned_failure(const std::string& text) {
    char call[100];
    long number;
    int result, device;
    if (sscanf(text.c_str(), "%99[^:]:%ld:%d@%d", call, &number, &result, &device) != 4)
        fail(INVALID_VALUE, "FAKE_CUDA_FAIL holds '%s', which is not CALL:N:RESULT@DEVICE", text.c_str());
    return {call, number, Result(result), device};
}

Settings read_settings() {
    Settings read;
    read.devices = visible_devices(atoi(variable("FAKE_CUDA_DEVICES", "4")));
    read.capability = atoi(variable("FAKE_CUDA_CAPABILITY", "90"));
    read.memory = strtoull(variable("FAKE_CUDA_MEMORY", "8589934592"), nullptr, 10);
    read.driver_version = atoi(variable("FAKE_CUDA_DRIVER", "13000"));
    std::string order = variable("FAKE_CUDA_ORDER", "shuffle");
    read.order = order == "forward" ? Order::forward : order == "reverse" ? Order::reverse : Order::shuffle;
    read.seed = strtoull(variable("FAKE_CUDA_SEED", "0"), nullptr, 10);
    read.races = atoi(variable("FAKE_CUDA_RACES", "0"));
    for (const std::string& item : split_at_commas(variable("FAKE_CUDA_FAIL", "")))
        read.failures.push_back(planned_failure(item));
    read.log = variable("FAKE_CUDA_LOG", "");
    read.counts = variable("FAKE_CUDA_COUNTS", "");
    read.locks = variable("FAKE_CUDA_LOCKS", "");
    read.first_lock = atoll(variable("FAKE_CUDA_FIRST_LOCK", "0"));
    return read;
}

}  // namespace

Settings& settings() {
    static Settings the_settings = read_settings();
    return the_settings;
}

void fail(Result result, const char* format, ...) {
    char reason[1000];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    throw Failure{result, reason};
}

u64 random_number() {
    u64& state = settings().seed;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 33;
}

std::vector<u32> in_order(u32 count) {
    std::vector<u32> numbers(count);
    for (u32 i = 0; i < count; i++) {
        numbers[i] = settings().order == Order::reverse ? count - 1 - i : i;
        if (settings().order == Order::shuffle) std::swap(numbers[i], numbers[random_number() % (i + 1)]);
    }
    return numbers;
}
