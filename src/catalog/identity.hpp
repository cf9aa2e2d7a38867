// The replica identity of tables without a primary key, and of partitions whose key lacks the partition key.
#pragma once

#include "catalog/publications.hpp"

namespace ddlrepl::catalog {

// Gives a published table without a key REPLICA IDENTITY FULL or else a unique index, or takes that back, or warns why
// neither helps. It notes any change in the table's entry. `was_published` says that no open transaction can have
// updated the table while it lacked an identity, so that its writers need not be waited for.
void reconcile_identity(Oid table, const Publications& publications, bool was_published, core::TableChange& entry);

// Whether subscribers would look for its changed rows in the wrong partition. reconcile_identity mends or refuses that.
bool sends_key_without_partition_key(Oid table, const Publications& publications);

// Refuses a publication of somebody else's that would make a partition reject updates, only because it has been given
// FULL in place of its key.
void refuse_to_block_updates(const std::string& publication_name);

// Does to a table what reconcile_identity did on the publisher, or notes that the user has chosen.
void apply_identity(Oid table, core::Identity identity, const std::string& index_name = "");

// Gives up the index that is the table's identity, if there is one.
void release_identity_index(Oid table);

// Gives up the indexes that ddlrepl has chosen and that would make the statement fail. Reconcile the tables afterwards.
void release_identities_for(AlterTableStmt* statement);

bool has_managed_identity(Oid table);  // FULL, and set by ddlrepl
bool has_default_identity(Oid table);
bool lacks_identity(Oid table);
bool may_be_marked(Oid table);            // cheap, for a table that is being dropped
void assume_identity_managed(Oid table);  // for a copy of a published table
void forget_identity(Oid table);

}  // namespace ddlrepl::catalog
