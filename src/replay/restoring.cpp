#include "replay/restoring.hpp"

#include "catalog/extension.hpp"
#include "pg/hooks.hpp"
#include "pg/nodes.hpp"
#include "replay/mappings.hpp"

extern "C" {
#include "utils/guc.h"
}

namespace ddlrepl::replay {
namespace {

bool map_names = false;
ProcessUtility_hook_type next_utility = nullptr;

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
  if (catalog::installed()) {
    const Mappings mappings;
    utility.planned = static_cast<PlannedStmt*>(PG(copyObjectImpl(utility.planned)));
    Node* tree = utility.planned->utilityStmt;
    if (auto* set = AS(VariableSetStmt, tree); set != nullptr && set_mapped(set, mappings)) return;
    if (!mappings.apply(tree)) return;
  }
  PG(utility.run());
}

void on_utility(PlannedStmt* planned, const char* source, bool read_only_tree, ProcessUtilityContext context,
                ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* destination,
                QueryCompletion* completion) {
  const pg::Utility utility{planned,     source,      read_only_tree, context,     parameters,
                            environment, destination, completion,     next_utility};
  if (map_names && context == PROCESS_UTILITY_TOPLEVEL && !IsA(planned->utilityStmt, TransactionStmt))
    pg::entry([&] { run_mapped(utility); });
  else
    utility.run();
}

// Other sessions do without the hook.
void install_hook(bool wanted, void*) {
  static bool installed = false;
  if (wanted && !std::exchange(installed, true)) next_utility = std::exchange(ProcessUtility_hook, on_utility);
}

}  // namespace

void initialize_restoring() {
  DefineCustomBoolVariable("ddlrepl.map_names", "Applies ddlrepl.mappings to this session's statements.",
                           "ddlrepl clone sets it.", &map_names, false, PGC_SUSET,
                           GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, nullptr, install_hook, nullptr);
}

}  // namespace ddlrepl::replay
