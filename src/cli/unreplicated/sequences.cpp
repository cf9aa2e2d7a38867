#include "cli/unreplicated/sequences.hpp"

#include "cli/findings.hpp"

namespace ddlrepl::cli {
namespace {

constexpr const char* kPositions = R"(
  SELECT quote_ident(nspname), quote_ident(relname), c.oid, last_value, is_called
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, ddlrepl.sequence_position(c.oid)
  WHERE relkind = 'S' AND relpersistence <> 't' AND nspname <> 'ddlrepl' AND last_value IS NOT NULL
    AND NOT (nspname = 'sys' AND EXISTS (SELECT FROM pg_extension WHERE extname = 'babelfishpg_tsql')))";

std::map<std::string, StoredSequence> receive_sequences(Connection& connection) {
  std::map<std::string, StoredSequence> sequences;
  for (const ResultRow& row : connection.receive()) sequences[row[0] + '.' + row[1]] = {row[0], row[2], row[3], row[4]};
  return sequences;
}

}  // namespace

std::map<std::string, StoredSequence> list_sequences(Connection& connection) {
  connection.send(kPositions);
  return receive_sequences(connection);
}

std::size_t copy_sequence_positions(Connection& source, Connection& target, const diff::IgnorePatterns& ignored,
                                    bool is_last_pass) {
  source.send(kPositions);
  const std::map<std::string, StoredSequence> present = list_sequences(target);
  const std::map<std::string, StoredSequence> wanted = receive_sequences(source);
  Strings missing;
  Strings oids;
  Strings values;
  Strings called;
  for (const auto& [name, sequence] : wanted) {
    const auto here = present.find(name);
    if (here == present.end()) {
      if (!ignored.matches("sequence", name, sequence.schema, "")) missing.push_back(name);
    } else if (here->second.last_value != sequence.last_value || here->second.is_called != sequence.is_called) {
      oids.push_back(here->second.oid);
      values.push_back(sequence.last_value);
      called.push_back(sequence.is_called);
    }
  }
  if (is_last_pass && !missing.empty())
    fail({.text = "the subscriber lacks sequence " + some_of(missing),
          .hint = "Create it there, or name it with --ignore."});
  try {
    target.query(
        "SELECT count(ddlrepl.set_sequence_position(oid, value, called)) FROM unnest($1::oid[], $2::bigint[], "
        "$3::boolean[]) s (oid, value, called)",
        {array_of(oids), array_of(values), array_of(called)});
  } catch (const CommandFailure& failure) {
    // The sequence has other bounds, or has been dropped.
    if (is_last_pass || !core::contains({"22003", "XX000"}, failure.first().sqlstate)) throw;
  }
  return wanted.size();
}

}  // namespace ddlrepl::cli
