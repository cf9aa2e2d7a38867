#include "cli/clone/not_null_names.hpp"

namespace ddlrepl::cli::clone {

// No statement renames a constraint that is inherited, or whose children have other names.
std::string script_for_not_null_names(Connection& publisher) {
  return publisher.value(R"sql(
    SELECT 'UPDATE pg_catalog.pg_constraint SET conname = name::name FROM pg_catalog.pg_attribute, (VALUES '
           || string_agg(format('(%L, %L, %L)', conrelid::regclass, attname, conname), ', ')
           || $$) wanted (relation, field, name) WHERE attrelid = pg_catalog.to_regclass(relation) AND attname = field
              AND (conrelid, conkey[1], contype) = (attrelid, attnum, 'n') AND conname <> name;$$
    FROM pg_constraint JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1])
    WHERE contype = 'n' AND conname IN (
      SELECT conname FROM pg_constraint GROUP BY connamespace, conname HAVING count(*) > 1))sql");
}

}  // namespace ddlrepl::cli::clone
