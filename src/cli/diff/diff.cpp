#include "cli/diff/diff.hpp"

#include <algorithm>
#include <cstdio>

#include "cli/catch_up.hpp"
#include "cli/diff/compare.hpp"
#include "cli/diff/kinds.hpp"
#include "cli/endpoint.hpp"
#include "cli/interrupt.hpp"
#include "cli/locale.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::diff {
namespace {

bool begins_with(const std::string& text, const char* prefix) { return text.rfind(prefix, 0) == 0; }

bool covers(const PublicationScope& scope, const std::string& schema, const std::string& relation) {
  if (schema == "ddlrepl" || begins_with(schema, "pg_temp") || begins_with(schema, "pg_toast")) return false;
  return scope.everything || scope.schemas.count(schema) != 0 || scope.relations.count(relation) != 0;
}

// A name such as json is printed in quotes, and the type of that name without its schema, only by the versions in which
// it is a keyword.
Strings unshared_keywords(Connection& publisher, Connection& subscriber) {
  const std::string keywords = "SELECT word FROM pg_get_keywords() WHERE catcode <> 'U'";
  return subscriber.column(
      "SELECT word FROM (" + keywords + " UNION ALL SELECT unnest($1::text[])) words GROUP BY 1 HAVING count(*) = 1",
      {array_of(publisher.column(keywords))});
}

std::string unquoted(std::string text, const Strings& words) {
  for (const std::string& word : words) {
    for (std::size_t at = 0; (at = text.find(in_quotes(word), at)) != std::string::npos;) {
      text.replace(at, word.size() + 2, word);
    }
    const std::string schema = "pg_catalog.";
    for (std::size_t at = 0; (at = text.find(schema + word, at)) != std::string::npos;) text.erase(at, schema.size());
  }
  return text;
}

void add_objects(Connection& connection, const PublicationScope& scope, const Strings& keywords,
                 DatabaseObjects& catalog) {
  Strings headings;
  for (ResultRow& row : connection.receive(&headings)) {
    for (std::string& field : row) {
      if (field.find('"') != std::string::npos || field.find("pg_catalog.") != std::string::npos)
        field = unquoted(field, keywords);
    }
    const std::string& needed = row[4];
    if (!covers(scope, row[2], row[3]) || !(needed.empty() || covers(scope, "", needed))) continue;
    ComparedObject& object = catalog.objects[{row[1], row[0]}];
    object.relation = row[3];
    for (std::size_t i = kFixedColumns; i < row.size(); i++) {
      if (!row[i].empty()) object.properties.emplace(headings[i], row[i]);
    }
  }
}

std::vector<Difference> compare_schemas(Connection& publisher, Connection& subscriber,
                                        const PublicationScope& published_scope) {
  const Strings keywords = unshared_keywords(publisher, subscriber);
  PublicationScope scope;
  scope.everything = published_scope.everything;
  for (const std::string& name : published_scope.schemas) scope.schemas.insert(unquoted(name, keywords));
  for (const auto& [name, oid] : published_scope.relations) scope.relations.emplace(unquoted(name, keywords), oid);

  const ServerVersions versions{.oldest = std::min(publisher.major(), subscriber.major()),
                                .same = publisher.major() == subscriber.major(),
                                .babelfish = is_babelfish(publisher) && is_babelfish(subscriber)};
  DatabaseObjects published{.major = publisher.major()};
  DatabaseObjects subscribed{.major = subscriber.major()};
  for (const std::string& query : object_queries(versions)) {
    publisher.send(query);
    subscriber.send(query);
    add_objects(publisher, scope, keywords, published);
    add_objects(subscriber, scope, keywords, subscribed);
  }
  return compare(published, subscribed);
}

// A sum, so that the order of the rows does not matter and memory stays flat.
std::string checksum_query(const Connection& connection, const std::string& table, const Strings& columns) {
  std::string row = "ROW(" + connection.identifiers(columns) + ")::text";
  const std::string encoding = connection.setting("server_encoding");
  if (encoding != "UTF8" && encoding != "SQL_ASCII") row = "convert_to(" + row + ", 'UTF8')";
  return "SELECT count(*), sum(('x' || left(md5(" + row + "), 16))::bit(64)::bigint) FROM ONLY " + table;
}

// A missing table or column is a difference of the schema; the rest is still compared.
void compare_rows(Connection& publisher, Connection& subscriber, const PublishedTable& table,
                  std::vector<Difference>& differences) {
  const Strings present = subscriber.column(
      "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass($1) AND NOT attisdropped", {table.name});
  if (present.empty()) return;
  Strings columns;
  for (const Strings* names : {&table.columns, &table.generated}) {
    std::copy_if(names->begin(), names->end(), std::back_inserter(columns),
                 [&](const std::string& name) { return core::contains(present, name); });
  }
  publisher.send(checksum_query(publisher, table.name, columns) + table.where());
  subscriber.send(checksum_query(subscriber, table.name, columns));
  const ResultRow a = publisher.receive().at(0);
  const ResultRow b = subscriber.receive().at(0);
  if (a != b)
    differences.push_back(
        {.kind = Difference::Kind::rows, .key = {table.name, "table"}, .changes = {{"row count", a[0], b[0]}}});
}

}  // namespace

bool run(const CommandOptions& options) {
  Connection publisher = Endpoint("publisher", options.from, !options.no_password).connect();
  Connection subscriber = Endpoint("subscriber", options.to, !options.no_password).connect();
  catch_signals();
  for (const std::string& name : missing_publications(publisher, options.publications)) {
    fail({.text = "publication " + in_quotes(name) + " does not exist on the publisher",
          .hint = "Check --from and --publication."});
  }

  for (const Problem& warning : locale_differences(publisher, subscriber)) print_message("warning", warning);

  const std::vector<SubscriptionLink> subscriptions = find_subscriptions(publisher, subscriber, options.publications);
  if (!options.no_wait && subscriptions.empty()) {
    print_message("warning", "no subscription connects these databases, so there is nothing to wait for");
  } else if (!options.no_wait) {
    catch_up(publisher, subscriber, subscriptions, options.timeout);
  }

  const auto on_both = [&](const char* sql) {
    publisher.send(sql);
    subscriber.send(sql);
    publisher.receive();
    subscriber.receive();
  };
  on_both("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT; SAVEPOINT unlocked");
  const Strings publications = options.publications.empty() ? publications_of(subscriptions) : options.publications;
  const PublicationScope scope =
      publications.empty() ? read_whole_database(publisher) : read_scope(publisher, publications);
  std::vector<Difference> differences = compare_schemas(publisher, subscriber, scope);
  for (const PublishedTable& table : scope.tables) {
    if (!options.data) break;
    on_both("ROLLBACK TO unlocked");
    compare_rows(publisher, subscriber, table, differences);
  }

  const std::string report = options.json ? as_json(differences) : as_text(differences);
  std::fwrite(report.data(), 1, report.size(), stdout);
  return differences.empty();
}

}  // namespace ddlrepl::cli::diff
