// Checks of whether two servers can replicate.
#pragma once

#include "cli/connection.hpp"
#include "cli/findings.hpp"

namespace ddlrepl::cli::check {

// Whether the server can take on one more subscriber.
void can_publish(Findings& findings, Connection& server);

// Whether the server can run one more subscription.
void can_subscribe(Findings& findings, Connection& server);

// Whether the server can take on, or run, so many more subscriptions at once.
void has_senders_for(Findings& findings, Connection& server, std::size_t subscriptions);
void has_workers_for(Findings& findings, Connection& server, std::size_t subscriptions);

// Whether the publications exist and carry DDL.
void publications_carry_ddl(Findings& findings, Connection& publisher, const Strings& publications);

void same_locale(Findings& findings, Connection& publisher, Connection& subscriber, bool database_exists = true);

// False also where this role may not read the setting.
bool preloads_ddlrepl(Connection& server);

}  // namespace ddlrepl::cli::check
