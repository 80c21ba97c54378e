// Reading PTX. reader.cpp takes declarations, scopes and calls, and statements.cpp takes instructions.
#pragma once

#include <optional>
#include <unordered_map>

#include "warp.h"

// A place in the text. A token is a run of the characters of names and numbers, or any other single character.
class Tokens {
public:
    explicit Tokens(std::string_view text) : text(text) { next(); }

    std::string_view peek() const { return token; }
    u32 position() const { return token.data() - text.data(); }
    std::string_view next();
    bool take(std::string_view wanted);
    void expect(std::string_view wanted);
    bool at_number() const;
    u64 number();
    void skip_line();
    void skip_braces();

    void start_statement() { statement = position(); }
    u32 statement_start() const { return statement; }
    [[noreturn]] void refuse(const std::string& why) const;

private:
    std::string_view text, token;
    size_t end = 0;
    u32 statement = 0;
};

std::optional<Type> type_named(std::string_view name);

struct Variable {
    std::string_view name;
    u64 size = 0, alignment = 1;  // the size of dynamic shared memory is 0
    u32 element_size = 0;
};

struct Function {
    std::vector<Variable> results, parameters;
    Tokens body;
};

// What is declared outside any function.
struct ModuleScope {
    Program program;
    std::unordered_map<std::string_view, Variable> shared;
    std::unordered_map<std::string_view, Function> functions;
};

struct KernelDraft {
    Kernel kernel;
    std::unordered_map<u64, Operand> constants;
    std::unordered_map<const char*, u64> shared_addresses;  // by the place of the declaration
    u32 local_in_use = 0;
    int call_depth = 0;
};

struct Symbol {
    Operand operand;
    u32 count = 1;  // of registers declared as name<count>
    u8 bits = 64;
    std::optional<u64> address = {};
};

// An instruction's first token, split into its types and the rest.
struct Opcode {
    std::string name;
    std::vector<Type> types;
};

// Reads one function's body into a kernel. A call is read by reading the callee's body in its place.
class BodyReader {
public:
    BodyReader(const ModuleScope& module, KernelDraft& draft, Tokens tokens);
    void bind(std::string_view name, u64 address);
    void read();

private:
    struct Scope {
        std::unordered_map<std::string_view, Symbol> names, numbered;
        std::unordered_map<std::string_view, u32> labels;
        std::vector<std::pair<u32, std::string_view>> branches;
    };

    const ModuleScope& module;
    KernelDraft& draft;
    Tokens tokens;
    std::vector<Scope> scopes;
    std::unordered_map<std::string_view, std::vector<std::string_view>> branch_tables;
    Instruction blank;  // with the guard and the place of the statement being read
    Opcode opcode;

    void read_scope();
    void close_scope();
    void read_directive();
    void read_registers();
    void read_label(std::string_view name);
    void read_call();
    std::vector<u64> read_arguments();
    u64 shared_address(const Variable& variable);
    std::optional<Symbol> find(std::string_view name);
    void branch_to(std::string_view label);

    void read_statement();
    void read_instruction();
    void split_opcode(std::string_view token);
    bool take_modifier(std::string_view modifier);
    Type only_type();
    Operand temporary();
    Operand constant(u64 value);
    Operand read_result();
    Operand read_source();
    Operand read_next_source();
    std::vector<Operand> read_list(Operand (BodyReader::*read_one)());
    Instruction& emit(Action action, Type type, Operand result, std::array<Operand, 4> sources = {});
    Instruction& emit(Flow flow);
    Operand compute(std::string_view name, Type type, std::array<Operand, 4> sources, Operand result = NONE);

    void read_arithmetic(const Operation& operation);
    void read_move();
    void read_conversion();
    void read_address_conversion();
    void read_comparison();
    void read_collective(const Operation& operation);
    void read_barrier();
    void read_indexed_branch();
    void take_memory_modifiers();
    Operand read_address();
    void read_load_or_store();
    void read_atomic();
};
