// Splits PTX into tokens.
#include "reader.h"

namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_in_word(char c) {
    return ((c | 32) >= 'a' && (c | 32) <= 'z') || is_digit(c) || c == '.' || c == '%' || c == '_' || c == '$';
}

}  // namespace

std::string_view Tokens::next() {
    std::string_view taken = token;
    size_t start = end;
    while (start < text.size()) {
        if (text[start] <= ' ')
            start++;
        else if (text[start] == '/' && text.substr(start, 2) == "//")
            start = std::min(text.find('\n', start), text.size());
        else if (text[start] == '/' && text.substr(start, 2) == "/*")
            start = std::min(text.find("*/", start), text.size() - 2) + 2;
        else
            break;
    }
    for (end = start; end < text.size();) {
        if (is_in_word(text[end]))
            end++;
        else if (text[end] == ':' && text.substr(end, 2) == "::")
            end += 2;
        else
            break;
    }
    if (end == start && end < text.size()) end = text[end] == '"' ? text.find('"', end + 1) + 1 : end + 1;
    if (end < start) refuse("a string does not end");
    token = text.substr(start, end - start);
    if (token.empty() && taken.empty() && taken.data()) refuse("the text ends early");
    return taken;
}

bool Tokens::take(std::string_view wanted) {
    if (token != wanted) return false;
    next();
    return true;
}

void Tokens::expect(std::string_view wanted) {
    if (!take(wanted)) refuse("expected '" + std::string(wanted) + "' before '" + std::string(token) + "'");
}

bool Tokens::at_number() const { return !token.empty() && (is_digit(token[0]) || token[0] == '-'); }

u64 Tokens::number() {
    if (take("-")) return -number();
    std::string_view digits = next();
    int base = 0;
    if (digits.ends_with('U')) digits.remove_suffix(1);
    if (digits.starts_with("0b")) base = 2;
    if (digits.starts_with("0f") || digits.starts_with("0d")) base = 16;  // the bits of a float
    char* stop;
    u64 value = strtoull(digits.data() + (base ? 2 : 0), &stop, base);
    if (digits.empty() || stop != digits.data() + digits.size())
        refuse("'" + std::string(digits) + "' is not an integer");
    return value;
}

void Tokens::skip_line() {
    end = std::min(text.find('\n', position()), text.size());
    next();
}

void Tokens::skip_braces() {
    expect("{");
    for (int depth = 1; depth;) {
        std::string_view skipped = next();
        depth += (skipped == "{") - (skipped == "}");
    }
}

void Tokens::refuse(const std::string& why) const {
    std::string line(text.substr(statement, text.find_first_of(";\n", statement) - statement));
    fail(INVALID_PTX, "%s, in '%.200s'", why.c_str(), line.c_str());
}

std::optional<Type> type_named(std::string_view name) {
    if (name == "pred") return Type{1};
    if (name.size() < 2 || (name[0] != 'b' && name[0] != 'u' && name[0] != 's' && name[0] != 'f')) return {};
    std::string_view size = name.substr(1);
    u8 bits = size == "32" ? 32 : size == "64" ? 64 : size == "16" ? 16 : size == "8" ? 8 : 0;
    if (!bits) return {};
    return Type{bits, name[0] == 's'};
}
