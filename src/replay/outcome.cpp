#include "replay/outcome.hpp"

#include "pg/sql.hpp"
#include "statements/watch.hpp"
#include "subscription/following.hpp"

extern "C" {
#include "parser/parser.h"
}

namespace ddlrepl::replay {
namespace {

constexpr std::size_t kShownDifferences = 10;

class ThisSubscriber : public core::Subscriber {
 public:
  explicit ThisSubscriber(const Mappings& mappings) : mappings_(mappings) {}

  std::optional<core::ObjectOutcome> look_up(const core::ObjectOutcome& wanted) const override {
    return catalog::present_state(wanted);
  }

  // These are its constants, its operators, and the qualified names, which are those of users' objects.
  core::Strings essence_of(const std::string& expression) const override {
    const pg::Swap<bool> strings(standard_conforming_strings, true);
    const core::Tokens tokens = pg::scan(expression);
    core::Strings essence;
    for (std::size_t i = 0; i < tokens.size(); i++) {
      std::string text = expression.substr(tokens[i].span.begin, tokens[i].span.end - tokens[i].span.begin);
      const bool is_qualified = i > 0 && tokens[i - 1].word == ".";
      if (is_qualified)
        text = expression.substr(tokens[i - 2].span.begin, tokens[i].span.end - tokens[i - 2].span.begin);
      std::erase(text, '"');
      if (is_qualified ? !text.starts_with("pg_catalog.") : strchr("'0123456789+-*/<>=~!@#%^&|?", text[0]) != nullptr)
        essence.push_back(text);
    }
    return essence;
  }

  std::string role_for(const std::string& role) const override { return mappings_.role(role); }

 private:
  const Mappings& mappings_;
};

std::string shown(std::string value) {
  std::replace(value.begin(), value.end(), '\n', ',');
  return value.empty() ? "none" : pg::quoted(value);
}

std::string sentence_for(const core::Difference& difference) {
  using Kind = core::Difference::Kind;
  if (difference.kind == Kind::surplus)
    return "replay would create " + difference.object + ", which the publisher did not create";
  if (difference.kind == Kind::destroyed)
    return "replay would drop " + difference.object + ", which the publisher did not drop";
  return difference.object + " would differ in its " + difference.property + ": " + shown(difference.there) +
         " on the publisher, but " + shown(difference.here) + " here";
}

}  // namespace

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
  const std::vector<core::Difference> differences = core::compare(*change->outcome, here, ThisSubscriber(mappings));
  if (differences.empty()) return;

  core::Strings more;
  for (std::size_t i = 1; i < std::min(differences.size(), kShownDifferences); i++)
    more.push_back("Also, " + sentence_for(differences[i]) + '.');
  if (differences.size() > kShownDifferences)
    more.push_back("There are " + std::to_string(differences.size() - kShownDifferences) + " more differences.");
  const bool destroys = differences.front().kind == core::Difference::Kind::destroyed;
  pg::fail({.sqlstate = destroys ? ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST : ERRCODE_INVALID_OBJECT_DEFINITION,
            .text = sentence_for(differences.front()),
            .hint = std::string(destroys ? "Drop or change that object yourself"
                                         : "Make what the statement uses here like the publisher's") +
                    ", or accept the result with ddlrepl.approve(" + std::to_string(event.id) + ").",
            .detail = core::join(more, "\n")});
}

}  // namespace ddlrepl::replay
