// In a cascade, a publication of this node that covers only some of a replayed statement gets that part of it, as it
// would if the statement had been run here.
#pragma once

#include "replay/observer.hpp"
#include "statements/operations.hpp"

namespace ddlrepl::replay {

class OnwardParts : public Observer {
 public:
  // `outlets` are the publications that pass events on. Those FOR ALL TABLES need no parts.
  explicit OnwardParts(const std::vector<const catalog::Publication*>& outlets);

  bool wanted() const { return !scopes_.empty(); }

  // By the name of each publication that cannot take all that has run: what it takes instead, which may be nothing.
  std::map<std::string, std::vector<core::Command>> parts() const;

  bool has_named_object_of(const catalog::Publication& publication) const;

  void before_statement(Node* tree, const core::Command& command) override;
  void on_object(ObjectAccessType access, const ObjectAddress& object) override;
  void after_statement(Node* tree) override;

 private:
  struct Share {
    std::vector<core::Command> commands{};
    bool is_split = false;    // It has only part of some statement.
    bool lacks_some = false;  // It has nothing of some statement.
    bool has_named = false;   // Some statement names an object in its scope.
  };

  bool reaches(const catalog::Publication& publication, Node* tree) const;

  catalog::Publications scopes_;
  std::map<std::string, Share> shares_;
  int statements_ = 0;

  // These are about the statement that is running.
  core::Command command_{};
  statements::Subjects named_;
  std::optional<catalog::Effects> effects_;
};

}  // namespace ddlrepl::replay
