#include "cli/follow/messages.hpp"

#include <chrono>
#include <cstdio>
#include <cstring>

#include "cli/failure.hpp"

namespace ddlrepl::cli::follow {
namespace {

class Reader {
 public:
  Reader(char* data, std::size_t size) : next_(data), end_(data + size) {}

  std::uint64_t number(std::size_t bytes) {
    const char* start = take(bytes);
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < bytes; i++) value = value << 8 | static_cast<unsigned char>(start[i]);
    return value;
  }
  char letter() { return *take(1); }

  std::string string() {
    const std::size_t length = strnlen(next_, end_ - next_);
    return {take(length + 1), length};
  }

  Values row() {
    Values values(number(2));
    for (const char*& value : values) {
      const char kind = letter();
      if (kind == 'u') value = kUnchanged;
      if (kind == 'u' || kind == 'n') continue;
      if (kind != 't') refuse();
      // The value moves back over the last byte of its length, which makes room for a zero byte after it.
      const std::size_t length = number(4);
      char* text = take(length) - 1;
      std::memmove(text, text + 1, length);
      text[length] = '\0';
      value = text;
    }
    return values;
  }

 private:
  [[noreturn]] static void refuse() {
    fail({.text = "publisher: a message of the stream cannot be read", .sqlstate = "08P01"});
  }

  char* take(std::size_t bytes) {
    if (bytes > static_cast<std::size_t>(end_ - next_)) refuse();
    next_ += bytes;
    return next_ - bytes;
  }

  char* next_;
  char* end_;
};

SentTable read_table(Reader& reader) {
  SentTable table;
  table.name.schema = reader.string();
  table.name.name = reader.string();
  reader.letter();  // the kind of replica identity
  for (auto count = reader.number(2); count > 0; count--) {
    const bool is_key = (reader.number(1) & 1) != 0;
    table.columns.push_back(reader.string());
    if (is_key) table.key.push_back(table.columns.back());
    reader.number(8);  // the type and its modifier
  }
  return table;
}

void read_change(Reader& reader, Message& message) {
  using Kind = Message::Kind;
  switch (message.kind = static_cast<Kind>(reader.letter())) {
    case Kind::begin:
      message.position = reader.number(8);
      break;
    case Kind::commit:
      reader.letter();   // flags
      reader.number(8);  // where the commit begins
      message.position = reader.number(8);
      message.time = static_cast<std::int64_t>(reader.number(8));
      break;
    case Kind::table:
      message.table = reader.number(4);
      message.description = std::make_shared<SentTable>(read_table(reader));
      break;
    case Kind::insert:
    case Kind::update:
    case Kind::erase:
      message.table = reader.number(4);
      if (reader.letter() != 'N') {
        message.old_row = reader.row();
        if (message.kind == Kind::erase) break;
        reader.letter();
      }
      message.new_row = reader.row();
      break;
    case Kind::truncate: {
      auto count = reader.number(4);
      message.restarts_sequences = (reader.number(1) & 2) != 0;
      for (; count > 0; count--) message.truncated.push_back(reader.number(4));
      break;
    }
    default:
      message.kind = Kind::other;
  }
}

}  // namespace

const char* const kUnchanged = "(unchanged)";

std::string to_text(Lsn position) {
  char text[24];
  std::snprintf(text, sizeof text, "%X/%X", static_cast<unsigned>(position >> 32), static_cast<unsigned>(position));
  return text;
}

Lsn lsn_in(const std::string& text) {
  if (text.empty()) return 0;
  return std::stoull(text, nullptr, 16) << 32 | std::stoull(text.substr(text.find('/') + 1), nullptr, 16);
}

Message parse_message(char* data, std::size_t size) {
  Reader reader(data, size);
  Message message{.size = size};
  const char kind = reader.letter();
  const Lsn position = reader.number(8);
  reader.number(8);
  if (kind == 'k') {
    message.kind = Message::Kind::keepalive;
    message.position = position;
    message.wants_reply = reader.letter() != 0;
  } else if (kind == 'w') {
    reader.number(8);  // when it was sent
    read_change(reader, message);
  }
  return message;
}

std::string status_message(Lsn applied, Lsn durable) {
  using namespace std::chrono;
  const std::uint64_t now = duration_cast<microseconds>(system_clock::now() - sys_days(2000y / 1 / 1)).count();
  std::string message = "r";
  for (const std::uint64_t field : {applied, durable, applied, now})
    for (int shift = 56; shift >= 0; shift -= 8) message += static_cast<char>(field >> shift);
  return message + '\0';
}

}  // namespace ddlrepl::cli::follow
