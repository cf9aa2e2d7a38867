#include "cli/clone/restore.hpp"

#include <algorithm>

#include "cli/interrupt.hpp"

namespace ddlrepl::cli::clone {
namespace {

// Moves the entries that match out of `contents`.
template <class Predicate>
ArchiveContents take(ArchiveContents& contents, Predicate matches) {
  const auto rest = std::stable_partition(contents.begin(), contents.end(), matches);
  ArchiveContents taken(contents.begin(), rest);
  contents.erase(contents.begin(), rest);
  return taken;
}

// pg_dump would install the default version, and a later ALTER EXTENSION would then start from another place.
void create_extensions(const CloneSource& source, Connection& subscriber) {
  for (const ArchiveEntry& entry : source.contents) {
    if (entry.object.first != kExtensionCatalog) continue;
    const ResultRow& extension = source.extensions.at(entry.object.second);
    const bool exact =
        source.same_major &&
        subscriber.holds("count(*) > 0 FROM pg_available_extension_versions WHERE name = $1 AND version = $2",
                         {extension[0], extension[2]});
    subscriber.query("CREATE EXTENSION IF NOT EXISTS " + subscriber.identifier(extension[0]) + " SCHEMA " +
                     extension[1] + (exact ? " VERSION " + subscriber.literal(extension[2]) : ""));
  }
}

void set_sequences(const CloneSource& source, Connection& subscriber) {
  Strings parameters;
  for (std::size_t field = 0; field < 3; field++) {
    Strings values;
    for (const ResultRow& sequence : source.sequences) values.push_back(sequence[field]);
    parameters.push_back(array_of(values));
  }
  subscriber.query(
      "SELECT count(setval(to_regclass(name), value, used)) FROM unnest($1::text[], $2::bigint[], $3::bool[]) "
      "s (name, value, used)",
      parameters);
}

bool has_partial_tables(const PublicationScope& scope) {
  return std::any_of(scope.tables.begin(), scope.tables.end(),
                     [](const PublishedTable& table) { return !table.filter.empty() || !table.left_out.empty(); });
}

}  // namespace

long long restore(CloneSource& source, const Endpoint& publisher, const Endpoint& subscriber, int jobs,
                  ProgressLine& progress) {
  progress.stage("creating the schema");
  Connection connection = subscriber.connect();
  ArchiveContents contents = source.contents;
  // Babelfish's settings open every run, and would not reach pg_restore's workers.
  const ArchiveContents opening = take(contents, [](const ArchiveEntry& entry) { return entry.is("BABELFISHGUCS"); });
  const auto run = [&](const ArchiveContents& part, const Strings& arguments) {
    ArchiveContents all = opening;
    all.insert(all.end(), part.begin(), part.end());
    source.archive.restore(subscriber, all, arguments);
  };
  const Strings post_data = {"--section=post-data", "--jobs=" + std::to_string(source.babelfish ? 1 : jobs)};

  if (source.babelfish) source.archive.restore_babelfish_roles(subscriber);
  if (source.scope.everything && !source.has_public) connection.query("DROP SCHEMA IF EXISTS public");
  run(take(contents, [](const ArchiveEntry& entry) { return entry.object.first == kSchemaCatalog; }), {});
  create_extensions(source, connection);
  // The archive's only data is Babelfish's catalogs.
  run(contents, {"--section=pre-data", "--section=data"});
  if (has_partial_tables(source.scope)) {
    // Replication does not check foreign keys, and filtered rows need not satisfy them. On empty tables they hold.
    run(take(contents,
             [](const ArchiveEntry& entry) { return entry.object.first == kConstraintCatalog || entry.is("INDEX"); }),
        post_data);
  }

  for (const ResultRow& grants : source.row_type_grants) {
    if (connection.holds("to_regtype($1) IS NOT NULL", {grants[0]})) connection.query(grants[1]);
  }

  long long rows = 0;
  try {
    rows = source.readers.value().copy_to(subscriber, progress);
  } catch (const CommandFailure&) {
    const CleaningUp cleaning_up;
    require_same_types(publisher, source);  // A changed type explains the failure better than the failed COPY does.
    throw;
  }
  require_same_types(publisher, source);

  progress.stage("creating indexes, constraints and triggers");
  run(contents, post_data);
  set_sequences(source, connection);
  return rows;
}

// The archive lists the views in the order of their dependencies. The functions that they call may rely on the usual
// search path.
void refresh_views(const CloneSource& source, Connection& subscriber) {
  for (const ArchiveEntry& entry : source.contents) {
    const auto view = source.filled_views.find(entry.object.second);
    if (entry.object.first != kRelationCatalog || view == source.filled_views.end()) continue;
    subscriber.query("RESET search_path; RESET row_security; RESET TimeZone; REFRESH MATERIALIZED VIEW " +
                     view->second + "; SET search_path = pg_catalog, pg_temp");
  }
}

}  // namespace ddlrepl::cli::clone
