#include "capture/checks.hpp"

#include "pg/relations.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/catalog.h"
}

namespace ddlrepl::capture {
namespace {

bool any_exists(const Subjects& subjects) { return std::ranges::any_of(subjects, &catalog::Subject::exists); }

// Each node has its own TOAST tables and their indexes, under names that hold an OID.
bool is_toast(const catalog::Subject& subject) {
  return !subject.exists && pg::is_relation(subject.address) &&
         IsToastNamespace(PG(get_rel_namespace(subject.address.objectId)));
}

}  // namespace

bool did_nothing(const SchemaStatement& statement, const Touched& touched) {
  if (statement.operations.replays_from_catalogs && touched.created.empty()) return true;
  if (!touched.named.empty() && std::ranges::all_of(touched.named, is_toast)) return true;
  if (statement.effects.any()) return false;
  return touched.named.empty() ? statement.operations.if_not_exists(statement.tree) : !any_exists(touched.named);
}

void check_subjects(const SchemaStatement& statement, const Touched& touched) {
  if (touched.named.empty()) return;
  if (!any_exists(touched.named))
    pg::fail({.sqlstate = ERRCODE_T_R_SERIALIZATION_FAILURE,
              .text = "could not tell which object this statement has changed",
              .hint = "Run the statement again.",
              .detail = "Another session may have created it just as the statement began."});
  // Capture and replay find ddlrepl's tables by name, and their columns by position.
  const catalog::Subject& subject = touched.named.front();
  if (subject.local && store::is_own_schema(subject.place.schema) && OidIsValid(subject.place.table) &&
      statement.operations.reshapes(statement.tree))
    pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
              .text = "cannot rename or reshape ddlrepl's own tables",
              .hint = "Replication of schema changes depends on them as they are."});
}

}  // namespace ddlrepl::capture
