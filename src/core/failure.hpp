// Why a subscription is blocked. The failed transaction rolls back, so this is kept in a file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ddlrepl::core {

struct Failure {
  std::uint64_t progress = 0;  // how far the subscription had got; the failure is over once that moves
  std::int64_t since = 0;
  std::int64_t event_id = 0;
  std::string origin{};  // empty if a row failed, and not an event
  std::string ddl_text{};
  std::string error{};
  std::string hint{};
};

std::string pack(const Failure& failure);
std::optional<Failure> unpack(const std::string& bytes);  // nothing if they are damaged

}  // namespace ddlrepl::core
