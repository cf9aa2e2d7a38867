#include <filesystem>
#include <fstream>
#include <iterator>

#include "subscription/records.hpp"

extern "C" {
#include "storage/fd.h"
}

namespace ddlrepl::subscription {
namespace {

constexpr const char* kFolder = "pg_logical/ddlrepl";
constexpr std::string_view kCopy = "-copy-";

// What follows the subscription's OID in the names of its files.
std::vector<std::string> topics_of(Oid subscription) {
  const std::string oid = std::to_string(subscription);
  std::vector<std::string> topics;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(kFolder, absent))
    if (const std::string name = entry.path().filename(); name == oid || name.starts_with(oid + '-'))
      topics.push_back(name.substr(oid.size()));
  return topics;
}

}  // namespace

RecordFile::RecordFile(Oid subscription, const std::string& topic)
    : path_(kFolder + ('/' + std::to_string(subscription)) + topic) {}

RecordFile RecordFile::of_failure(Oid subscription, core::FailureKind kind, Oid table) {
  if (kind == core::FailureKind::copy) return {subscription, std::string(kCopy) + std::to_string(table)};
  return {subscription, kind == core::FailureKind::connection ? "-connection" : ""};
}

std::string RecordFile::bytes() const {
  std::ifstream file(path_, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void RecordFile::write(const std::string& bytes) const {
  MakePGDirectory(kFolder);
  const std::string draft = kFolder + ("/draft-" + std::to_string(MyProcPid));
  std::ofstream file(draft, std::ios::binary);
  file << bytes;
  file.close();
  if (!file || rename(draft.c_str(), path_.c_str()) != 0) unlink(draft.c_str());
}

void RecordFile::remove() const { unlink(path_.c_str()); }

std::vector<Oid> tables_on_record(Oid subscription) {
  std::vector<Oid> tables;
  for (const std::string& topic : topics_of(subscription))
    if (topic.starts_with(kCopy)) tables.push_back(atooid(topic.c_str() + kCopy.size()));
  return tables;
}

void remove_records(Oid subscription) {
  for (const std::string& topic : topics_of(subscription)) RecordFile(subscription, topic).remove();
}

}  // namespace ddlrepl::subscription
