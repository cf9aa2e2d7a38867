// In a cascade, an event keeps its origin and id, and is addressed anew to this node's publications.
#pragma once

#include "catalog/publications.hpp"
#include "replay/onward_parts.hpp"
#include "subscription/tables.hpp"

namespace ddlrepl::replay {

class Forward {
 public:
  // Before the event is replayed, while the objects that it drops are still in their publications.
  explicit Forward(const core::Event& event);

  bool wanted() const { return !outlets_.empty(); }

  core::PublicationNames outlet_names() const;

  // What has to follow the event's statements as they run, or null.
  Observer* observer();

  // `steps`: what ran here, if that was not the whole statement.
  core::Event event(const subscription::Tables& tables, const subscription::Copies& copies,
                    const std::optional<std::vector<core::Command>>& steps);

 private:
  void widen_audience();
  void mend_identities_of_partitions(std::vector<core::TableChange>& changes) const;
  void hide_from_outlets(core::Event& onward) const;
  std::vector<core::Checksum> checksums_for_outlets(const core::RowsEnd& end) const;
  void address(core::Context& context, const std::optional<std::vector<core::Command>>& steps) const;

  const core::Event& event_;
  std::shared_ptr<const catalog::Publications> publications_;
  std::vector<const catalog::Publication*> outlets_;
  OnwardParts parts_;
  core::Strings audience_;
  std::map<std::string, std::set<std::string>> seen_by_;  // for each outlet, the objects and tables in its scope
};

}  // namespace ddlrepl::replay
