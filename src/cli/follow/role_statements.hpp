// Replays statements about roles, and about the owner of the database and the privileges on it.
#pragma once

#include "cli/follow/workplace.hpp"

namespace ddlrepl::cli::follow {

// `words` still have the publisher's names, and so has `author`.
void run_role_statement(Workplace& place, const core::RoleChange& change, const std::string& author,
                        const SqlWords& words);

// Whether the publisher is another database of this cluster, where the statement has had its effect.
bool comes_from_this_cluster(Workplace& place, const core::RoleChange& change);

// The event has this subscriber's names.
void change_database(Workplace& place, const core::Event& event);

}  // namespace ddlrepl::cli::follow
