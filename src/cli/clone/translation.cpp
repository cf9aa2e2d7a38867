#include "cli/clone/translation.hpp"

#include "cli/scope.hpp"

namespace ddlrepl::cli::clone {
namespace {

constexpr int kOldestMajor = 15;

// Each statement has a transaction of its own, since one could not hold the locks on thousands of tables.
void run_each(Connection& subscriber, const Strings& statements) {
  subscriber.query("SET client_min_messages = warning; SET synchronous_commit = off");
  for (const std::string& sql : statements) {
    try {
      subscriber.query(sql);
    } catch (const CommandFailure& failure) {
      fail({.text = failure.what(), .hint = failure.first().hint, .detail = "The statement was: " + sql});
    }
  }
}

}  // namespace

TranslatedSchema read_translated_schema(Connection& snapshot) {
  TranslatedSchema schema;
  for (const ResultRow& row : snapshot.query("SELECT statement, after_rows FROM ddlrepl.translated_schema()"))
    (row[1] == "t" ? schema.after_rows : schema.before_rows).push_back(row[0]);
  schema.untranslated = snapshot.query("SELECT kind, identity, reason, source FROM ddlrepl.untranslated");
  return schema;
}

void create_translated_tables(Connection& subscriber, const TranslatedSchema& schema) {
  run_each(subscriber, schema.before_rows);
}

void finish_translated_schema(Connection& subscriber, const TranslatedSchema& schema) {
  run_each(subscriber, schema.after_rows);
  subscriber.query("CREATE EXTENSION IF NOT EXISTS ddlrepl");
  for (const ResultRow& object : schema.untranslated)
    subscriber.query("INSERT INTO ddlrepl.untranslated VALUES ($1, $2, $3, $4)", object);
}

void check_translated_subscriber(Findings& findings, Connection& publisher, Connection& subscriber) {
  findings.require(!is_babelfish(subscriber), "the publication translates T-SQL, and the subscriber runs Babelfish",
                   "Use a publication without translate.");
  findings.require(subscriber.major() >= kOldestMajor,
                   "translated T-SQL needs PostgreSQL " + std::to_string(kOldestMajor) + " or later on the subscriber",
                   "Clone into a newer server.");
  findings.require(subscriber.holds("count(*) > 0 FROM pg_collation WHERE collprovider = 'i'") &&
                       subscriber.setting("server_encoding") == "UTF8",
                   "translated T-SQL needs ICU and the encoding UTF8 on the subscriber",
                   "Clone into a UTF8 database of a server that was built with ICU.");
  findings.require(publisher.setting("is_superuser") == "on",
                   "translating Babelfish's schema takes a superuser on the publisher", "Name one in --from.");
}

}  // namespace ddlrepl::cli::clone
