#include "cli/switchover/reverse_checks.hpp"

#include "cli/check/servers.hpp"
#include "cli/clone/subscription.hpp"
#include "cli/switchover/reverse.hpp"

namespace ddlrepl::cli::switchover {
namespace {

constexpr int kFirstToRequireGeneratedColumns = 18;

// The tables whose rows FOR ALL TABLES sends, and their columns.
const std::string kSentColumns = R"(
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
  WHERE c.oid >= 16384 AND relkind = 'r' AND relpersistence = 'p' AND nspname <> 'ddlrepl'
    AND NOT (nspname = 'sys' AND EXISTS (SELECT FROM pg_extension WHERE extname = 'babelfishpg_tsql')) )";

[[noreturn]] void refuse_own(const Strings& names) {
  fail({.text = "the old primary could not follow the new one, because it lacks " + some_of(names),
        .hint = "Drop that on the subscriber, or leave out --reverse."});
}

void check_reverse_subscription(Findings& findings, SwitchoverNodes& nodes, const SwitchoverLink& link,
                                const CommandOptions& options) {
  const std::string& name = link.subscription.name;
  findings.require(
      nodes.old_primary.holds(
          std::string("count(*) = 0 FROM pg_subscription WHERE subname = $1 AND ") + kOfThisDatabase, {name}),
      "subscription " + in_quotes(name) + " already exists on the publisher", "Drop or rename it.");
  const KeptOptions kept = options_for_way_back(nodes, name);
  findings.advise(
      kept.left_out.empty(),
      "the way back does without " + core::join(kept.left_out, ", ") + ", which the publisher's version lacks",
      "Set it again if you switch back and forth.");
  findings.require(kept.clause.find("two_phase") == std::string::npos ||
                       nodes.old_primary.holds("current_setting('max_prepared_transactions') <> '0'"),
                   "the subscription has two_phase, and max_prepared_transactions is 0 on the publisher",
                   "Raise it and restart the server, or leave out --reverse.");
  if (const auto refusal =
          clone::try_connection(nodes.old_primary, clone::subscription_connection(options, nodes.new_endpoint))) {
    findings.add(Severity::error,
                 {.text = "the publisher's server cannot connect to the subscriber, as --reverse needs",
                  .hint = "Give a connection string that works from there with --connection.",
                  .detail = *refusal});
  }
}

}  // namespace

// From 18 on, a published table rejects UPDATE and DELETE unless the generated columns of its replica identity are
// published. And an older subscriber stops at any generated column that it is sent.
void require_updatable(SwitchoverNodes& nodes, bool reverse) {
  if (nodes.new_primary.major() < kFirstToRequireGeneratedColumns ||
      nodes.old_primary.major() >= kFirstToRequireGeneratedColumns)
    return;
  const Strings tables = nodes.new_primary.column("SELECT DISTINCT c.oid::regclass::text" + kSentColumns + R"(
    AND attgenerated <> '' AND (relreplident = 'f' OR EXISTS (
      SELECT FROM pg_index WHERE indrelid = c.oid AND attnum = ANY (indkey[:indnkeyatts - 1])
        AND CASE relreplident WHEN 'i' THEN indisreplident WHEN 'd' THEN indisprimary END))
    AND ($1 OR EXISTS (SELECT FROM pg_publication p, pg_get_publication_tables(pubname::text) published
                       WHERE (pubupdate OR pubdelete) AND published.relid IN (SELECT c.oid UNION SELECT pg_partition_ancestors(c.oid))))
    ORDER BY 1)",
                                                  {reverse ? "true" : "false"});
  if (tables.empty()) return;
  const std::string option = reverse ? "--reverse" : "--carry-slots";
  fail({.text = "with " + option + ", the new primary would reject UPDATE and DELETE of " + some_of(tables),
        .hint = "On the publisher, give the table a key without generated columns, and REPLICA IDENTITY DEFAULT.  Or "
                "leave out " +
                option + '.',
        .detail = "Its replica identity has a generated column, which PostgreSQL 18 would have to send, and an older "
                  "one cannot take."});
}

void check_reverse(Findings& findings, SwitchoverNodes& nodes, const SwitchoverLink& link,
                   const CommandOptions& options) {
  if (!findings.require(is_babelfish(nodes.old_primary) == is_babelfish(nodes.new_primary),
                        "Babelfish cannot follow a subscriber in stock PostgreSQL", "Leave out --reverse."))
    return;
  check::can_publish(findings, nodes.new_primary);
  check::can_subscribe(findings, nodes.old_primary);
  findings.examine("reverse subscription", [&] { check_reverse_subscription(findings, nodes, link, options); });
  findings.examine("replica identities", [&] { require_updatable(nodes, true); });
  findings.examine("mappings", [&] { mappings_for_way_back(nodes); });
  const std::string encoding = nodes.old_primary.setting("server_encoding");
  findings.require(core::contains({"UTF8", "SQL_ASCII", nodes.new_primary.setting("server_encoding")}, encoding),
                   "the old primary could not follow the new one, because its encoding " + encoding +
                       " lacks characters that the new one takes",
                   "Leave out --reverse.");
  if (!missing_publications(nodes.new_primary, {link.publication}).empty()) return;
  findings.require(
      !complete_publications(nodes.new_primary, {link.publication}).empty(),
      "publication " + in_quotes(link.publication) + " on the subscriber does not carry all changes to all tables",
      "Drop or rename it.");
  check::publications_carry_ddl(findings, nodes.new_primary, {link.publication});
}

void require_way_back(Connection& new_primary, const std::vector<diff::Difference>& own_additions) {
  Strings names;
  for (const diff::Difference& own : own_additions) {
    if (own.kind == diff::Difference::Kind::extra && core::contains({"table", "column"}, own.key.type))
      names.push_back(own.key.identity);
  }
  if (names.empty()) return;
  const Strings sent = new_primary.column(
      "SELECT DISTINCT name FROM unnest($1::text[]) name, (SELECT nspname, relname, attname" + kSentColumns +
          ") sent WHERE parse_ident(name) IN (ARRAY[nspname, relname]::text[], ARRAY[nspname, relname, "
          "attname]::text[])",
      {array_of(names)});
  if (!sent.empty()) refuse_own(sent);
}

void require_way_back(SwitchoverNodes& nodes) {
  require_updatable(nodes, true);
  const std::string name = "concat_ws('.', nspname, relname, attname)";
  const std::string digest =
      "SELECT sum(('x' || left(md5(convert_to(" + name + ", 'UTF8')), 16))::bit(64)::bigint)" + kSentColumns;
  nodes.old_primary.send(digest);
  const std::vector<ResultRow> present = nodes.new_primary.query(digest);
  if (present == nodes.old_primary.receive()) return;
  const Strings own = nodes.new_primary.column("SELECT " + name + kSentColumns + "EXCEPT SELECT unnest($1::text[])",
                                               {array_of(nodes.old_primary.column("SELECT " + name + kSentColumns))});
  if (!own.empty()) refuse_own(own);
}

}  // namespace ddlrepl::cli::switchover
