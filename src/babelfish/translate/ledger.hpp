// ddlrepl.translated_objects. It is read and written directly, since every statement does that.
#pragma once

#include "babelfish/translate/objects.hpp"

namespace ddlrepl::translate {

// ddlrepl.translated_objects holds what subscribers were last told of each unit. A statement's translation is the
// difference between that and the catalogs, so every way of changing an object looks the same.
class Ledger {
 public:
  Ledger();

  bool is_empty() const;
  std::set<Unit> units() const;
  bool has(const Unit& unit) const;

  // Until the transaction ends, no other one can record the unit.
  void lock(const Unit& unit) const;

  // Records the unit's pieces, and returns those that it had before.
  core::Pieces exchange(const Unit& unit, const core::Pieces& pieces) const;

 private:
  std::vector<pg::Key> keys_of(const Unit& unit) const;

  pg::OpenRelation table_;
  Oid index_;
};

}  // namespace ddlrepl::translate
