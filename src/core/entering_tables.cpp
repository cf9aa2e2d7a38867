#include "core/entering_tables.hpp"

namespace ddlrepl::core {
namespace {

std::string differs(const std::string& table) {
  return "table " + table + " is entering the subscription, and differs from the publisher's";
}

}  // namespace

OutcomeReport report_lacking_part(const std::string& table, const std::string& part) {
  return {.text = differs(table),
          .hint = "Drop it here, and it will be created.  To keep it as it is, skip the event.",
          .detail = "The publisher has: " + part};
}

OutcomeReport report_lost_part(const std::string& table, const std::string& part) {
  return {.text = differs(table),
          .hint = "Remove that here.  If it is this subscriber's own, keep it with ddlrepl.approve.",
          .detail = "The publisher may have removed this while the table was outside: " + part};
}

std::string without_table_name(const std::string& part, const std::string& table) {
  return join(split(part, table), "");
}

}  // namespace ddlrepl::core
