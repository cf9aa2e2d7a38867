#include "replay/restoring.hpp"

#include "pg/hooks.hpp"
#include "pg/nodes.hpp"
#include "replay/mappings.hpp"
#include "store/extension.hpp"
#include "pg/compat_settings.hpp"

namespace ddlrepl::replay {
namespace {

bool map_names = false;

// A dump names tablespaces and grantors in SET statements. Returns false if this is another setting.
bool set_mapped(VariableSetStmt* statement, const Mappings& mappings) {
  if (statement->kind != VAR_SET_VALUE || statement->is_local) return false;
  const std::string name = statement->name;
  if (name != "default_tablespace" && name != "session_authorization") return false;
  const std::string there = PG(ExtractSetVariableArgs(statement));
  const std::string here = name == "default_tablespace" ? mappings.default_tablespace(there) : mappings.role(there);
  PG(SetConfigOption(name.c_str(), here.c_str(), PGC_USERSET, PGC_S_SESSION));
  return true;
}

void run_mapped(pg::Utility utility) {
  if (store::installed()) {
    store::require_current();
    const Mappings mappings;
    utility.planned = static_cast<PlannedStmt*>(PG(copyObjectImpl(utility.planned)));
    Node* tree = utility.planned->utilityStmt;
    if (auto* set = AS(VariableSetStmt, tree); set != nullptr && set_mapped(set, mappings)) return;
    if (!mappings.apply(tree)) return;
  }
  PG(utility.run());
}

void on_utility(const pg::Utility& utility) {
  if (map_names && utility.context == PROCESS_UTILITY_TOPLEVEL && !IsA(utility.planned->utilityStmt, TransactionStmt))
    pg::entry([&] { run_mapped(utility); });
  else
    utility.run();
}

}  // namespace

void initialize_restoring() {
  pg::compat::define_setting(DefineCustomBoolVariable, "ddlrepl.map_names",
                             "Applies ddlrepl.mappings to this session's statements.", "ddlrepl clone sets it.",
                             &map_names, false, PGC_SUSET, GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE,
                             nullptr, nullptr, nullptr);
  pg::listen(pg::Phase::name_mapping, {.utility = on_utility});
}

}  // namespace ddlrepl::replay
