// DROP, of any type of object.

#include "pg/sql.hpp"
#include "statements/families.hpp"
#include "statements/parts.hpp"

extern "C" {
#include "catalog/pg_proc.h"
}

namespace ddlrepl::statements {
namespace {

core::Strings drop_part(const DropStmt* drop, const PartRequest& request) {
  const auto& publication = request.publication;
  const auto& named = request.named;
  const auto& effects = request.effects;
  core::Strings kept;
  std::string type;
  bool others = false;
  for (const catalog::Subject& subject : named) {
    if (is_for(subject, publication)) {
      kept.push_back(subject.object.identity);
      type = subject.address.classId == ProcedureRelationId ? "ROUTINE" : keywords(subject.object);
    } else {
      others |= subject.exists;
    }
  }
  core::Strings steps;
  if (!kept.empty())
    steps.push_back("DROP " + type + " IF EXISTS " + core::join(kept, ", ") +
                    (drop->behavior == DROP_CASCADE ? " CASCADE" : ""));
  if (!others) return steps;
  // Only what is still there after the first step matters, and each of these tolerates the rest being gone.
  core::Strings cascade = cascade_part(publication, effects.dropped);
  cascade.insert(cascade.end(), steps.begin(), steps.end());
  return drop->behavior == DROP_CASCADE || kept.empty() ? cascade : steps;
}

void prepare_drop(const DropStmt* drop, const Subjects& named, const catalog::Publications& publications,
                  catalog::Effects& effects) {
  if (!catalog::has_partial_scope(publications) && std::ranges::none_of(named, &catalog::Subject::local)) return;
  const bool leaves_scope =
      std::ranges::any_of(named, [](const catalog::Subject& subject) { return subject.audience.empty(); });
  watch_drops(publications, drop->behavior == DROP_CASCADE || leaves_scope, effects);
}

// The index may be one that subscribers never got, or that the DBA has had to drop there. A part says IF EXISTS.
bool may_drop_absent_index(const DropStmt* drop, const Subjects& named) {
  return drop->removeType == OBJECT_INDEX &&
         (drop->concurrent || std::ranges::any_of(named, &catalog::Subject::invalid));
}

core::StatementClass class_of_drop(const DropStmt* drop) {
  return drop->removeType == OBJECT_PUBLICATION ? core::StatementClass::publication : class_for(drop->removeType);
}

bool may_drop_tables(const DropStmt* drop) {
  return drop->behavior == DROP_CASCADE || drop->removeType == OBJECT_TABLE || drop->removeType == OBJECT_EXTENSION;
}

}  // namespace

void add_drops(OperationTable& table) {
  table[T_DropStmt] = {
      .classify = class_of_drop,
      .named_objects = [](const DropStmt* s) { return pg::find_objects(s->removeType, s->objects); },
      .action = core::Action::dropped,
      .names_are_gone_afterwards = true,
      .prepare_parts = prepare_drop,
      .part = drop_part,
      .is_always_split = may_drop_absent_index,
      .takes_names_away = may_drop_tables,
  };
}

}  // namespace ddlrepl::statements
