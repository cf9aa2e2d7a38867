// Keeps a publication's column lists and row filters true while a statement changes the columns that they name. The
// server would refuse the statement, or drop the table from the publication.
#pragma once

#include "catalog/listings.hpp"
#include "pg/hooks.hpp"

namespace ddlrepl::capture {

class KeptListings {
 public:
  // Before the statement runs: keeps the lists that ddlrepl has written from standing in its way.
  void make_way_for(Node* tree, const catalog::Publications& publications);

  // Call this from the object access hook.
  void note(ObjectAccessType access, const ObjectAddress& object, const catalog::Publications& publications);

  // Call this as soon as the statement has run.
  void restore();

  // Call this once the tables have their replica identities.
  void check_identities() const;

 private:
  // A table's terms by the numbers of its columns, which outlast a rename.
  struct Kept {
    catalog::Publication publication;
    Oid table;
    catalog::Terms terms{};
    std::set<AttrNumber> unsent{};
    AttrNumber last_column = 0;
    std::string filter{};  // its tree
    std::set<AttrNumber> filtered{};
    bool was_covered = false;
    bool must_be_listed_again = false;

    catalog::Terms terms_now() const;
  };

  Kept& keep(const catalog::Publication& publication, Oid table, AttrNumber new_column = 0);

  std::map<std::pair<Oid, Oid>, Kept> kept_;  // by publication and table
  std::set<Oid> seen_;
  std::vector<std::pair<Oid, ObjectAddress>> dropped_needs_;  // with the publication
};

}  // namespace ddlrepl::capture
