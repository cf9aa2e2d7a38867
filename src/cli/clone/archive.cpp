#include "cli/clone/archive.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "cli/clone/process.hpp"

namespace ddlrepl::cli::clone {

std::string find_program(const std::string& bindir, const std::string& name) {
  if (!bindir.empty()) return bindir + '/' + name;
  std::error_code error;
  const std::string beside = std::filesystem::read_symlink("/proc/self/exe", error).replace_filename(name);
  return !error && access(beside.c_str(), X_OK) == 0 ? beside : name;
}

SchemaArchive::SchemaArchive(std::string bindir) : bindir_(std::move(bindir)) {
  const char* parent = std::getenv("TMPDIR");
  std::string name = std::string(parent == nullptr || *parent == '\0' ? "/tmp" : parent) + "/ddlrepl-clone-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    fail({.text = "could not create " + name + ": " + std::strerror(errno),
          .hint = "Set TMPDIR to a folder that you can write to."});
  }
  folder_ = name;
}

SchemaArchive::~SchemaArchive() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string SchemaArchive::write(const char* name, const std::string& text) const {
  std::ofstream file(path(name));
  if (!(file << text << std::flush)) fail({.text = "could not write " + path(name) + ": " + std::strerror(errno)});
  return path(name);
}

// Anyone can read a program's arguments. Secrets that have no environment variable go in a service file.
void SchemaArchive::run(const char* program, const Endpoint& endpoint, const Strings& arguments,
                        std::map<std::string, std::string> environment) {
  ConnectionKeywords visible;
  std::string secrets;
  for (const auto& [name, value] : endpoint.keywords()) {
    if (name == "password") {
      environment["PGPASSWORD"] = value;
    } else if (is_secret(name)) {
      secrets += name + '=' + value + '\n';
    } else {
      visible[name] = value;
    }
  }
  if (!secrets.empty()) {
    environment["PGSERVICEFILE"] = write("service", "[ddlrepl]\n" + secrets);
    visible["service"] = "ddlrepl";
  }
  Strings command = {find_program(bindir_, program), "--no-password", "--dbname=" + connection_string(visible)};
  command.insert(command.end(), arguments.begin(), arguments.end());
  run_program(command, environment);
}

ArchiveContents SchemaArchive::dump(const Endpoint& publisher, const std::string& snapshot, int lock_timeout,
                                    const Strings& excluded_tables) {
  Strings arguments = {"--snapshot=" + snapshot, "--lock-wait-timeout=" + std::to_string(lock_timeout * 1000),
                       "--file=" + path("schema")};
  core::add_all(arguments, {"--schema-only", "--no-publications", "--no-subscriptions", "--exclude-schema=ddlrepl",
                            "--format=custom", "--no-sync"});
  for (const std::string& table : excluded_tables) arguments.push_back("--exclude-table=" + table);
  run("pg_dump", publisher, arguments);
  run_program({find_program(bindir_, "pg_restore"), "--list", "--verbose", "--file=" + path("list"), path("schema")});
  std::ostringstream listing;
  listing << std::ifstream(path("list")).rdbuf();
  ArchiveContents contents = parse_contents(listing.str());
  if (contents.empty()) fail({.text = "could not read " + path("list")});
  return contents;
}

void SchemaArchive::remove_version_stamps(const Strings& stamped_options) {
  if (stamped_options.empty()) return;
  std::ostringstream archive;
  archive << std::ifstream(path("schema"), std::ios::binary).rdbuf();
  write("schema", without_version_stamps(archive.str(), {stamped_options.begin(), stamped_options.end()}));
}

std::string SchemaArchive::print(const ArchiveContents& contents, const Strings& arguments) {
  Strings command = {find_program(bindir_, "pg_restore"), "--use-list=" + write("list", as_list(contents)),
                     "--file=" + path("script")};
  core::add_all(command, arguments);
  command.push_back(path("schema"));
  run_program(command);
  std::ostringstream script;
  script << std::ifstream(path("script")).rdbuf();
  return script.str();
}

std::map<int, std::string> SchemaArchive::statements(const ArchiveContents& contents) {
  if (contents.empty()) return {};
  return split_script(print(contents, {"--verbose"}));
}

std::string SchemaArchive::script(const ArchiveContents& contents, const std::string& section) {
  return contents.empty() ? "" : print(contents, section.empty() ? Strings() : Strings{"--section=" + section});
}

void SchemaArchive::restore(const Endpoint& subscriber, const ArchiveContents& contents, const Strings& arguments) {
  if (contents.empty()) return;
  Strings all = arguments;
  all.insert(all.end(), {"--exit-on-error", "--use-list=" + write("list", as_list(contents)), path("schema")});
  run("pg_restore", subscriber, all);
}

std::map<int, std::string> SchemaArchive::try_to_restore(const Endpoint& subscriber, const ArchiveContents& contents,
                                                         const std::string& section) {
  if (contents.empty()) return {};
  try {
    run("pg_restore", subscriber,
        {"--verbose", "--no-owner", "--no-privileges", "--no-tablespaces", "--no-security-labels",
         "--section=" + section, "--use-list=" + write("list", as_list(contents)), path("schema")},
        {{"LC_ALL", "C"}});
  } catch (const CommandFailure& failure) {
    std::map<int, std::string> failures = parse_failures(failure.first().detail);
    if (failures.empty()) throw;
    return failures;
  }
  return {};
}

void SchemaArchive::dump_babelfish_roles(const Endpoint& publisher) {
  run("pg_dumpall", publisher,
      {"--database=" + publisher.keywords().at("dbname"), "--roles-only", "--no-sync", "--file=" + path("roles")});
}

// VERBOSITY is terse, because psql would otherwise quote a failed statement, with its password verifier.
void SchemaArchive::restore_babelfish_roles(const Endpoint& subscriber) {
  run("psql", subscriber,
      {"--no-psqlrc", "--quiet", "--single-transaction", "--set=VERBOSITY=terse", "--set=ON_ERROR_STOP=on",
       "--file=" + path("roles")});
}

}  // namespace ddlrepl::cli::clone
