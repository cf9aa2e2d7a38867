#include "statements/parts.hpp"

#include "core/object_words.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::statements {

bool is_for(const catalog::Subject& subject, const catalog::Publication& publication) {
  return core::contains(subject.audience, publication.name);
}

std::string role_sql(const RoleSpec* role) {
  return role->roletype == ROLESPEC_PUBLIC ? "PUBLIC" : pg::identifier(PG(get_rolespec_name(role)));
}

std::string roles_sql(const List* roles) {
  core::Strings names;
  for (const RoleSpec* role : pg::items<RoleSpec>(roles)) names.push_back(role_sql(role));
  return core::join(names, ", ");
}

std::string keywords(const core::Object& object) { return core::keywords_for(object.type); }

// Parts of a dropped object go with it; dependents come first, as they were dropped.
core::Strings cascade_part(const catalog::Publication& publication, const Subjects& dropped) {
  std::set<Oid> whole;
  for (const catalog::Subject& subject : dropped)
    if (pg::is_relation(subject.address) && subject.address.objectId == subject.place.table)
      whole.insert(subject.place.table);
  core::Strings steps;
  core::Strings last;  // an index or sequence may go with a constraint or column that is dropped after it
  for (const catalog::Subject& subject : dropped) {
    const core::Object& object = subject.object;
    const bool is_whole = pg::is_relation(subject.address) && subject.address.objectId == subject.place.table;
    if (!is_for(subject, publication) || (!is_whole && whole.count(subject.place.table) > 0)) continue;
    const std::string table = "ALTER TABLE IF EXISTS " + pg::qualified({object.schema, object.table});
    if (object.type == "default value")
      steps.push_back(table + " ALTER COLUMN " + pg::identifier(object.name) + " DROP DEFAULT");
    else if (object.type == "composite type column")
      steps.push_back("ALTER TYPE " + pg::qualified({object.schema, object.table}) + " DROP ATTRIBUTE IF EXISTS " +
                      pg::identifier(object.name) + " CASCADE");
    else if (subject.address.objectSubId != 0)
      steps.push_back(table + " DROP COLUMN IF EXISTS " + pg::identifier(object.name) + " CASCADE");
    else if (subject.address.classId == ConstraintRelationId && OidIsValid(subject.place.table))
      last.insert(last.begin(), table + " DROP CONSTRAINT IF EXISTS " + pg::identifier(object.name) + " CASCADE");
    else if (subject.address.classId == ConstraintRelationId)
      steps.push_back("ALTER DOMAIN " + object.identity.substr(pg::identifier(object.name).size() + strlen(" on ")) +
                      " DROP CONSTRAINT IF EXISTS " + pg::identifier(object.name));
    else
      (pg::is_relation(subject.address) && !is_whole ? last : steps)
          .push_back("DROP " + keywords(object) + " IF EXISTS " + object.identity + " CASCADE");
  }
  steps.insert(steps.end(), last.begin(), last.end());
  return steps;
}

void watch_drops(const catalog::Publications& publications, bool with_tables, catalog::Effects& effects) {
  effects.scope = publications;
  if (with_tables)
    for (catalog::Publication& publication : *effects.scope) publication.freeze();
}

}  // namespace ddlrepl::statements
