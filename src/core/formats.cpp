#include "core/formats.hpp"

#include <array>

namespace ddlrepl::core {

Context decode(const Json& json, const std::string& command_tag) {
  constexpr std::array kDecoders{decode_format_1, decode_format_3, decode_format_3};
  if (json.type != Json::Type::object) throw Malformed("\"context\" is not an object");
  const Json* format = json.member("format");
  if (format == nullptr) throw Malformed("\"format\" is missing");
  if (format->type != Json::Type::integer) throw Malformed("\"format\" is not an integer in range");
  if (format->number < 1 || format->number > std::ssize(kDecoders)) throw UnknownFormat(std::to_string(format->number));
  return kDecoders.at(format->number - 1)(json, command_tag);
}

}  // namespace ddlrepl::core
