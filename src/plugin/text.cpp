#include "plugin/text.hpp"

namespace ddlrepl::plugin {
namespace {

// A character with no equivalent becomes U+FFFD: an error would stop the slot for good.
std::string to_utf8(std::string_view text, int encoding) {
  static const Oid conversion = PG(FindDefaultConversionProc(encoding, PG_UTF8));
  constexpr std::size_t kChunk = 2048;
  unsigned char converted[kChunk * MAX_CONVERSION_GROWTH + 1];
  std::string result;
  while (!text.empty()) {
    auto* bytes = reinterpret_cast<unsigned char*>(const_cast<char*>(text.data()));
    const int length = static_cast<int>(std::min(text.size(), kChunk));
    std::size_t done = 0;
    if (OidIsValid(conversion)) {
      done = PG(pg_do_encoding_conversion_buf(conversion, encoding, PG_UTF8, bytes, length, converted, sizeof converted,
                                              true));
    }
    if (done > 0) {
      result += reinterpret_cast<const char*>(converted);
    } else {
      done = std::min<std::size_t>(pg_encoding_mblen(encoding, text.data()), text.size());
      result += IS_HIGHBIT_SET(text.front()) ? std::string_view("\xEF\xBF\xBD") : text.substr(0, 1);
    }
    text.remove_prefix(done);
  }
  return result;
}

}  // namespace

void append_string(std::string& out, std::string_view text) {
  const int encoding = GetDatabaseEncoding();
  if (encoding == PG_UTF8 || std::none_of(text.begin(), text.end(), [](char c) { return IS_HIGHBIT_SET(c); })) {
    core::append_json_string(out, text);
  } else if (encoding == PG_SQL_ASCII) {
    core::append_ascii_json_string(out, text);
  } else {
    core::append_ascii_json_string(out, to_utf8(text, encoding));
  }
}

}  // namespace ddlrepl::plugin
