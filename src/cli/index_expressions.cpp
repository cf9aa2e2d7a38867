#include "cli/index_expressions.hpp"

namespace ddlrepl::cli {

void load_index_expressions(Connection& connection, const std::string& table) {
  const Strings path = connection.column(R"(
    SELECT concat_ws(', ', 'pg_catalog', (SELECT nullif(reset_val, '') FROM pg_settings WHERE name = 'search_path'),
                     string_agg(DISTINCT pronamespace::regnamespace::text, ', '),
                     (SELECT string_agg(extnamespace::regnamespace::text, ', ') FROM pg_extension))
    FROM pg_index JOIN pg_depend ON (classid, objid) = ('pg_class'::regclass, indexrelid)
    JOIN pg_proc p ON (p.tableoid, p.oid) = (refclassid, refobjid) JOIN pg_language l ON l.oid = prolang
    WHERE indrelid = to_regclass($1) AND lanname = 'sql' HAVING count(*) > 0)",
                                         {table});
  if (path.empty()) return;
  connection.query("SELECT set_config('search_path', " + connection.literal(path[0]) +
                   ", true); EXPLAIN SELECT FROM ONLY " + table + "; SET LOCAL search_path = pg_catalog, pg_temp");
}

}  // namespace ddlrepl::cli
