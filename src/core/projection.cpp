#include "core/projection.hpp"

#include <algorithm>

namespace ddlrepl::core {
namespace {

class Projection {
 public:
  Projection(const Event& event, const PublicationNames& audience) : audience_(audience) {
    for (const std::string& name : audience) {
      const auto found = event.hidden.find(name);
      if (found == event.hidden.end()) {
        hidden_.clear();
        return;
      }
      hidden_.push_back(found->second);
    }
  }

  void apply(Event& event) const {
    Context& context = event.context;
    const bool is_whole = narrow(context.publications);
    for (Part& part : context.parts)
      if (!narrow(part.publications)) part.steps.clear();
    if (context.translation && !narrow(context.translation->publications)) context.translation.reset();
    if (!context.objects().empty() && !is_whole && hides(context.objects().front().identity))
      event.physical_schema.reset();
    std::visit([&](auto& body) { apply(body, is_whole); }, context.body);
    if (!is_whole && !context.translation) keep_only_parts(event);
    if (is_whole && only() != nullptr && only()->steps) replace_steps(event, *only()->steps);
  }

 private:
  bool narrow(PublicationNames& names) const {
    std::erase_if(names, [&](const std::string& name) { return !contains(audience_, name); });
    return !names.empty();
  }

  bool hides(const std::string& object) const {
    return !hidden_.empty() &&
           std::ranges::all_of(hidden_, [&](const Hidden& one) { return one.objects.contains(object); });
  }

  // Publications that differ in their column lists cannot share one form of a statement.
  const Hidden* only() const { return hidden_.size() == 1 ? hidden_.data() : nullptr; }

  void remove_hidden(Strings& objects) const {
    std::erase_if(objects, [&](const std::string& object) { return hides(object); });
  }

  // The text of a whole statement names its first object in any case.
  void apply(std::vector<Object>& objects, bool is_whole) const {
    const bool keeps_first = is_whole && !objects.empty() && objects.front().action != Action::created;
    const auto is_hidden = [&](const Object& object) { return hides(object.identity); };
    objects.erase(std::remove_if(objects.begin() + (keeps_first ? 1 : 0), objects.end(), is_hidden), objects.end());
  }

  void apply(std::vector<TableChange>& tables) const {
    std::erase_if(tables, [&](const TableChange& table) {
      return hides(table.name.text()) && !overlap(table.leaving, audience_);
    });
    for (TableChange& table : tables) {
      narrow(table.covered_by);
      narrow(table.published_by);
      const bool is_described_as_leaving = narrow(table.leaving) && table.entering.empty();
      std::erase_if(table.column_lists, [&](const auto& list) { return !contains(audience_, list.first); });
      if (narrow(table.entering) || is_described_as_leaving) continue;
      table.definition.clear();
      table.ties.clear();
    }
  }

  void apply(Resolution& resolution) const {
    if (resolution.objects) remove_hidden(*resolution.objects);
    for (FoundName& name : resolution.names) remove_hidden(name.identities);
    std::erase_if(resolution.names, [](const FoundName& name) { return name.identities.empty(); });
    std::erase_if(resolution.still_attached, [&](const QualifiedName& table) { return hides(table.text()); });
  }

  void apply(Outcome& outcome) const {
    const auto is_hidden = [&](const ObjectOutcome& object) { return hides(object.identity); };
    outcome.partial |= std::erase_if(outcome.objects, is_hidden) > 0;
    remove_hidden(outcome.dropped);
    if (only() == nullptr) return;
    for (ObjectOutcome& object : outcome.objects)
      for (auto& [name, state] : object.columns)
        if (contains(only()->columns, name))
          for (Properties* properties : {&state.changed, &state.kept}) leave_bare(*properties);
  }

  void apply(SchemaChange& change, bool is_whole) const {
    apply(change.objects, is_whole);
    apply(change.tables);
    apply(change.resolution);
    remove_hidden(change.new_schemas);
    if (change.outcome) apply(*change.outcome);
    if (only() != nullptr)
      for (const std::string& column : only()->columns) change.fills.erase(column);
    if (!hidden_.empty() && std::ranges::all_of(hidden_, &Hidden::view_rows)) change.view_digest.reset();
  }

  void apply(ScriptEnd& end, bool is_whole) const {
    apply(end.objects, is_whole);
    apply(end.tables);
  }

  void apply(TableUpdate& update, bool) const {
    apply(update.tables);
    remove_hidden(update.new_schemas);
  }

  void apply(RowsEnd& end, bool) const {
    std::erase_if(end.checksums, [&](const Checksum& checksum) {
      return !checksum.publications.empty() && !overlap(checksum.publications, audience_);
    });
    for (Checksum& checksum : end.checksums) narrow(checksum.publications);
  }

  void apply(SequencePositions& positions, bool) const {
    for (Sequence& sequence : positions.sequences) narrow(sequence.publications);
    std::erase_if(positions.sequences, [](const Sequence& sequence) { return sequence.publications.empty(); });
  }

  template <class OtherKind>
  void apply(OtherKind&, bool) const {}

  static std::string text_of(const std::vector<Command>& steps) {
    Strings statements;
    for (const Command& step : steps) statements.push_back(step.sql);
    return join(statements, "; ");
  }

  // Nothing of the statement as a whole is left: neither its text, nor the account of what it did.
  static void keep_only_parts(Event& event) {
    std::vector<Command> steps;
    for (const Part& part : event.context.parts)
      for (const Command& step : part.steps)
        if (std::ranges::count(steps, step.sql, &Command::sql) == 0) steps.push_back(step);
    auto* change = std::get_if<SchemaChange>(&event.context.body);
    if (change == nullptr || steps.empty()) return;
    event.ddl_text = text_of(steps);
    if (std::ranges::count(steps, Language::qualified, &Command::language) == std::ssize(steps))
      event.search_path.clear();
    change->steps.clear();
    change->needed_schemas.clear();
    change->outcome.reset();
  }

  // The text of a statement about a role has no password, while its steps may have.
  static void replace_steps(Event& event, const std::vector<Command>& steps) {
    if (auto* roles = std::get_if<RoleChange>(&event.context.body)) roles->steps = steps;
    auto* change = std::get_if<SchemaChange>(&event.context.body);
    if (change == nullptr) return;
    change->steps = steps;
    event.ddl_text = text_of(steps);
  }

  const PublicationNames& audience_;
  std::vector<Hidden> hidden_;  // of each publication; empty if one of them may see everything
};

}  // namespace

PublicationNames audience_of(const Event& event) {
  PublicationNames audience = event.context.publications;
  for (const Part& part : event.context.parts) add_all(audience, part.publications);
  if (event.context.translation) add_all(audience, event.context.translation->publications);
  return audience;
}

Event project(Event event, const PublicationNames& audience) {
  Projection(event, audience).apply(event);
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
