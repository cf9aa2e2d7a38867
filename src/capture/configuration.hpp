// ddlrepl.publish and unpublish, and keeping what they stored true as publications and schemas change.
#pragma once

#include "capture/subjects.hpp"

namespace ddlrepl::capture {

// After ALTER or DROP PUBLICATION.
void follow_publication_change(Node* tree);

// After ALTER SCHEMA ... RENAME. Returns the publications that must hear of it.
core::Strings follow_schema_rename(const Subject& schema, const RenameStmt* rename,
                                   const pg::Publications& publications);

// Capture and replay find ddlrepl's tables by name and their columns by position.
void refuse_own_change(Node* tree, const Subject& subject);
void refuse_hidden_extension();

}  // namespace ddlrepl::capture
