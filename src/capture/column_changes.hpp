// Columns and rows that a publication begins or ceases to send, in tables that its subscribers have already.
#pragma once

#include "catalog/publications.hpp"
#include "rows/row_filter.hpp"

namespace ddlrepl::capture {

class ColumnChanges {
 public:
  // Call this before the publication changes, for parents before their children.
  void remember(const catalog::Publication& publication, Oid table);

  // Afterwards: makes columns bare on subscribers and clears them, or sends their values and what they have lacked.
  // A table that has another row filter is sent again.
  void send() const;

 private:
  struct Before {
    Oid table;
    bool was_covered;
    core::Strings unsent;
    rows::KeptFilter row_filter;
    std::vector<ObjectAddress> withheld;
  };

  static bool has_other_rows(const catalog::Publication& publication, const Before& before);
  static void take_away(const catalog::Publication& publication, const std::vector<Before>& tables);
  static void give_back(const catalog::Publication& publication, const std::vector<Before>& tables);

  std::map<Oid, std::vector<Before>> before_;  // by publication
  std::set<std::pair<Oid, Oid>> seen_;
};

}  // namespace ddlrepl::capture
