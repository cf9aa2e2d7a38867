// A routine's body after its statements have been translated one by one, and before they are put together.
#pragma once

#include "babelfish/translate/routines/interface.hpp"

namespace ddlrepl::translate::routines {

// The variables that a translation adds. No variable of T-SQL's begins with @@.
constexpr const char* kRowCount = R"("@@rowcount")";
constexpr const char* kIdentity = R"("@@identity")";
constexpr const char* kFetchStatus = R"("@@fetch_status")";
constexpr const char* kRow = R"("@@row")";        // the last row that a query has given for variables
constexpr const char* kResult = R"("@@result")";  // a function's value, or a procedure's return code
constexpr const char* kCaller = R"("@@caller")";  // what the caller has said of its transaction and its error
constexpr const char* kTranCount = R"("@@trancount")";
constexpr const char* kDoomed = R"("@@doomed")";  // An error has left the transaction fit only for ROLLBACK.
constexpr const char* kXactAbort = R"("@@xact_abort")";

// It holds the error that the TRY block with this number has caught.
inline std::string error_variable(int block) { return "\"@@error " + std::to_string(block) + '"'; }

// The values of Babelfish's session that a translation can follow only through some statements.
enum Fact : unsigned { row_count = 1, last_identity = 2, fetch_status = 4, all_facts = 7 };

struct Effects {
  unsigned reads = 0;  // These three are sets of facts.
  unsigned sets = 0;
  unsigned spoils = 0;
  bool can_fail = true;
  bool writes = false;            // to a table that is not the routine's own
  bool writes_variable = false;   // to a table variable
  bool writes_temporary = false;  // to a #table
  bool returns_rows = false;
  bool begins_transaction = false;
  bool raises = false;          // It is a RAISERROR, after which T-SQL would go on.
  bool fails_half_way = false;  // It calls a procedure of which that is true.
};

struct Step {
  enum class Kind { plain, choice, loop, attempt, break_loop, continue_loop, leave, fail, roll_back };

  Kind kind = Kind::plain;
  int line = 0;
  core::Strings code{};  // lines of PL/pgSQL; for a choice or a loop, its condition
  Effects effects{};
  int number = 0;  // of a TRY block or a ROLLBACK
  std::vector<Step> body{};
  std::vector<Step> alternative{};  // ELSE or CATCH
};
using Steps = std::vector<Step>;

bool any_step(const Steps& steps, const std::function<bool(const Step&)>& test);  // at any depth

// Says which line has no translation, and why.
struct UntranslatableLine : Untranslatable {
  UntranslatableLine(int line, const std::string& reason)
      : Untranslatable((line > 0 ? "line " + std::to_string(line) + ": " : "") + reason) {}
};

// Follows each path through the steps, and throws where PostgreSQL would do something other than Babelfish does.
// Returns whether the routine may fail after it has written something. This is in flow.cpp.
bool check_flow(const Steps& steps, unsigned known_facts);

// The lines of PL/pgSQL for a body, in a block that RETURN leaves. This is in printing.cpp.
struct Printed {
  core::Strings declarations;
  core::Strings lines;
};
Printed print(const Steps& steps, const std::string& routine_name, core::Strings& support);

}  // namespace ddlrepl::translate::routines
