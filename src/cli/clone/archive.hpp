// The publisher's schema in a temporary folder, written and read by PostgreSQL's own programs.
#pragma once

#include <filesystem>

#include "cli/clone/contents.hpp"
#include "cli/endpoint.hpp"

namespace ddlrepl::cli::clone {

// In `bindir` if that is given; else beside this program, or failing that on the PATH.
std::string find_program(const std::string& bindir, const std::string& name);

class SchemaArchive {
 public:
  explicit SchemaArchive(std::string bindir);
  SchemaArchive(const SchemaArchive&) = delete;
  SchemaArchive& operator=(const SchemaArchive&) = delete;
  ~SchemaArchive();

  ArchiveContents dump(const Endpoint& publisher, const std::string& snapshot, int lock_timeout,
                       const Strings& excluded_tables);

  // Some servers stamp each column with the option pg_attver. Their own pg_dump leaves it out, but that of another
  // version writes it down, and no server accepts it. `stamped_options` are the columns' lists of options that have it.
  void remove_version_stamps(const Strings& stamped_options);

  // The SQL of each entry, by its id.
  std::map<int, std::string> statements(const ArchiveContents& contents);

  // The SQL that restores these entries, or those of them that are in `section`.
  std::string script(const ArchiveContents& contents, const std::string& section = "");

  void restore(const Endpoint& subscriber, const ArchiveContents& contents, const Strings& arguments);

  // Restores a section without owners, privileges and tablespaces, and goes on after errors. Returns them by entry.
  std::map<int, std::string> try_to_restore(const Endpoint& subscriber, const ArchiveContents& contents,
                                            const std::string& section);

  // Babelfish's logical databases, users and logins are made of roles, which its pg_dumpall selects.
  void dump_babelfish_roles(const Endpoint& publisher);
  void restore_babelfish_roles(const Endpoint& subscriber);

 private:
  void run(const char* program, const Endpoint& endpoint, const Strings& arguments,
           std::map<std::string, std::string> environment = {});
  std::string print(const ArchiveContents& contents, const Strings& arguments);
  std::string path(const char* name) const { return folder_ / name; }
  std::string write(const char* name, const std::string& text) const;

  std::string bindir_;
  std::filesystem::path folder_;
};

}  // namespace ddlrepl::cli::clone
