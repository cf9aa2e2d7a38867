// An event's context as JSON. The newest format is written, and each format that was ever released is read.
#pragma once

#include "core/event.hpp"
#include "core/json.hpp"

namespace ddlrepl::core {

// The event comes from a later version of ddlrepl. what() is the number of its format.
struct UnknownFormat : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The result borrows from `context`.
Json encode(const Context& context);

// Throws Malformed or UnknownFormat. Format 1 needs the event's command tag to tell its kind.
Context decode(const Json& json, const std::string& command_tag);

Context decode_format_1(const Json& json, const std::string& command_tag);  // for decode()

}  // namespace ddlrepl::core
