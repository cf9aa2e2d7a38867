// Under publish_via_partition_root the server does not tell subscribers that a partition has been truncated, so an
// event does. TRUNCATE fires no event trigger, and an apply worker runs it without any hook. Therefore, while there is
// such a publication, all partitions and partitioned tables have two internal triggers.
#pragma once

#include "pg/hooks.hpp"

namespace ddlrepl::capture {

// For the object access hook. It notes new partitions, and changes of publications.
void note_for_truncation(ObjectAccessType access, const ObjectAddress& object);

// Notes that any table may have to gain or lose the triggers.
void note_all_for_truncation();

// Notes the tables of a TRUNCATE that is about to run. After pg_upgrade, they have no triggers.
void note_for_truncation(const Node* tree);

// Gives the triggers to the noted tables that need them.
void settle_truncation_triggers();

// Forgets the statements that this subtransaction and later ones have left unfinished.
void forget_truncations(SubTransactionId since);

}  // namespace ddlrepl::capture
