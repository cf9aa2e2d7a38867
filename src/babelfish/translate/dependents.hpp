// Finds the routines whose translation a change may have outdated.
//
// The server records nothing of what a routine's body uses, and a body may name what does not exist yet. So a routine
// counts as depending on any object whose name its text has.
#pragma once

#include "babelfish/translate/objects.hpp"

namespace ddlrepl::translate {

class Dependents {
 public:
  // Takes note of the unit's names, if it has changed in a way that a routine could notice.
  void note(const Unit& unit, const core::Pieces& before, const core::Pieces& after);
  void note_name_of(const Unit& unit);

  bool has_news() const { return !names_.empty(); }

  // Those of the routines that may name what has been noted since the last call.
  std::vector<Unit> take(const std::set<Unit>& routines);

 private:
  std::set<std::string> names_;
};

}  // namespace ddlrepl::translate
