#include "babelfish/outcomes.hpp"

#include "babelfish/routines.hpp"
#include "catalog/changes.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::babelfish {
namespace {

// The object, the grantee and the privilege of each grant on a single object in the physical schema $1.
constexpr const char* kSingleGrants = R"(
  SELECT object_name, grantee, privilege
  FROM sys.babelfish_schema_permissions p,
    (VALUES ('INSERT', 1), ('SELECT', 2), ('UPDATE', 4), ('DELETE', 8), ('REFERENCES', 32), ('EXECUTE', 128)) b (privilege, bit)
  WHERE permission & bit <> 0 AND object_type::text COLLATE "C" <> 's' AND (p.dbid, p.schema_name::text COLLATE "C") IN (
    SELECT dbid, lower(orig_name::text COLLATE "default") FROM sys.babelfish_namespace_ext WHERE nspname = $1::name))";

// The publisher's account was taken before Babelfish gave back what had been granted on single objects. This node's
// list of those also has the grants of its own DBA.
void leave_out_single_grants(core::Outcome& there) {
  const auto has_schema = [](const core::ObjectOutcome& object) { return object.names.size() == 2; };
  if (there.objects.empty() || !std::ranges::all_of(there.objects, has_schema)) return;
  const pg::Role reader(BOOTSTRAP_SUPERUSERID);
  const pg::Rows rows = pg::query(kSingleGrants, {there.objects.front().names[0]});
  const std::set<core::Strings> granted(rows.begin(), rows.end());
  for (core::ObjectOutcome& object : there.objects)
    std::erase_if(object.state.privileges, [&](const core::Privilege& privilege) {
      return granted.contains({object.names[1], privilege.grantee, privilege.name});
    });
}

// A procedure with other parameters has another identity, and so is reported as one that the publisher did not make.
// It keeps this node's privileges, and Babelfish loses the record of what an altered procedure depends on.
void compare_whole_procedure(core::Outcome& there, core::Outcome& here) {
  const auto altered = std::ranges::find(there.objects, "procedure", &core::ObjectOutcome::type);
  if (altered == there.objects.end() || altered->names.size() != 2) return;
  const Oid procedure = find_procedure({altered->names[0], altered->names[1]});
  here.objects = {catalog::account_of_existing({ProcedureRelationId, procedure, 0})};
  for (core::State* state : {&altered->state, &here.objects.front().state})
    for (const char* property : {core::property::kOwner, "dependencies", core::property::kTypesUsed})
      state->changed.erase(property);
}

}  // namespace

void align_outcomes(const core::Event& event, core::Outcome& there, core::Outcome& here) {
  const std::vector<core::Command>& steps = event.context.steps();
  if (steps.empty() || steps.front().language != core::Language::tsql_batch) return;
  if (event.command_tag == "ALTER PROCEDURE") compare_whole_procedure(there, here);
  if (event.command_tag == "REVOKE") leave_out_single_grants(there);
}

}  // namespace ddlrepl::babelfish
