#include "capture/audience.hpp"

#include "capture/configuration.hpp"
#include "catalog/outbox.hpp"

namespace ddlrepl::capture {
namespace {

using core::Action;

// A statement on a table outside a publication's scope still reaches its partitions and children inside.
Subjects reached_by(const SchemaStatement& statement) {
  const catalog::Effects& effects = statement.effects;
  std::vector<ObjectAddress> reached = effects.altered;
  reached.insert(reached.end(), effects.created.begin(), effects.created.end());
  for (Oid table : effects.trimmed) reached.push_back(pg::relation_address(table));
  for (ObjectAddress& object : reached) object.objectSubId = 0;
  return catalog::subjects_for(reached, Action::changed, *statement.publications);
}

// A statement that cannot be split goes to every publication that has one of its objects in scope.
core::PublicationNames audience_of_whole(const SchemaStatement& statement, const Touched& touched) {
  const catalog::Publications& publications = *statement.publications;
  Subjects subjects = statement.operations.acts_on_what_it_alters
                          ? catalog::subjects_for(statement.effects.altered, Action::changed, publications)
                      : touched.named.empty() ? touched.created
                                              : touched.named;
  core::PublicationNames audience;
  if (subjects.empty()) {
    for (const catalog::Publication& publication : publications)
      if (publication.captures && publication.all_tables) audience.push_back(publication.name);
    return audience;
  }
  if (subjects.front().local) return audience;
  if (catalog::has_partial_scope(publications)) {
    if (statement.moves.new_schema != nullptr)
      subjects.push_back(catalog::subject_for(subjects.front().address, Action::changed, publications));
    for (catalog::Subject& subject : reached_by(statement)) subjects.push_back(std::move(subject));
    if (const auto* rename = AS(RenameStmt, statement.tree);
        rename != nullptr && subjects.front().address.classId == NamespaceRelationId)
      subjects.front().audience = follow_schema_rename(subjects.front(), rename, publications);
  }
  for (const catalog::Subject& subject : subjects) core::add_all(audience, subject.audience);
  return audience;
}

// A publication gets the whole of a statement on many objects only if it has all of them in scope.
void split(SchemaStatement& statement, const Subjects& named) {
  core::Context& context = statement.event.context;
  const bool always = statement.operations.is_always_split(statement.tree, named);
  for (const catalog::Publication& publication : *statement.publications) {
    if (!publication.captures) continue;
    const auto inside = [&](const catalog::Subject& subject) {
      return core::contains(subject.audience, publication.name);
    };
    if (!always && (named.empty() ? publication.all_tables : std::ranges::all_of(named, inside))) {
      context.publications.push_back(publication.name);
      continue;
    }
    const core::Strings part = statement.operations.part(
        statement.tree, {.publication = publication, .named = named, .effects = statement.effects});
    if (part.empty()) continue;
    std::vector<core::Object> objects;
    for (const catalog::Subject& subject : named)
      if (inside(subject)) objects.push_back(subject.object);
    const auto in_dialect = dialect::current().part_of_drop(statement.event, statement.tree, objects);
    context.parts.push_back(
        {.publications = {publication.name}, .steps = in_dialect.value_or(catalog::qualified_steps(part))});
  }
}

}  // namespace

void address(SchemaStatement& statement, const Touched& touched) {
  core::PublicationNames& audience = statement.event.context.publications;
  if (statement.operations.part.is_set())
    split(statement, touched.named);
  else
    audience = audience_of_whole(statement, touched);
  if (!dialect::current().is_about_principals(statement.tree)) return;
  for (const catalog::Publication& publication : *statement.publications)
    if (publication.captures && publication.roles) core::add_all(audience, {publication.name});
}

}  // namespace ddlrepl::capture
