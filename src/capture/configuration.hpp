// Keeps what ddlrepl.publish has stored true as publications and schemas change.
#pragma once

#include "catalog/subjects.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::capture {

// Runs a statement on ddlrepl's tables, and tells every session.
void change_configuration(const std::string& sql, const std::vector<pg::Value>& parameters);

void forget_publication(const std::string& name);

std::optional<catalog::Publication> find_publication(const std::string& name);

// Fails unless ddlrepl.publish has been called for it.
catalog::Publication capturing_publication(const std::string& name);

// After ALTER or DROP PUBLICATION.
void follow_publication_change(Node* tree);

// After ALTER SCHEMA ... RENAME. Returns the publications that must hear of it.
core::Strings follow_schema_rename(const catalog::Subject& schema, const RenameStmt* rename,
                                   const catalog::Publications& publications);

// After a statement that has made the extension unusable: fails, unless the extension has been dropped.
void refuse_hidden_extension();

}  // namespace ddlrepl::capture
