// Cloning a part of a database: as a role that may read only that part, and into a database that has other things.
#pragma once

#include "cli/clone/contents.hpp"
#include "cli/clone/translation.hpp"
#include "cli/endpoint.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::clone {

// The tables that pg_dump could not lock, as its patterns for them.
Strings tables_closed_to_dump(Connection& publisher);

// False if the role may read only some columns of a table in scope. The publisher's ddlrepl then writes the schema.
bool can_be_dumped(Connection& publisher, const PublicationScope& scope);

// What the publisher's ddlrepl writes, without the objects that the subscriber has.
TranslatedSchema read_published_schema(Connection& snapshot, Connection& subscriber, const PublicationScope& scope);

// Takes the withheld constraints and indexes out of the contents. Returns the SQL that makes the tables' columns bare,
// which has to run before the rows are copied.
std::string withhold(Connection& snapshot, const PublicationScope& scope, ArchiveContents& contents);

void check_reading_of_part(Findings& findings, Connection& publisher, const PublicationScope& scope);

// The subscriber may have an object that the scope needs from outside itself, if it is the same.
void check_room_for_part(Findings& findings, Connection& publisher, Connection& subscriber,
                         const PublicationScope& scope);

// Whoever runs the subscriber can read the login that its subscription stores.
void check_stored_login(Findings& findings, const CommandOptions& options, const Endpoint& publisher);

}  // namespace ddlrepl::cli::clone
