// Modules and launches. A cubin built with -lineinfo carries its PTX, so the very file that ships is what is loaded.
#include <elf.h>

#include <algorithm>

#include "driver.h"

namespace {

constexpr u32 DEFAULT_SHARED_LIMIT = 48 << 10, REGISTER_FILE = 65536;

struct LoadedFunction : Object {
    std::shared_ptr<const Kernel> kernel;
    u32 registers, dynamic_shared_limit;
};

struct Module : Object {
    Program program;
    std::map<std::string, Handle> functions;
};

class Cubin {
public:
    explicit Cubin(const char* bytes) : bytes(bytes), header(at<Elf64_Ehdr>(0)) {}

    // The architecture moved within the flags in version 8 of NVIDIA's ELF conventions.
    int capability() const { return header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xFF; }

    std::string ptx() const {
        std::string text(section(".nv_debug_ptx_txt"));
        if (text.empty()) fail(INVALID_IMAGE, "the cubin carries no PTX to interpret; compile it with -lineinfo");
        std::replace(text.begin(), text.end(), '\0', '\n');
        return text;
    }

    // .nv.info is a list of records: a format, an attribute, two bytes, and in format 4 that many bytes more.
    std::map<std::string, u32> registers() const {
        constexpr char SIZED = 4, REGISTER_COUNT = 0x2F;
        std::map<std::string, u32> by_kernel;
        std::string_view info = section(".nv.info");
        for (size_t start = info.data() - bytes, end = start + info.size(); start < end;) {
            if (bytes[start] == SIZED && bytes[start + 1] == REGISTER_COUNT) {
                size_t symbol = section(".symtab").data() - bytes + at<u32>(start + 4) * sizeof(Elf64_Sym);
                by_kernel[section(".strtab").data() + at<Elf64_Sym>(symbol).st_name] = at<u32>(start + 8);
            }
            start += 4 + (bytes[start] == SIZED ? at<u16>(start + 2) : 0);
        }
        return by_kernel;
    }

private:
    const char* bytes;
    Elf64_Ehdr header;

    template <class T>
    T at(size_t offset) const {
        T value;
        memcpy(&value, bytes + offset, sizeof value);
        return value;
    }

    std::string_view section(std::string_view name) const {
        auto entry = [&](size_t number) { return at<Elf64_Shdr>(header.e_shoff + number * sizeof(Elf64_Shdr)); };
        const char* names = bytes + entry(header.e_shstrndx).sh_offset;
        for (size_t number = 0; number < header.e_shnum; number++)
            if (name == names + entry(number).sh_name) return {bytes + entry(number).sh_offset, entry(number).sh_size};
        return {bytes, 0};
    }
};

// Machine code runs on later cards of its own major version, and PTX on any later card.
void check_compatibility(int target, bool is_cubin) {
    int card = settings().capability;
    if (target > card || (is_cubin && target / 10 != card / 10)) throw Failure{NO_BINARY_FOR_GPU, ""};
}

void cuModuleLoadData(Handle* handle, const char* image) {
    Context& current = context();
    bool is_cubin = !strncmp(image, ELFMAG, SELFMAG);
    if (is_cubin) check_compatibility(Cubin(image).capability(), true);
    auto module = std::make_shared<Module>();
    module->context = current.context;
    module->program = read_ptx(is_cubin ? Cubin(image).ptx() : image, current.device);
    for (const auto& [name, address] : module->program.variables) allocation_before(address)->context = current.context;
    check_compatibility(module->program.target, false);
    int needed_driver = (module->program.version / 10 + 4) * 1000;  // PTX 9 came with CUDA 13
    if (settings().driver_version < needed_driver)
        throw Failure{is_cubin ? INVALID_IMAGE : UNSUPPORTED_PTX_VERSION, ""};

    std::map<std::string, u32> registers = is_cubin ? Cubin(image).registers() : std::map<std::string, u32>();
    for (const auto& [name, kernel] : module->program.kernels) {
        auto function = std::make_shared<LoadedFunction>();
        function->context = current.context;
        function->kernel = kernel;
        function->registers = std::max(registers[name], 8u);
        function->dynamic_shared_limit = DEFAULT_SHARED_LIMIT - kernel->shared_bytes;
        module->functions[name] = keep(function);
    }
    *handle = keep(module);
}
OFFER(cuModuleLoadData)

void cuModuleUnload(Handle handle) {
    auto module = object<Module>(handle);
    synchronize_context();
    for (const auto& [name, function] : module->functions) forget(function);
    for (const auto& [name, address] : module->program.variables) release(address);
    forget(handle);
}
OFFER(cuModuleUnload)

void cuModuleGetFunction(Handle* function, Handle handle, const char* name) {
    const auto& functions = object<Module>(handle)->functions;
    if (!functions.count(name)) throw Failure{NOT_FOUND, ""};
    *function = functions.at(name);
}
OFFER(cuModuleGetFunction)

void cuModuleGetGlobal(u64* address, u64* size, Handle handle, const char* name) {
    const auto& variables = object<Module>(handle)->program.variables;
    if (!variables.count(name)) throw Failure{NOT_FOUND, ""};
    if (address) *address = variables.at(name);
    if (size) *size = allocation_before(variables.at(name))->size;
}
OFFER(cuModuleGetGlobal)

// Registers are given out to a warp in eights, from four quarters of the file.
u32 warps_that_fit(const LoadedFunction& function) {
    return REGISTER_FILE / 4 / ((function.registers + 7) / 8 * 8 * WARP_SIZE) * 4;
}

enum FunctionAttribute { MAX_THREADS, SHARED_BYTES, LOCAL_BYTES = 3, REGISTERS, DYNAMIC_SHARED_LIMIT = 8, CARVEOUT };

void cuFuncGetAttribute(int* value, int attribute, Handle handle) {
    auto function = object<LoadedFunction>(handle);
    const Kernel& kernel = *function->kernel;
    const std::map<int, u32> attributes = {
        {MAX_THREADS, std::min(kernel.max_threads, warps_that_fit(*function) * WARP_SIZE)},
        {SHARED_BYTES, kernel.shared_bytes},
        {LOCAL_BYTES, kernel.local_bytes},
        {REGISTERS, function->registers},
        {DYNAMIC_SHARED_LIMIT, function->dynamic_shared_limit},
    };
    if (!attributes.count(attribute)) fail(INVALID_VALUE, "unknown function attribute %d", attribute);
    *value = attributes.at(attribute);
}
OFFER(cuFuncGetAttribute)

void cuFuncSetAttribute(Handle handle, int attribute, int value) {
    auto function = object<LoadedFunction>(handle);
    if (attribute == CARVEOUT && value >= -1 && value <= 100) return;
    if (attribute != DYNAMIC_SHARED_LIMIT)
        fail(INVALID_VALUE, "unknown function attribute %d, or a bad value", attribute);
    if (value < 0 || value + int(function->kernel->shared_bytes) > shared_memory_limit())
        fail(INVALID_VALUE, "the card has no room for %d bytes of dynamic shared memory", value);
    function->dynamic_shared_limit = value;
}
OFFER(cuFuncSetAttribute)

void cuFuncSetCacheConfig(Handle handle, int) { object<LoadedFunction>(handle); }
OFFER(cuFuncSetCacheConfig)

void cuLaunchKernel(Handle function, u32 grid_x, u32 grid_y, u32 grid_z, u32 block_x, u32 block_y, u32 block_z,
                    u32 shared_bytes, Handle stream, void** arguments, void** extra) {
    submit(
        stream,
        launch_work({function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, arguments, extra}));
}
OFFER(cuLaunchKernel)

void check_shape(const KernelParameters& launch, const LoadedFunction& function) {
    constexpr Dimensions LARGEST_GRID = {INT32_MAX, 65535, 65535}, LARGEST_BLOCK = {1024, 1024, 64};
    for (int axis = 0; axis < 3; axis++) {
        if (!launch.grid[axis] || launch.grid[axis] > LARGEST_GRID[axis])
            fail(INVALID_VALUE, "the grid has %u blocks along %c", launch.grid[axis], "xyz"[axis]);
        if (!launch.block[axis] || launch.block[axis] > LARGEST_BLOCK[axis])
            fail(INVALID_VALUE, "the block has %u threads along %c", launch.block[axis], "xyz"[axis]);
    }
    const Kernel& kernel = *function.kernel;
    u32 threads = launch.block[0] * launch.block[1] * launch.block[2];
    if (threads > kernel.max_threads || (kernel.required_block[0] && kernel.required_block != launch.block))
        fail(INVALID_VALUE, "%s cannot run in a block of %u threads", kernel.name.c_str(), threads);
    if (threads > warps_that_fit(function) * WARP_SIZE)
        fail(LAUNCH_OUT_OF_RESOURCES, "%u threads of %u registers do not fit an SM", threads, function.registers);
    if (launch.shared_bytes > function.dynamic_shared_limit)
        fail(INVALID_VALUE, "%s may have %u bytes of dynamic shared memory, not %u", kernel.name.c_str(),
             function.dynamic_shared_limit, launch.shared_bytes);
}

// The arguments come as a pointer to each, or in `extra` as one buffer and its size.
std::vector<u8> frozen_arguments(const KernelParameters& launch, const Kernel& kernel) {
    std::vector<u8> frozen(kernel.parameter_bytes);
    if (frozen.empty()) return frozen;
    if (!launch.arguments == !launch.extra)
        fail(INVALID_VALUE, "%s needs its arguments, given once", kernel.name.c_str());
    if (launch.arguments) {
        for (size_t i = 0; i < kernel.parameters.size(); i++)
            memcpy(&frozen[kernel.parameters[i].offset], launch.arguments[i], kernel.parameters[i].size);
        return frozen;
    }
    constexpr u64 BUFFER = 1, BUFFER_SIZE = 2;
    std::map<u64, void*> given;
    for (void** item = launch.extra; *item; item += 2) given[reinterpret_cast<u64>(item[0])] = item[1];
    if (!given[BUFFER] || !given[BUFFER_SIZE] || *static_cast<size_t*>(given[BUFFER_SIZE]) != frozen.size())
        fail(INVALID_VALUE, "%s takes %zu bytes of arguments", kernel.name.c_str(), frozen.size());
    memcpy(frozen.data(), given[BUFFER], frozen.size());
    return frozen;
}

}  // namespace

Work launch_work(const KernelParameters& parameters) {
    Context& current = context();
    auto function = object<LoadedFunction>(parameters.function);
    if (function->context != current.context) fail(INVALID_HANDLE, "the function belongs to another context");
    check_shape(parameters, *function);
    Launch launch = {function->kernel, parameters.grid, parameters.block, parameters.shared_bytes,
                     frozen_arguments(parameters, *function->kernel), current.device};
    return [launch, handle = parameters.function](const Unordered& unordered) {
        if (!find_object(handle)) fail(LAUNCH_FAILED, "the module of %s was unloaded", launch.kernel->name.c_str());
        execute(launch, unordered);
    };
}
