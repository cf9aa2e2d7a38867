#include "core/cbor.hpp"

#include <utility>

namespace ddlrepl::core {
namespace {

// An item begins with its type in three bits and a number in five. From kOneByte on, the number follows in 1 to 8
// bytes.
enum Major : unsigned { kUnsigned = 0, kNegative = 1, kText = 3, kMap = 5, kSimple = 7 };
constexpr unsigned kFalse = 20, kTrue = 21, kOneByte = 24, kEightBytes = 27;

void put_head(std::string& bytes, Major major, std::uint64_t number) {
  bytes += static_cast<char>(major << 5 | (number < kOneByte ? number : kEightBytes));
  for (int shift = 56; number >= kOneByte && shift >= 0; shift -= 8) bytes += static_cast<char>(number >> shift);
}

void put_text(std::string& bytes, std::string_view text) {
  put_head(bytes, kText, text.size());
  bytes += text;
}

std::string_view take_bytes(std::string_view& bytes, std::uint64_t count) {
  if (count > bytes.size()) throw Malformed("the CBOR ends too soon");
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

// Of a map, this reads only the number of its members.
Json take_item(std::string_view& bytes) {
  const auto head = static_cast<unsigned char>(take_bytes(bytes, 1).front());
  const unsigned major = head >> 5, small = head & 31;
  std::uint64_t number = small < kOneByte ? small : 0;
  if (small >= kOneByte)
    for (unsigned char byte : take_bytes(bytes, 1U << (small - kOneByte))) number = number << 8 | byte;
  if (major == kText) return {.type = Json::Type::string, .text = take_bytes(bytes, number)};
  if (major == kSimple && (small == kFalse || small == kTrue)) return {Json::Type::boolean, small == kTrue};
  if (major != kUnsigned && major != kNegative && major != kMap) throw Malformed("the CBOR has an unknown item");
  return {major == kMap ? Json::Type::object : Json::Type::integer,
          static_cast<std::int64_t>(major == kNegative ? ~number : number)};
}

}  // namespace

std::string to_cbor(const Json& object) {
  std::string bytes;
  put_head(bytes, kMap, object.items.size());
  for (const Json& item : object.items) {
    put_text(bytes, item.key);
    if (item.type == Json::Type::string)
      put_text(bytes, item.text);
    else if (item.type == Json::Type::boolean)
      put_head(bytes, kSimple, item.number != 0 ? kTrue : kFalse);
    else
      put_head(bytes, item.number < 0 ? kNegative : kUnsigned, item.number < 0 ? ~item.number : item.number);
  }
  return bytes;
}

Json from_cbor(std::string_view bytes) {
  Json object = take_item(bytes);
  for (; object.type == Json::Type::object && object.number != 0; object.number--) {
    const std::string_view key = take_item(bytes).text;
    object.items.emplace_back(take_item(bytes)).key = key;
  }
  if (!bytes.empty()) throw Malformed("the CBOR goes on after its end");
  return object;
}

}  // namespace ddlrepl::core
