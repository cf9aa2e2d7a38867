// The server does not change the type of a column that a view uses. The publisher had no such view, so any that is in
// the way here is this node's own. It is dropped before the statement, and made again after it.
#pragma once

#include "pg/sql.hpp"

namespace ddlrepl::replay {

class OwnViews {
 public:
  // Drops the views that are in the statement's way, with those that depend on them. `rows_follow` says that the table
  // is empty for now, so that no materialized view can be filled.
  OwnViews(Node* tree, bool rows_follow);

  // Fails, and names the view, if one no longer compiles. With `may_lose`, such a view stays dropped instead.
  void make_again(bool may_lose) const;

 private:
  struct View {
    std::string name;   // qualified and quoted
    std::string words;  // VIEW or MATERIALIZED VIEW
    Oid owner;
    core::Strings definition;
    pg::Rows grants;  // the grantor's OID, and a statement
  };

  void collect(Oid relation, AttrNumber column, std::set<Oid>& seen);
  static void create(const View& view);

  std::vector<View> views_;  // Each comes before those that it depends on.
};

}  // namespace ddlrepl::replay
