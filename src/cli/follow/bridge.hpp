// A row of the publisher's ddlrepl.ddl_events, as the stream brings it.
#pragma once

#include "cli/follow/messages.hpp"
#include "core/event.hpp"

namespace ddlrepl::cli::follow {

inline bool is_bridge(const SentTable& table) { return table.name == core::QualifiedName{"ddlrepl", "ddl_events"}; }

// Columns are found by their names, since a later version may add more.
class BridgeRow {
 public:
  BridgeRow(const SentTable& bridge, const Values& values) : bridge_(bridge), values_(values) {}

  // All but its context, so that an event that cannot be read can still be named and skipped.
  core::Event event() const;

  // Stops at a malformed event, and at one of a later format. Unless `is_utf8`, the text is taken as plain bytes.
  core::Context context(bool is_utf8) const;

  std::string text(const std::string& column) const;  // empty for a null

 private:
  const SentTable& bridge_;
  const Values& values_;
};

}  // namespace ddlrepl::cli::follow
