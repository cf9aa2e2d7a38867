// Session state that is changed for a while. Each guard puts back what it found.
#pragma once

#include "core/settings.hpp"
#include "pg/error.hpp"

namespace ddlrepl::pg {

std::optional<std::string> setting(const char* name);  // nothing if this server has no such setting
const char* setting(const core::Setting& known);       // faster, for one of kSettings; null if there is none

class Settings;

// A server that is derived from PostgreSQL may have settings that need special care.
struct SettingRules {
  // Whether the setting is kept off the server's stack, so that neither a nest level nor an abort puts it back.
  bool (*is_unstacked)(std::string_view name);
  // Makes the session read SQL as plain PostgreSQL does.
  void (*choose_plain_sql)(Settings& settings);
};

void use_setting_rules(const SettingRules& rules);

// Undoes every change to a setting made while it lives, by anyone.
class Settings {
 public:
  Settings();
  ~Settings();
  Settings(const Settings&) = delete;
  void set(const char* name, const std::string& value);      // with the current role's privileges
  void force(const char* name, const std::string& value);    // with a superuser's
  bool attempt(const char* name, const std::string& value);  // like force; false if the value is not valid here

 private:
  int apply(const char* name, const std::string& value, GucContext privilege, int level);

  int level_;
  std::vector<std::pair<std::string, std::string>> unstacked_;  // name, and the value to put back
};

// Settings under which the server reads and prints SQL in PostgreSQL's own dialect.
class PlainSql : public Settings {
 public:
  PlainSql();
};

// Settings under which ddlrepl's own SQL means what it says, and what it prints reads the same everywhere.
class OwnSettings : public PlainSql {
 public:
  OwnSettings();
};

// Acts as another role, which SET ROLE and RESET ROLE cannot leave.
class Role {
 public:
  explicit Role(Oid role, int restrictions = SECURITY_LOCAL_USERID_CHANGE);
  ~Role() { SetUserIdAndSecContext(role_, restrictions_); }
  Role(const Role&) = delete;

 private:
  Oid role_;
  int restrictions_;
};

// Lifts what a Role has forbidden, without changing the role. Run no user's code while this lives.
class FreeRole {
 public:
  FreeRole() : outer_(GetUserId(), 0) { SetUserIdAndSecContext(GetUserId(), 0); }

 private:
  Role outer_;  // It puts the restrictions back.
};

// Makes now() and the literal 'now' give other times.
class Clock {
 public:
  Clock(TimestampTz transaction, TimestampTz statement);
  ~Clock();
  Clock(const Clock&) = delete;

 private:
  TimestampTz transaction_;
  TimestampTz statement_;
};

// An active snapshot that sees all committed work and this transaction's own.
class FreshSnapshot {
 public:
  FreshSnapshot();
  ~FreshSnapshot();
  FreshSnapshot(const FreshSnapshot&) = delete;
};

// Gives a variable another value.
template <class T>
class Swap {
 public:
  Swap(T& variable, T value) : variable_(variable), before_(std::exchange(variable, value)) {}
  ~Swap() { variable_ = before_; }
  Swap(const Swap&) = delete;

 private:
  T& variable_;
  T before_;
};

// Memory for the server's allocations, freed at the end.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;

 private:
  MemoryContext memory_;
  MemoryContext before_;
};

std::string role_name(Oid role);
std::string password_verifier(const std::string& role);  // empty if it has none
bool has_temporary_schema();

// If `body` fails, all that it did is undone before the error travels on.
void in_subtransaction(const std::function<void()>& body);

}  // namespace ddlrepl::pg
