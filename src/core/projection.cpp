#include "core/projection.hpp"

namespace ddlrepl::core {

PublicationNames audience_of(const Event& event) {
  PublicationNames audience = event.context.publications;
  for (const Part& part : event.context.parts) add_all(audience, part.publications);
  if (event.context.translation) add_all(audience, event.context.translation->publications);
  return audience;
}

Event project(Event event, const PublicationNames& audience) {
  const auto narrow = [&](PublicationNames& names) {
    std::erase_if(names, [&](const std::string& name) { return !contains(audience, name); });
    return !names.empty();
  };
  Context& context = event.context;
  narrow(context.publications);
  for (Part& part : context.parts)
    if (!narrow(part.publications)) part.steps.clear();
  if (context.translation && !narrow(context.translation->publications)) context.translation.reset();
  if (auto* positions = std::get_if<SequencePositions>(&context.body)) {
    for (Sequence& sequence : positions->sequences) narrow(sequence.publications);
    std::erase_if(positions->sequences, [](const Sequence& sequence) { return sequence.publications.empty(); });
  }
  return event;
}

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
