#include "core/failure.hpp"

#include <nlohmann/json.hpp>

namespace ddlrepl::core {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Failure, progress, since, event_id, origin, ddl_text, error, hint)

// CBOR, because the strings need not be UTF-8.
std::string pack(const Failure& failure) {
  std::string bytes;
  nlohmann::json::to_cbor(failure, bytes);
  return bytes;
}

std::optional<Failure> unpack(const std::string& bytes) {
  try {
    return nlohmann::json::from_cbor(bytes).get<Failure>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace ddlrepl::core
