// The form in which a statement runs on subscribers that have some of its table's columns bare.
#pragma once

#include "catalog/subjects.hpp"

namespace ddlrepl::capture {

class BareStatement {
 public:
  // Before the statement runs: notes what subscribers lack, and refuses to copy hidden values into a column.
  void look_before(Node* tree, const catalog::Publications& publications);

  // Afterwards: takes out of the event what would fail or be wrong there, and adds what keeps new columns bare.
  void adapt(core::Event& event, Node* tree, const catalog::Effects& effects,
             const catalog::Publications& publications) const;

  // What one publication's subscribers lack of the statement's table.
  struct Lacking {
    core::Strings columns{};
    core::Strings parts{};  // the names of constraints and indexes

    void add(const catalog::Publication& publication, Oid table);
  };

 private:
  Oid table_ = InvalidOid;
  std::map<std::string, Lacking> before_;  // by publication
};

}  // namespace ddlrepl::capture
