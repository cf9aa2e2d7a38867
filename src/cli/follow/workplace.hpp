// All that the parts of a running follower share.
#pragma once

#include "cli/follow/authors.hpp"
#include "cli/follow/state.hpp"
#include "cli/diff/ignore.hpp"

namespace ddlrepl::cli::follow {

struct Workplace {
  Workplace(const Follower& chosen, Connection& source, Session& session)
      : follower(chosen),
        publisher(source),
        target(session),
        authors(session),
        ignored(chosen.ignored),
        names(read_names()) {}

  Renamer read_names() const {
    return read_renamer([&session = target]() -> Connection& { return session.direct(); });
  }

  // Whether --ignore has named one of the publisher's tables.
  bool ignores(const core::QualifiedName& table) const {
    return ignored.matches("table", table.text(), table.schema, "");
  }

  const Follower& follower;
  Connection& publisher;  // for queries, beside the stream
  Session& target;
  Authors authors;
  const diff::IgnorePatterns ignored;
  Renamer names;
};

}  // namespace ddlrepl::cli::follow
