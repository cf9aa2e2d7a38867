#include "core/object_words.hpp"

#include <cstring>

namespace ddlrepl::core {

std::string keywords_for(std::string type) {
  if (type == "statistics object") return "STATISTICS";
  if (type == "composite type") return "TYPE";
  if (type == "aggregate") return "ROUTINE";
  if (type == "foreign-data wrapper") return "FOREIGN DATA WRAPPER";
  for (char& c : type)
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  return type;
}

std::string portable_identity(const std::string& type, std::string identity) {
  const std::string_view schema = "pg_catalog.";
  const std::string_view json = "pg_catalog.json";
  for (auto at = identity.find(json); at != std::string::npos; at = identity.find(json, at + 1))
    if (std::strchr(",) [", identity[at + json.size()]) != nullptr) identity.erase(at, schema.size());
  if (const auto at = identity.rfind(" on language "); type == "transform" && at != std::string::npos)
    identity.erase(at, std::strlen(" on"));
  return identity;
}

}  // namespace ddlrepl::core
