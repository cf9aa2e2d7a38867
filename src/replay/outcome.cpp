#include "replay/outcome.hpp"

#include "pg/compat.hpp"
#include "pg/relations.hpp"
#include "statements/watch.hpp"
#include "subscription/following.hpp"

namespace ddlrepl::replay {
namespace {

constexpr std::size_t kShownDifferences = 10;

class ThisSubscriber : public core::Subscriber {
 public:
  explicit ThisSubscriber(const Mappings& mappings) : mappings_(mappings) {}

  std::optional<core::ObjectOutcome> look_up(const core::ObjectOutcome& wanted) const override {
    return catalog::present_state(wanted);
  }

  std::string role_for(const std::string& role) const override { return mappings_.role(role); }

 private:
  const Mappings& mappings_;
};

std::string shown(const std::string& property, std::string value) {
  std::ranges::replace(value, '\n', property == core::property::kLabels ? ',' : ' ');
  return value.empty() ? "none" : pg::quoted(value);
}

std::string sentence_for(const core::OutcomeDifference& difference) {
  using Kind = core::OutcomeDifference::Kind;
  if (difference.kind == Kind::surplus)
    return "replay would create " + difference.object + ", which the publisher did not create";
  if (difference.kind == Kind::destroyed)
    return "replay would drop " + difference.object + ", which the publisher did not drop";
  return difference.object + " would differ in its " + difference.property + ": " +
         shown(difference.property, difference.there) + " on the publisher, but " +
         shown(difference.property, difference.here) + " here";
}

}  // namespace

bool is_like_new_relation(Oid model, const core::Event& event, const Mappings& mappings) {
  core::Outcome expected = event.context.as<core::SchemaChange>()->outcome.value_or(core::Outcome());
  const core::QualifiedName name = pg::name_of(model);
  for (core::ObjectOutcome& object : expected.objects)
    if (object.created) object.names = {name.schema, name.name};
  return core::compare(expected, {.server_major = pg::compat::kMajor}, ThisSubscriber(mappings)).empty();
}

void OutcomeCheck::before_command(Node* tree) { statements::watch_changes(tree, changes_); }

void OutcomeCheck::note(ObjectAccessType access, const ObjectAddress& object) {
  if (access == OAT_POST_CREATE) catalog::add_created(created_, object);
  changes_.note(access, object);
}

void OutcomeCheck::check(const core::Event& event, const Mappings& mappings) const {
  const auto* change = event.context.as<core::SchemaChange>();
  if (change == nullptr || !change->outcome) return;
  const core::Outcome here = changes_.to_compare(
      catalog::subjects_for(created_, core::Action::created, {}),
      [](Oid table) { return subscription::following(subscription::my_subscription().oid, table).active(); });
  const std::vector<core::OutcomeDifference> differences =
      core::compare(*change->outcome, here, ThisSubscriber(mappings));
  if (differences.empty()) return;

  core::Strings more;
  for (std::size_t i = 1; i < std::min(differences.size(), kShownDifferences); i++)
    more.push_back("Also, " + sentence_for(differences[i]) + '.');
  if (differences.size() > kShownDifferences)
    more.push_back("There are " + std::to_string(differences.size() - kShownDifferences) + " more differences.");
  const bool destroys = differences.front().kind == core::OutcomeDifference::Kind::destroyed;
  pg::fail({.sqlstate = destroys ? ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST : ERRCODE_INVALID_OBJECT_DEFINITION,
            .text = sentence_for(differences.front()),
            .hint = std::string(destroys ? "Drop or change that object yourself"
                                         : "Make what the statement uses here like the publisher's") +
                    ", or accept the result with ddlrepl.approve(" + std::to_string(event.id) + ").",
            .detail = core::join(more, "\n")});
}

}  // namespace ddlrepl::replay
