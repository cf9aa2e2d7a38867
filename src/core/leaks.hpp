// A publication without a row filter on the bridge table carries the events of all the others. ddlrepl.publish refuses
// that where it would tell its subscribers too much, and the command foresees the refusal.
#pragma once

#include <string>

namespace ddlrepl::core {

// What a publication is meant to tell its subscribers.
struct Disclosure {
  bool all_tables = false;
  bool roles = false;
  bool passwords = false;
  bool share_events = false;
};

constexpr const char* kWhyEventsLeak =
    "Events cannot be kept from a publication FOR ALL TABLES, nor from any on PostgreSQL 14.";

// What the subscribers of `reader` would learn from the events of `source` and are not meant to, or nothing.
inline std::string leak_between(const Disclosure& reader, const Disclosure& source, int server_major) {
  constexpr int kFirstWithRowFilters = 15;
  if (reader.share_events) return "";
  if (!reader.all_tables) return server_major < kFirstWithRowFilters ? "statements on objects outside its scope" : "";
  if (source.roles && !reader.roles) return "statements about roles";
  return source.roles && source.passwords && !reader.passwords ? "the verifiers of passwords" : "";
}

}  // namespace ddlrepl::core
