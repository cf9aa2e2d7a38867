#include "core/translation.hpp"

#include "core/event.hpp"

namespace ddlrepl::core {

void adopt_translation(Event& event, const std::string& role) {
  Context& context = event.context;
  const Translation& translation = context.translation.value();
  event.dialect = Dialect::postgres;
  event.role_name = role;
  event.search_path.clear();
  event.logical_database.reset();
  context.settings.clear();

  // As a part, the steps are not held to the publisher's account of the objects, which is in Babelfish's terms.
  context.publications.clear();
  context.parts = {{.publications = translation.publications, .steps = {}}};
  for (const std::string& sql : translation.steps) context.parts.front().steps.push_back({sql, Language::qualified});

  // This node cannot compute the values that Babelfish has, so it takes all rows that are sent.
  std::vector<TableChange> tables = context.tables();
  for (TableChange& table : tables) table.may_compute = false;
  if (context.as<RowsEnd>() != nullptr)
    context.body = RowsEnd{};
  else if (context.as<SchemaChange>() != nullptr)
    context.body = SchemaChange{.objects = context.objects(), .tables = tables, .new_schemas = translation.schemas};
  else if (context.as<SequencePositions>() == nullptr && context.as<ViewRows>() == nullptr &&
           context.as<Probe>() == nullptr)
    context.body = TableUpdate{.tables = tables, .new_schemas = translation.schemas};
}

}  // namespace ddlrepl::core
