#include "cli/follow/needed_objects.hpp"

#include "cli/follow/object_states.hpp"
#include "core/object_words.hpp"

namespace ddlrepl::cli::follow {
namespace {

// Who owns the object, and who may use it, is the subscriber's affair.
std::optional<std::vector<core::Properties>> read_definition(Session& session, core::ObjectOutcome wanted) {
  if (core::contains({"type", "composite type", "table", "view"}, wanted.type))
    for (const std::string& column : session.column(
             "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0", {wanted.identity}))
      wanted.columns[column];
  const std::map<std::string, PresentObject> present = read_present_objects(session, {.objects = {wanted}});
  if (present.empty()) return std::nullopt;
  const core::ObjectOutcome& object = present.begin()->second.state;
  std::vector<core::Properties> definition{object.state.kept};
  for (const auto& [name, column] : object.columns) definition.emplace_back(column.kept)["name"] = name;
  for (core::Properties& properties : definition)
    for (const char* name : {core::property::kOwner, core::property::kPrivileges, "comment"}) properties.erase(name);
  return definition;
}

}  // namespace

// The publisher's object is made in the place of the present one for a moment.
void provide_object(Session& session, const core::ObjectOutcome& wanted, const std::function<void()>& create) {
  const auto present = read_definition(session, wanted);
  if (!present && create) return create();
  if (!present)
    stop({.text = wanted.label() + " is entering the publication, and does not exist on this subscriber",
          .hint = "Create it as the publisher has it.  ddlrepl cannot write the definition of such an object."});
  if (!create || wanted.type == "schema" || wanted.type == "extension") return;
  session.queue("SAVEPOINT trial");
  session.queue("DROP " + core::keywords_for(wanted.type) + ' ' + wanted.identity + " CASCADE");
  create();
  const auto publishers = read_definition(session, wanted);
  session.direct().query("ROLLBACK TO trial; RELEASE trial");
  if (publishers != present)
    stop({.text = wanted.label() + " is entering the publication, and differs from the publisher's",
          .hint = "Drop it here, and it will be created.  To keep it as it is, skip the event."});
}

}  // namespace ddlrepl::cli::follow
