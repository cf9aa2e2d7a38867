// ddlrepl.publish and unpublish, and keeping what they stored true as publications and schemas change.
#pragma once

#include "catalog/subjects.hpp"

namespace ddlrepl::capture {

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
