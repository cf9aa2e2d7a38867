// The translations of T-SQL routines, for one look at the catalogs.
//
// A routine is translated in a subtransaction that is then rolled back. Whatever goes wrong there, a missing table as
// much as an error in Babelfish, only leaves the routine untranslated.
#pragma once

#include "babelfish/translate/routines/interface.hpp"

extern "C" {
#include "utils/resowner.h"
}

namespace ddlrepl::translate::routines {

class Translations {
 public:
  // `lock` is called before a routine is read, and keeps other transactions from translating it meanwhile.
  explicit Translations(std::function<void(Oid routine)> lock = [](Oid) {});

  // Those of the routine or the trigger, with its grants, or else an entry for ddlrepl.untranslated.
  core::Pieces pieces_of(Oid routine);

  // Those that have been asked for, and those that they call.
  std::vector<Oid> routines() const;

  // Whether it is left untranslated only because another session holds a lock.
  bool is_postponed(Oid routine);

 private:
  struct Result {
    Interface interface {};
    core::Pieces pieces{};
    std::optional<std::string> reason{};  // why it has no translation
    std::map<int, std::string> failing_lines{};
    bool is_postponed = false;
  };

  const Result& result_of(Oid routine);
  void attempt(Oid routine, Result& result);
  void translate(Oid routine, Result& result);
  const Interface& callee(Oid routine);
  void outside_subtransaction(const std::function<void()>& take_locks) const;

  std::function<void(Oid)> lock_;
  ResourceOwner owner_;  // of the locks that outlast the subtransactions
  std::map<Oid, Result> results_;
  std::vector<Oid> in_progress_;
  bool knows_version_ = false;
  int waits_ = 0;
};

// The functions of the table's triggers that are written in T-SQL.
std::vector<Oid> trigger_functions_of(Oid table);

}  // namespace ddlrepl::translate::routines
