// The table of contents of a pg_dump archive, and the part of it to restore.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace ddlrepl::cli::clone {

// The OIDs of catalogs, which are the same in every version.
constexpr std::uint32_t kRelationCatalog = 1259;
constexpr std::uint32_t kConstraintCatalog = 2606;
constexpr std::uint32_t kSchemaCatalog = 2615;
constexpr std::uint32_t kExtensionCatalog = 3079;

using ObjectId = std::pair<std::uint32_t, std::uint32_t>;  // catalog, OID

struct ArchiveEntry {
  int id = 0;
  ObjectId object;    // no catalog: a comment, a grant or the like, which belongs to its dependencies
  std::string label;  // begins with the kind: "FK CONSTRAINT public orders ..."
  std::vector<int> dependencies{};

  bool is(const std::string& kind) const { return label.rfind(kind + ' ', 0) == 0; }
};

using ArchiveContents = std::vector<ArchiveEntry>;

// From the output of pg_restore --list --verbose.
ArchiveContents parse_contents(const std::string& listing);

// The entries that failed, with their errors, from what pg_restore --verbose has printed in English.
std::map<int, std::string> parse_failures(const std::string& output);

// Adds to `ids` the entries that depend on them, directly or not.
void add_dependents(const ArchiveContents& contents, std::set<int>& ids);

// An archive in pg_dump's custom format, without pg_attver in the clauses SET (OPTIONS) that have one of these lists.
// The archive holds each statement as plain text after its length, so every clause keeps its length.
std::string without_version_stamps(std::string archive, const std::set<std::string>& stamped_options);

// The SQL of each entry, by its id, from the script that pg_restore --verbose writes.
std::map<int, std::string> split_script(const std::string& script);

// For pg_restore --use-list.
std::string as_list(const ArchiveContents& contents);

// Leaves out user mappings, privileges on ddlrepl's own objects, and `unwanted` with what belongs to it.
ArchiveContents without_local(const ArchiveContents& contents, const std::set<ObjectId>& unwanted);

// Keeps `wanted`, all that it needs, and what belongs to those.
ArchiveContents narrow(const ArchiveContents& contents, const std::set<ObjectId>& wanted);

}  // namespace ddlrepl::cli::clone
