// Makes a statement's names stand for what they stood for on the publisher.
#pragma once

#include "cli/follow/objects.hpp"

namespace ddlrepl::cli::follow {

// An object that the publisher did not have, and that a name would find first, has another name while the statement
// runs.
class HiddenObjects {
 public:
  HiddenObjects(Session& session, const core::Event& event, const std::vector<core::FoundName>& names);

  void restore();

 private:
  void rename(const Address& address, const std::string& name);

  Session& session_;
  std::vector<std::pair<Address, std::string>> hidden_;  // with their true names
};

}  // namespace ddlrepl::cli::follow
