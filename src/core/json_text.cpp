#include "core/json_text.hpp"

#include <cstdint>
#include <cstring>

namespace ddlrepl::core {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

bool is_plain(unsigned char c) { return c >= 0x20 && c != '"' && c != '\\'; }

// Whether all of eight bytes are plain. Subtracting n from a byte below n borrows, which sets its top bit.
bool are_plain(const char* bytes) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  const auto below = [](std::uint64_t w, unsigned n) { return (w - kOnes * n) & ~w & (kOnes * 0x80); };
  return (below(word, 0x20) | below(word ^ (kOnes * '"'), 1) | below(word ^ (kOnes * '\\'), 1)) == 0;
}

void append_unit(std::string& out, char32_t unit) {
  out += "\\u";
  for (int shift = 12; shift >= 0; shift -= 4) out += "0123456789abcdef"[(unit >> shift) & 15];
}

void append_escape(std::string& out, char32_t c) {
  constexpr std::u32string_view kShort = U"\"\\\b\f\n\r\t";
  if (const auto i = kShort.find(c); i != std::u32string_view::npos) {
    out += '\\';
    out += "\"\\bfnrt"[i];
  } else if (c < 0x10000) {
    append_unit(out, c);
  } else {
    append_unit(out, 0xD800 + ((c - 0x10000) >> 10));
    append_unit(out, 0xDC00 + (c & 0x3FF));
  }
}

// The character at `at`, which moves past it; past one byte if there is no valid character.
char32_t decode(std::string_view text, std::size_t& at) {
  const auto lead = static_cast<unsigned char>(text[at++]);
  if (lead < 0x80) return lead;
  if (lead < 0xC2 || lead > 0xF4) return kReplacement;
  const std::size_t more = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
  if (text.size() - at < more) return kReplacement;
  char32_t c = lead & (0x3F >> more);
  for (std::size_t i = 0; i < more; i++) {
    const auto next = static_cast<unsigned char>(text[at + i]);
    if ((next & 0xC0) != 0x80) return kReplacement;
    c = c << 6 | (next & 0x3F);
  }
  constexpr char32_t kLeast[] = {0, 0x80, 0x800, 0x10000};
  if (c < kLeast[more] || c > 0x10FFFF || (c >= 0xD800 && c <= 0xDFFF)) return kReplacement;
  at += more;
  return c;
}

}  // namespace

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  std::size_t copied = 0;
  for (std::size_t at = 0; at < text.size();) {
    if (text.size() - at >= 8 && are_plain(text.data() + at)) {
      at += 8;
    } else if (is_plain(text[at])) {
      at++;
    } else {
      out.append(text, copied, at - copied);
      append_escape(out, text[at]);
      copied = ++at;
    }
  }
  out.append(text, copied);
  out += '"';
}

void append_ascii_json_string(std::string& out, std::string_view text) {
  out += '"';
  for (std::size_t at = 0; at < text.size();) {
    const char32_t c = decode(text, at);
    if (c < 0x80 && is_plain(c)) {
      out += static_cast<char>(c);
    } else {
      append_escape(out, c);
    }
  }
  out += '"';
}

}  // namespace ddlrepl::core
