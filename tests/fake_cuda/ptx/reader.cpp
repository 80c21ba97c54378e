// Reads the declarations of a module, and the scopes, labels and calls of its functions.
#include "reader.h"

namespace {

constexpr std::string_view END_OF_FUNCTION = "the end";  // a label that no text can spell
constexpr int DEEPEST_CALL = 50;

// Makes room for a variable in a space of which `used` bytes are taken, and gives its offset.
u32 place(const Variable& variable, u32& used) {
    u32 offset = (used + variable.alignment - 1) / variable.alignment * variable.alignment;
    used = offset + variable.size;
    return offset;
}

// What follows the state space: `.align 4 .b8 name[16]`.
Variable read_variable(Tokens& tokens) {
    Variable variable;
    bool is_pointer = false;
    while (tokens.peek().starts_with('.')) {
        std::string_view word = tokens.next().substr(1);
        if (word == "align") {
            u64 alignment = tokens.number();
            if (!is_pointer) variable.alignment = alignment;
        } else if (word.starts_with("ptr") || is_pointer) {
            is_pointer = true;
        } else if (auto type = type_named(word)) {
            variable.size = variable.element_size = type->bits / 8;
        } else {
            tokens.refuse("unknown attribute ." + std::string(word));
        }
    }
    variable.alignment = std::max<u64>(variable.alignment, variable.element_size);
    variable.name = tokens.next();
    while (tokens.take("[")) {
        variable.size *= tokens.at_number() ? tokens.number() : 0;
        tokens.expect("]");
    }
    return variable;
}

std::vector<Variable> read_parameters(Tokens& tokens) {
    std::vector<Variable> parameters;
    if (!tokens.take("(")) return parameters;
    while (!tokens.take(")")) {
        tokens.expect(".param");
        parameters.push_back(read_variable(tokens));
        tokens.take(",");
    }
    return parameters;
}

void read_device_variable(Tokens& tokens, Program& program, int device, bool read_only) {
    Variable variable = read_variable(tokens);
    Allocation& allocation = allocate(device, variable.size);
    allocation.read_only = read_only;
    program.variables[std::string(variable.name)] = allocation.start;
    memset(allocation.bytes, 0, variable.size);
    if (tokens.take("=")) {
        bool braced = tokens.take("{");
        for (u64 offset = 0; offset == 0 || tokens.take(","); offset += variable.element_size) {
            u64 value = tokens.number();
            if (offset >= variable.size) tokens.refuse("too many initial values");
            memcpy(allocation.bytes + offset, &value, variable.element_size);
        }
        if (braced) tokens.expect("}");
    }
    tokens.expect(";");
}

void read_function(Tokens& tokens, ModuleScope& module) {
    std::vector<Variable> results = read_parameters(tokens);
    std::string_view name = tokens.next();
    std::vector<Variable> parameters = read_parameters(tokens);
    tokens.take(".noreturn");
    if (tokens.take(";")) return;
    module.functions.emplace(name, Function{results, parameters, tokens});
    tokens.skip_braces();
}

Dimensions read_dimensions(Tokens& tokens) {
    Dimensions size = {u32(tokens.number()), 1, 1};
    for (int axis = 1; axis < 3 && tokens.take(","); axis++) size[axis] = tokens.number();
    return size;
}

void read_launch_bounds(Tokens& tokens, Kernel& kernel) {
    while (tokens.peek() != "{") {
        std::string_view directive = tokens.next();
        if (directive != ".maxntid" && directive != ".reqntid" && directive != ".minnctapersm" &&
            directive != ".maxnreg")
            tokens.refuse("unknown directive " + std::string(directive));
        Dimensions size = read_dimensions(tokens);
        if (directive == ".maxntid") kernel.max_threads = size[0] * size[1] * size[2];
        if (directive == ".reqntid") kernel.required_block = size;
    }
}

Kernel read_kernel(Tokens tokens, const ModuleScope& module) {
    KernelDraft draft;
    Kernel& kernel = draft.kernel;
    kernel.name = tokens.next();
    std::vector<Variable> parameters = read_parameters(tokens);
    read_launch_bounds(tokens, kernel);
    BodyReader reader(module, draft, tokens);
    for (const Variable& parameter : parameters) {
        kernel.parameters.push_back({place(parameter, kernel.parameter_bytes), u32(parameter.size)});
        reader.bind(parameter.name, PARAMETERS + kernel.parameters.back().offset);
    }
    reader.read();
    kernel.code.push_back({.flow = Flow::exit});
    share_registers(kernel);
    return std::move(kernel);
}

}  // namespace

Program read_ptx(std::string source, int device) {
    auto text = std::make_shared<const std::string>(std::move(source));
    Tokens tokens(*text);
    ModuleScope module;
    Program& program = module.program;
    std::vector<Tokens> entries;  // read last, since they may call functions that are defined after them
    while (!tokens.peek().empty()) {
        tokens.start_statement();
        std::string_view word = tokens.next();
        if (word == ".version") {
            std::string_view version = tokens.next();
            program.version = 10 * atoi(version.data()) + version.back() - '0';
        } else if (word == ".target") {
            program.target = atoi(tokens.peek().substr(3).data());
            tokens.skip_line();
        } else if (word == ".address_size") {
            tokens.expect("64");
        } else if (word == ".file") {
            tokens.skip_line();
        } else if (word == ".section") {
            tokens.next();
            tokens.skip_braces();
        } else if (word == ".global" || word == ".const") {
            read_device_variable(tokens, program, device, word == ".const");
        } else if (word == ".shared") {
            Variable variable = read_variable(tokens);
            module.shared[variable.name] = variable;
            tokens.expect(";");
        } else if (word == ".func") {
            read_function(tokens, module);
        } else if (word == ".entry") {
            entries.push_back(tokens);
            while (tokens.peek() != "{") tokens.next();
            tokens.skip_braces();
        } else if (word != ".visible" && word != ".extern" && word != ".weak") {
            tokens.refuse("unknown directive " + std::string(word));
        }
    }
    for (const Tokens& entry : entries) {
        auto kernel = std::make_shared<Kernel>(read_kernel(entry, module));
        kernel->text = text;
        program.kernels[kernel->name] = kernel;
    }
    return program;
}

BodyReader::BodyReader(const ModuleScope& module, KernelDraft& draft, Tokens tokens)
    : module(module), draft(draft), tokens(tokens), scopes(1) {}

void BodyReader::bind(std::string_view name, u64 address) { scopes.back().names[name] = {.address = address}; }

void BodyReader::read() {
    read_scope();
    scopes.back().labels[END_OF_FUNCTION] = draft.kernel.code.size();
    close_scope();
}

void BodyReader::read_scope() {
    tokens.expect("{");
    scopes.emplace_back();
    u32 local_outside = draft.local_in_use;
    while (!tokens.take("}")) {
        tokens.start_statement();
        if (tokens.peek() == "{")
            read_scope();
        else if (tokens.peek().starts_with('.'))
            read_directive();
        else
            read_statement();
    }
    draft.local_in_use = local_outside;
    close_scope();
}

// Branches go to the scope's own labels, and the rest are left to the scope around it.
void BodyReader::close_scope() {
    Scope scope = std::move(scopes.back());
    scopes.pop_back();
    for (auto [branch, label] : scope.branches) {
        if (auto found = scope.labels.find(label); found != scope.labels.end())
            draft.kernel.code[branch].immediate = found->second;
        else if (!scopes.empty())
            scopes.back().branches.emplace_back(branch, label);
        else
            tokens.refuse("unknown label " + std::string(label));
    }
}

void BodyReader::read_directive() {
    if (tokens.peek() == ".loc") return tokens.skip_line();
    std::string_view word = tokens.next();
    if (word == ".reg") {
        read_registers();
    } else if (word == ".local" || word == ".param") {
        Variable variable = read_variable(tokens);
        bind(variable.name, LOCAL + place(variable, draft.local_in_use));
        draft.kernel.local_bytes = std::max(draft.kernel.local_bytes, draft.local_in_use);
    } else if (word == ".shared") {
        Variable variable = read_variable(tokens);
        bind(variable.name, shared_address(variable));
    } else if (word == ".pragma") {
        tokens.next();
    } else {
        tokens.refuse("unknown directive " + std::string(word));
    }
    tokens.expect(";");
}

void BodyReader::read_registers() {
    std::optional<Type> type = type_named(tokens.next().substr(1));
    if (!type) tokens.refuse("unknown type of register");
    do {
        std::string_view name = tokens.next();
        bool numbered = tokens.take("<");
        u32 count = numbered ? tokens.number() : 1;
        if (numbered) tokens.expect(">");
        (numbered ? scopes.back().numbered : scopes.back().names)[name] = {draft.kernel.register_count, count,
                                                                           type->bits};
        draft.kernel.register_count += count;
    } while (tokens.take(","));
}

void BodyReader::read_label(std::string_view name) {
    if (!tokens.take(".branchtargets")) {
        scopes.back().labels[name] = draft.kernel.code.size();
        return;
    }
    branch_tables[name].clear();
    do branch_tables[name].push_back(tokens.next());
    while (tokens.take(","));
    tokens.expect(";");
}

void BodyReader::branch_to(std::string_view label) {
    scopes.back().branches.emplace_back(draft.kernel.code.size(), label.empty() ? END_OF_FUNCTION : label);
    emit(Flow::branch);
}

std::vector<u64> BodyReader::read_arguments() {
    std::vector<u64> addresses;
    if (!tokens.take("(")) return addresses;
    while (!tokens.take(")")) {
        std::optional<Symbol> symbol = find(tokens.next());
        if (!symbol || !symbol->address) tokens.refuse("an argument is not a .param variable");
        addresses.push_back(*symbol->address);
        tokens.take(",");
    }
    return addresses;
}

void BodyReader::read_call() {
    std::vector<u64> results = read_arguments();
    tokens.take(",");
    auto found = module.functions.find(tokens.next());
    if (found == module.functions.end()) tokens.refuse("a call to a function that the module does not define");
    const Function& function = found->second;
    tokens.take(",");
    std::vector<u64> arguments = read_arguments();
    if (results.size() != function.results.size() || arguments.size() != function.parameters.size())
        tokens.refuse("a call with the wrong number of arguments");
    if (++draft.call_depth > DEEPEST_CALL) tokens.refuse("a recursive call");

    std::vector<Instruction>& code = draft.kernel.code;
    size_t skip = code.size();
    bool guarded = blank.guard != NONE;
    if (guarded) emit(Flow::branch).guard_inverted ^= true;
    BodyReader callee(module, draft, function.body);
    for (size_t i = 0; i < results.size(); i++) callee.bind(function.results[i].name, results[i]);
    for (size_t i = 0; i < arguments.size(); i++) callee.bind(function.parameters[i].name, arguments[i]);
    callee.read();
    if (guarded) code[skip].immediate = code.size();
    draft.call_depth--;
}

u64 BodyReader::shared_address(const Variable& variable) {
    if (!variable.size) return DYNAMIC_SHARED;
    auto [found, is_new] = draft.shared_addresses.try_emplace(variable.name.data());
    if (is_new) found->second = STATIC_SHARED + place(variable, draft.kernel.shared_bytes);
    return found->second;
}

std::optional<Symbol> BodyReader::find(std::string_view name) {
    size_t stem = name.size();
    while (stem && name[stem - 1] >= '0' && name[stem - 1] <= '9') stem--;
    u32 index = 0;
    for (char digit : name.substr(stem)) index = index * 10 + digit - '0';
    for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
        auto family = stem < name.size() ? scope->numbered.find(name.substr(0, stem)) : scope->numbered.end();
        if (family != scope->numbered.end() && index < family->second.count)
            return Symbol{family->second.operand + index, 1, family->second.bits};
        if (auto found = scope->names.find(name); found != scope->names.end()) return found->second;
    }
    if (auto found = module.shared.find(name); found != module.shared.end())
        return Symbol{.address = shared_address(found->second)};
    if (auto found = module.program.variables.find(name); found != module.program.variables.end())
        return Symbol{.address = found->second};
    return {};
}
