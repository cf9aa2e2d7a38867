// Finds what a statement with CASCADE drops here.
#pragma once

#include "cli/follow/session.hpp"
#include "core/event.hpp"

namespace ddlrepl::cli::follow {

// Afterwards the objects have no names any more, so all that the statement could take along is listed beforehand.
class DroppedObjects {
 public:
  DroppedObjects(Session& session, const core::Event& event);

  // The labels of those that are gone, but for those that would have gone with another even without CASCADE.
  Strings labels() const;

 private:
  Session& session_;
  std::vector<ResultRow> candidates_;
};

}  // namespace ddlrepl::cli::follow
