// Tables whose rows no subscriber could store as the publisher does.
#pragma once

#include "catalog/subjects.hpp"

namespace ddlrepl::rows {

struct GeneratedColumn {
  Oid table;
  std::string name;
  Node* expression;
};

// The stored generated columns of logged tables that a statement has added, or has given another expression.
std::vector<GeneratedColumn> new_generated_columns(const catalog::Effects& effects);

void refuse_generated_oids(const catalog::Effects& effects);

// On 18, a subscriber rejects a published value for a column that is generated there too.
void refuse_published_generated_columns(const catalog::Effects& effects, const catalog::Publications& publications);

// An enum's hash is that of its OID, so the same row would belong in another partition on a subscriber.
void refuse_hashed_oids(Oid table);

// Reports the same two faults for the tables that a publication has already.
void warn_of_unfit_tables(const catalog::Publication& publication);
void warn_of_unfit_table(const catalog::Publication& publication, Oid table);

// A table that is made from a query may get a column of a temporary type, which is dropped when the session ends.
void refuse_temporary_types(Oid table);

}  // namespace ddlrepl::rows
