// Makes the tables that exist already fit a publication.
#pragma once

#include <string>

namespace ddlrepl::capture {

// Lists them in it, gives them a replica identity where they need one, and tells the subscribers.
void take_over_tables(const std::string& publication_name);

// For an update of the extension, whose objects can be used only once its script has ended.
void take_over_tables_at_commit();
void settle_taking_over();
void forget_taking_over();

}  // namespace ddlrepl::capture
