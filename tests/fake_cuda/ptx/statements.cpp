// Reads instructions. Every modifier must be taken by something here, so an unknown one is refused, never ignored.
#include <algorithm>

#include "reader.h"

namespace {

constexpr Type PREDICATE = {1}, WORD = {32}, LONG_WORD = {64};

// Hints to caches, and scopes: with one thread running at a time they change nothing.
constexpr std::string_view HINTS[] = {
    "weak", "cta", "gpu", "sys", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "L1::evict_normal", "L1::evict_first",
    "L1::evict_last", "L1::evict_unchanged", "L1::no_allocate", "L2::64B", "L2::128B", "L2::256B"};

constexpr std::pair<std::string_view, Space> SPACES[] = {
    {"global", Space::global},          {"shared", Space::shared},
    {"shared::cta", Space::shared},     {"local", Space::local},
    {"const", Space::constant},         {"param", Space::parameter},
    {"param::entry", Space::parameter}, {"param::func", Space::parameter}};

void trap(Warp&, const Instruction&, Mask) { fail(LAUNCH_FAILED, "trap"); }

}  // namespace

void BodyReader::read_statement() {
    blank = {.text = tokens.statement_start()};
    if (tokens.take("@")) {
        blank.guard_inverted = tokens.take("!");
        blank.guard = read_result();
    }
    std::string_view word = tokens.next();
    if (tokens.take(":")) return read_label(word);
    split_opcode(word);
    read_instruction();
    tokens.expect(";");
}

void BodyReader::read_instruction() {
    const std::string& name = opcode.name;
    std::string_view stem = std::string_view(name).substr(0, name.find('.'));
    if (name == "mov") return read_move();
    if (stem == "setp") return read_comparison();
    if (const Operation* operation = find_arithmetic(name)) return read_arithmetic(*operation);
    if (stem == "ld" || stem == "ldu" || stem == "st") return read_load_or_store();
    if (const Operation* operation = find_collective(name)) return read_collective(*operation);
    if (stem == "atom" || stem == "red") return read_atomic();
    if (stem == "bar" || stem == "barrier") return read_barrier();
    if (stem == "cvta") return read_address_conversion();
    if (name == "cvt") return read_conversion();

    take_modifier("uni");
    if (name == "bra") return branch_to(tokens.next());
    if (name == "ret") return branch_to("");
    if (name == "brx.idx") return read_indexed_branch();
    if (name == "call") return read_call();
    if (name == "exit") {
        emit(Flow::exit);
    } else if (name == "trap") {
        emit(trap, WORD, NONE);
    } else if (name == "activemask") {
        emit(find_special_register(name), WORD, read_result());
    } else if (stem == "membar" || stem == "fence") {
        draft.kernel.has_fence = true;
    } else if (name == "prefetch.global.L1" || name == "prefetch.global.L2") {
        read_address();
    } else {
        tokens.refuse("unknown instruction " + name);
    }
}

void BodyReader::split_opcode(std::string_view token) {
    opcode.name.clear();
    opcode.types.clear();
    for (size_t start = 0, end; start < token.size(); start = end + 1) {
        end = std::min(token.find('.', start), token.size());
        std::string_view piece = token.substr(start, end - start);
        if (std::optional<Type> type = type_named(piece)) {
            bool only_moves =
                opcode.name == "mov" || opcode.name == "selp" || token.starts_with("ld.") || token.starts_with("st.");
            if (piece[0] == 'f' && !only_moves) tokens.refuse("unknown instruction: it works on floats");
            opcode.types.push_back(*type);
        } else {
            opcode.name.append(start ? "." : "").append(piece);
        }
    }
}

bool BodyReader::take_modifier(std::string_view modifier) {
    std::string_view name = opcode.name;
    for (size_t dot = name.find('.'), end; dot < name.size(); dot = end) {
        end = std::min(name.find('.', dot + 1), name.size());
        if (name.substr(dot + 1, end - dot - 1) != modifier) continue;
        opcode.name.erase(dot, end - dot);
        return true;
    }
    return false;
}

Type BodyReader::only_type() {
    if (opcode.types.size() != 1) tokens.refuse("unknown instruction: expected one integer type");
    return opcode.types[0];
}

Operand BodyReader::temporary() { return draft.kernel.register_count++; }

Operand BodyReader::constant(u64 value) {
    std::vector<Row>& rows = draft.kernel.constants;
    auto [found, is_new] = draft.constants.try_emplace(value, CONSTANT | rows.size());
    if (is_new) std::fill_n(rows.emplace_back().lane, WARP_SIZE, value);
    return found->second;
}

Operand BodyReader::read_result() {
    std::string_view name = tokens.next();
    if (name == "_") return NONE;
    std::optional<Symbol> symbol = find(name);
    if (!symbol || symbol->address) tokens.refuse("unknown register " + std::string(name));
    return symbol->operand;
}

Operand BodyReader::read_source() {
    if (tokens.at_number()) return constant(tokens.number());
    if (tokens.take("!")) return compute("not", PREDICATE, {read_source()});
    std::string_view name = tokens.next();
    if (std::optional<Symbol> symbol = find(name))
        return symbol->address ? constant(*symbol->address + (tokens.take("+") ? tokens.number() : 0))
                               : symbol->operand;
    Action special = find_special_register(name);
    if (!special) tokens.refuse("unknown name " + std::string(name));
    return emit(special, WORD, temporary()).result;
}

Operand BodyReader::read_next_source() {
    tokens.expect(",");
    return read_source();
}

// One operand, or several in braces.
std::vector<Operand> BodyReader::read_list(Operand (BodyReader::*read_one)()) {
    bool braced = tokens.take("{");
    std::vector<Operand> operands = {(this->*read_one)()};
    while (braced && tokens.take(",")) operands.push_back((this->*read_one)());
    if (braced) tokens.expect("}");
    return operands;
}

Instruction& BodyReader::emit(Action action, Type type, Operand result, std::array<Operand, 4> sources) {
    Instruction& in = draft.kernel.code.emplace_back(blank);
    in.action = action;
    in.type = type;
    in.result = result;
    in.sources = sources;
    return in;
}

Instruction& BodyReader::emit(Flow flow) {
    Instruction& in = emit(nullptr, WORD, NONE);
    in.flow = flow;
    return in;
}

Operand BodyReader::compute(std::string_view name, Type type, std::array<Operand, 4> sources, Operand result) {
    return emit(find_arithmetic(name)->action, type, result ? result : temporary(), sources).result;
}

void BodyReader::read_arithmetic(const Operation& operation) {
    Operand result = read_result();
    std::array<Operand, 4> sources = {};
    for (int i = 0; i < operation.source_count; i++) sources[i] = read_next_source();
    Instruction& in = emit(operation.action, only_type(), result, sources);
    if (opcode.name != "lop3") return;
    tokens.expect(",");
    in.immediate = tokens.number();
}

// Either side may be a list of the pieces of the other, lowest first.
void BodyReader::read_move() {
    Type type = only_type();
    std::vector<Operand> results = read_list(&BodyReader::read_result);
    tokens.expect(",");
    std::vector<Operand> sources = read_list(&BodyReader::read_source);
    Operand whole = sources[0];
    for (u64 i = 1, width = type.bits / sources.size(); i < sources.size(); i++)
        whole = compute("bfi", LONG_WORD, {sources[i], whole, constant(i * width), constant(width)});
    compute("mov", type, {whole}, results[0]);
    for (u64 i = 1; i < results.size(); i++)
        compute("shr", type, {whole, constant(i * type.bits / results.size())}, results[i]);
}

// A move extends by its type, and the narrower of the two types decides what is left.
void BodyReader::read_conversion() {
    if (opcode.types.size() != 2) tokens.refuse("unknown instruction: expected two integer types");
    Type to = opcode.types[0], from = opcode.types[1];
    Operand result = read_result(), source = read_next_source();
    if (from.bits < to.bits && to.bits < 64) source = compute("mov", from, {source});
    compute("mov", to.bits == 64 ? from : to, {source}, result);
}

void BodyReader::read_address_conversion() {
    bool to_space = take_modifier("to");
    take_memory_modifiers();
    if (opcode.name != "cvta" || only_type().bits != 64) tokens.refuse("unknown instruction " + opcode.name);
    u64 window = blank.space == Space::global || blank.space == Space::constant ? 0 : GENERIC_WINDOW;
    Operand result = read_result();
    compute(to_space ? "sub" : "add", LONG_WORD, {read_next_source(), constant(window)}, result);
}

void BodyReader::read_comparison() {
    std::string_view combination;
    for (std::string_view name : {"and", "or", "xor"})
        if (take_modifier(name)) combination = name;
    if (!find_arithmetic(opcode.name)) tokens.refuse("unknown instruction " + opcode.name);
    Operand result = read_result(), inverse = tokens.take("|") ? read_result() : NONE;
    Operand a = read_next_source(), b = read_next_source();
    if (combination.empty()) {
        result = compute(opcode.name, only_type(), {a, b}, result);
        if (inverse) compute("not", PREDICATE, {result}, inverse);
        return;
    }
    Operand other = compute("mov", PREDICATE, {read_next_source()}), holds = compute(opcode.name, only_type(), {a, b});
    compute(combination, PREDICATE, {holds, other}, result);
    if (inverse) compute(combination, PREDICATE, {compute("not", PREDICATE, {holds}), other}, inverse);
}

void BodyReader::read_collective(const Operation& operation) {
    bool has_result = operation.source_count > 0;
    Operand result = has_result ? read_result() : NONE, second_result = tokens.take("|") ? read_result() : NONE;
    std::array<Operand, 4> sources = {};
    for (int i = 0; i < operation.source_count; i++) sources[i] = read_next_source();
    sources[3] = has_result ? read_next_source() : read_source();
    Type type = has_result ? only_type() : WORD;
    if (second_result) {
        const Operation* second = find_collective(opcode.name + "|");
        if (!second) tokens.refuse("the instruction has no second result");
        emit(second->action, type, second_result, sources).flow = Flow::collective;
    }
    emit(operation.action, type, result, sources).flow = Flow::collective;
}

void BodyReader::read_barrier() {
    static const std::unordered_map<std::string, BarrierKind> kinds = {
        {"sync", BARRIER_WAIT},   {"arrive", BARRIER_ARRIVE}, {"red.popc", BARRIER_COUNT},
        {"red.and", BARRIER_ALL}, {"red.or", BARRIER_ANY}};
    take_modifier("cta");
    take_modifier("aligned");
    auto kind = kinds.find(opcode.name.substr(opcode.name.find('.') + 1));
    if (kind == kinds.end()) tokens.refuse("unknown instruction " + opcode.name);
    bool votes = kind->first.starts_with("red");
    Operand result = votes ? read_result() : NONE;
    std::vector<Operand> sources = {votes ? read_next_source() : read_source()};
    while (tokens.peek() == ",") sources.push_back(read_next_source());
    Instruction& in = emit(Flow::barrier);
    in.immediate = kind->second;
    in.result = result;
    in.sources = {sources[0], sources.size() > 1u + votes ? sources[1] : constant(0), sources.back()};
}

void BodyReader::read_indexed_branch() {
    Operand index = read_source();
    tokens.expect(",");
    auto table = branch_tables.find(tokens.next());
    if (table == branch_tables.end()) tokens.refuse("unknown list of branch targets");
    Instruction& in = emit(Flow::indexed_branch);
    in.sources = {index};
    in.immediate = table->second.size();
    for (std::string_view label : table->second) branch_to(label);
}

void BodyReader::take_memory_modifiers() {
    for (auto [name, space] : SPACES) {
        if (!take_modifier(name)) continue;
        blank.space = space;
        break;
    }
    blank.assumed_constant = take_modifier("nc");
    if (opcode.name.find('.') == std::string::npos) return;
    for (std::string_view name : {"volatile", "relaxed"}) blank.may_race |= take_modifier(name);
    for (std::string_view name : {"acquire", "release", "acq_rel"})
        if (take_modifier(name)) blank.may_race = draft.kernel.has_fence = true;
    for (std::string_view name : HINTS) take_modifier(name);
}

// Gives the base, and leaves the offset in `blank`.
Operand BodyReader::read_address() {
    tokens.expect("[");
    std::optional<Symbol> symbol = tokens.at_number() ? Symbol{.address = tokens.number()} : find(tokens.next());
    if (!symbol) tokens.refuse("unknown address");
    blank.immediate = tokens.take("+") || tokens.at_number() ? tokens.number() : 0;
    blank.short_address = symbol->bits == 32;
    tokens.expect("]");
    if (!symbol->address) return symbol->operand;
    blank.immediate += *symbol->address;
    if (blank.space == Space::generic && *symbol->address < WINDOW_SIZE) blank.immediate += GENERIC_WINDOW;
    return constant(0);
}

// A vector is moved element by element, the first of which must be aligned for all.
void BodyReader::read_load_or_store() {
    size_t length = take_modifier("v2") ? 2 : take_modifier("v4") ? 4 : take_modifier("v8") ? 8 : 1;
    take_memory_modifiers();
    bool loads = opcode.name == "ld" || opcode.name == "ldu";
    if (!loads && opcode.name != "st") tokens.refuse("unknown instruction " + opcode.name);
    Type type = only_type();
    Operand base = loads ? NONE : read_address();
    if (!loads) tokens.expect(",");
    std::vector<Operand> values = read_list(loads ? &BodyReader::read_result : &BodyReader::read_source);
    if (values.size() != length) tokens.refuse("the vector has the wrong length");
    if (loads) {
        tokens.expect(",");
        base = read_address();
        if (std::count(values.begin(), values.end() - 1, base)) base = compute("mov", LONG_WORD, {base});
    }
    for (size_t i = 0, size = type.bits / 8; i < length; i++) {
        Instruction& in = loads ? emit(load_action(type), type, values[i], {base})
                                : emit(store_action(type), type, NONE, {base, values[i]});
        in.immediate += i * size;
        in.alignment = i ? size : size * length;
    }
}

void BodyReader::read_atomic() {
    take_memory_modifiers();
    const Operation* operation = find_atomic(opcode.name.substr(opcode.name.find('.') + 1));
    if (!operation) tokens.refuse("unknown instruction " + opcode.name);
    Operand result = NONE;
    if (opcode.name.starts_with("atom")) {
        result = read_result();
        tokens.expect(",");
    }
    std::array<Operand, 4> sources = {read_address()};
    for (int i = 1; i <= operation->source_count; i++) sources[i] = read_next_source();
    Instruction& in = emit(operation->action, only_type(), result, sources);
    in.alignment = in.type.bits / 8;
    in.may_race = true;
}
