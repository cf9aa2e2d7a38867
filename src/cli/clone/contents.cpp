#include "cli/clone/contents.hpp"

#include <algorithm>
#include <sstream>
#include <utility>

#include "cli/failure.hpp"

namespace ddlrepl::cli::clone {

ArchiveContents parse_contents(const std::string& listing) {
  const std::string depends = ";\tdepends on:";
  ArchiveContents contents;
  std::istringstream lines(listing);
  for (std::string line; std::getline(lines, line);) {
    if (line.rfind(depends, 0) == 0 && !contents.empty()) {
      std::istringstream ids(line.substr(depends.size()));
      for (int id = 0; ids >> id;) contents.back().dependencies.push_back(id);
    } else if (!line.empty() && line[0] != ';') {
      ArchiveEntry& entry = contents.emplace_back();
      std::istringstream fields(line);
      char semicolon = 0;
      fields >> entry.id >> semicolon >> entry.object.first >> entry.object.second >> std::ws;
      if (!std::getline(fields, entry.label) || semicolon != ';') {
        fail({.text = "could not read this line of pg_restore's list: " + line,
              .hint = "Name other programs with --bindir."});
      }
    }
  }
  return contents;
}

std::map<int, std::string> parse_failures(const std::string& output) {
  const std::string entry = "pg_restore: from TOC entry ";
  const std::string error = "pg_restore: error: could not execute query: ";
  std::map<int, std::string> failures;
  int id = 0;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(entry)) std::istringstream(line.substr(entry.size())) >> id;
    if (line.starts_with(error)) failures.emplace(id, line.substr(error.size()));
  }
  return failures;
}

void add_dependents(const ArchiveContents& contents, std::set<int>& ids) {
  for (std::size_t before = 0; std::exchange(before, ids.size()) != ids.size();) {
    for (const ArchiveEntry& entry : contents)
      if (std::ranges::any_of(entry.dependencies, [&](int id) { return ids.contains(id); })) ids.insert(entry.id);
  }
}

std::string without_version_stamps(std::string archive, const std::set<std::string>& stamped_options) {
  const std::string opening = " SET (";
  for (std::size_t at = 0; (at = archive.find(opening, at)) != std::string::npos; at++) {
    const std::size_t end = archive.find(')', at);
    if (end == std::string::npos) break;
    const std::string options = archive.substr(at + opening.size(), end - at - opening.size());
    if (!stamped_options.contains(options)) continue;
    std::string kept;
    std::istringstream items(options);
    for (std::string item; std::getline(items >> std::ws, item, ',');) {
      if (!item.starts_with("pg_attver=")) kept += (kept.empty() ? "" : ", ") + item;
    }
    // An empty list is a syntax error, but any server can reset an option that is not set.
    std::string clause = kept.empty() ? " RESET (pg_attver" : opening + kept;
    clause.resize(end - at, ' ');
    archive.replace(at, clause.size(), clause);
  }
  return archive;
}

// An entry's heading names its tablespace. A table's access method is set before the heading, if it is another than the
// last one's.
std::map<int, std::string> split_script(const std::string& script) {
  const std::string heading = "-- TOC entry ";
  std::map<int, std::string> statements;
  int id = 0;
  std::string access_method;
  std::string between;  // lines that belong to the entry only if more of it follows
  std::istringstream lines(script.substr(0, script.rfind("\n-- Completed on ")));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(heading)) {
      std::istringstream(line.substr(heading.size())) >> id;
      between.clear();
    } else if (line.starts_with("SET default_table_access_method = ")) {
      between += (access_method = line + '\n');
    } else if (line.empty() || line == "--" || line.starts_with("SET default_tablespace = ")) {
      between += line + '\n';
    } else if (id != 0 && !line.starts_with("-- Dependencies: ")) {
      statements[id] += std::exchange(between, "") + line + '\n';
      if (line.starts_with("-- Name: ") && line.find("; Type: TABLE; ") != std::string::npos)
        statements[id] += access_method;
    }
  }
  return statements;
}

std::string as_list(const ArchiveContents& contents) {
  std::string list;
  for (const ArchiveEntry& entry : contents) list += std::to_string(entry.id) + ";\n";
  return list;
}

ArchiveContents without_local(const ArchiveContents& contents, const std::set<ObjectId>& unwanted) {
  std::set<int> left_out;
  ArchiveContents kept;
  for (const ArchiveEntry& entry : contents) {
    const bool orphan = entry.object.first == 0 && std::any_of(entry.dependencies.begin(), entry.dependencies.end(),
                                                               [&](int id) { return left_out.count(id) != 0; });
    if (orphan || unwanted.count(entry.object) != 0 || entry.is("USER MAPPING") || entry.is("ACL ddlrepl") ||
        entry.is("ACL - SCHEMA ddlrepl")) {
      left_out.insert(entry.id);
    } else {
      kept.push_back(entry);
    }
  }
  return kept;
}

ArchiveContents narrow(const ArchiveContents& contents, const std::set<ObjectId>& wanted) {
  std::map<int, const ArchiveEntry*> by_id;
  std::vector<int> pending;
  for (const ArchiveEntry& entry : contents) {
    by_id[entry.id] = &entry;
    if (wanted.count(entry.object) != 0) pending.push_back(entry.id);
  }
  std::set<int> chosen;
  while (!pending.empty()) {
    const auto found = by_id.find(pending.back());
    pending.pop_back();
    if (found == by_id.end() || !chosen.insert(found->first).second) continue;
    pending.insert(pending.end(), found->second->dependencies.begin(), found->second->dependencies.end());
  }

  ArchiveContents kept;
  for (const ArchiveEntry& entry : contents) {
    const auto among = [&](const auto& ids) {
      return std::count_if(entry.dependencies.begin(), entry.dependencies.end(), [&](int id) { return ids.count(id); });
    };
    if (entry.object.first == 0 && among(chosen) > 0 && among(chosen) == among(by_id)) chosen.insert(entry.id);
    if (chosen.count(entry.id) != 0) kept.push_back(entry);
  }
  return kept;
}

}  // namespace ddlrepl::cli::clone
