#include "pg/session.hpp"

#include "pg/catalog_rows.hpp"
#include "pg/compat.hpp"

extern "C" {
#include "access/parallel.h"
#include "utils/guc_tables.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
}

namespace ddlrepl::pg {
namespace {

std::optional<SettingRules> setting_rules;

// The server offers this to parallel workers only, and asserts that the caller is one.
void set_clock(TimestampTz transaction, TimestampTz statement) {
  const Swap<int> as_worker(ParallelWorkerNumber, 0);
  SetParallelStartTimestamps(transaction, statement);
}

}  // namespace

std::optional<std::string> setting(const char* name) {
  const char* value = PG(GetConfigOption(name, true, false));
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

const char* setting(const core::Setting& known) {
  static const auto records = [] {
    std::array<config_generic*, core::kSettings.size()> found{};
    for (auto* record : items<config_generic>(PG(compat::all_settings())))
      for (std::size_t i = 0; i < found.size(); i++)
        if (strcmp(record->name, core::kSettings.at(i).name) == 0) found.at(i) = record;
    return found;
  }();
  config_generic* record = records.at(&known - core::kSettings.data());
  if (record == nullptr) return nullptr;
  if (record->vartype == PGC_BOOL) return *reinterpret_cast<config_bool*>(record)->variable ? "on" : "off";
  if (record->vartype == PGC_STRING) {
    const char* text = *reinterpret_cast<config_string*>(record)->variable;
    return text == nullptr ? "" : text;
  }
  if (record->vartype == PGC_INT) {
    auto* digits = static_cast<char*>(PG(palloc(MAXINT8LEN + 1)));
    pg_ltoa(*reinterpret_cast<config_int*>(record)->variable, digits);
    return digits;
  }
  auto* choice = reinterpret_cast<config_enum*>(record);
  return PG(config_enum_lookup_by_value(choice, *choice->variable));
}

void use_setting_rules(const SettingRules& rules) { setting_rules = rules; }

Settings::Settings() : level_(NewGUCNestLevel()) {}

Settings::~Settings() {
  for (auto saved = unstacked_.rbegin(); saved != unstacked_.rend(); ++saved)
    set_config_option(saved->first.c_str(), saved->second.c_str(), PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SET, true,
                      DEBUG1, false);
  if (!unwinding()) AtEOXact_GUC(false, level_);
}

int Settings::apply(const char* name, const std::string& value, GucContext privilege, int level) {
  if (setting_rules && setting_rules->is_unstacked(name))
    if (const auto before = setting(name)) unstacked_.emplace_back(name, *before);
  return PG(set_config_option(name, value.c_str(), privilege, PGC_S_SESSION, GUC_ACTION_SAVE, true, level, false));
}

void Settings::set(const char* name, const std::string& value) {
  apply(name, value, PG(superuser()) ? PGC_SUSET : PGC_USERSET, ERROR);
}

void Settings::force(const char* name, const std::string& value) { apply(name, value, PGC_SUSET, ERROR); }

bool Settings::attempt(const char* name, const std::string& value) { return apply(name, value, PGC_SUSET, DEBUG1) > 0; }

PlainSql::PlainSql() {
  if (setting_rules) setting_rules->choose_plain_sql(*this);
}

OwnSettings::OwnSettings() {
  force("search_path", "pg_catalog, pg_temp");
  force("DateStyle", "ISO");
  force("extra_float_digits", "3");
  force("quote_all_identifiers", "off");
  force("transform_null_equals", "off");
}

Role::Role(Oid role, int restrictions) {
  GetUserIdAndSecContext(&role_, &restrictions_);
  SetUserIdAndSecContext(role, restrictions_ | restrictions);
}

Clock::Clock(TimestampTz transaction, TimestampTz statement)
    : transaction_(GetCurrentTransactionStartTimestamp()), statement_(GetCurrentStatementStartTimestamp()) {
  set_clock(transaction, statement);
}

Clock::~Clock() { set_clock(transaction_, statement_); }

FreshSnapshot::FreshSnapshot() {
  guarded([] {
    CommandCounterIncrement();
    PushActiveSnapshot(FirstSnapshotSet ? GetLatestSnapshot() : GetTransactionSnapshot());
  });
}

FreshSnapshot::~FreshSnapshot() {
  if (!unwinding()) PopActiveSnapshot();
}

Scratch::Scratch()
    : memory_(PG(AllocSetContextCreate(CurrentMemoryContext, "ddlrepl", ALLOCSET_DEFAULT_SIZES))),
      before_(MemoryContextSwitchTo(memory_)) {}

Scratch::~Scratch() {
  MemoryContextSwitchTo(before_);
  if (!unwinding()) MemoryContextDelete(memory_);
}

std::string role_name(Oid role) { return PG(GetUserNameFromId(role, false)); }

std::string password_verifier(const std::string& role) {
  const auto row = cached_row(AUTHNAME, CStringGetDatum(role.c_str()));
  return row ? row->text(Anum_pg_authid_rolpassword) : "";
}

bool has_temporary_schema() {
  Oid schema = InvalidOid;
  Oid toast = InvalidOid;
  GetTempNamespaceState(&schema, &toast);
  return OidIsValid(schema);
}

void in_subtransaction(const std::function<void()>& body) {
  MemoryContext memory = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  const auto end = [&](void (*how)()) {
    PG(how());
    MemoryContextSwitchTo(memory);
    CurrentResourceOwner = owner;
  };
  PG(BeginInternalSubTransaction(nullptr));
  MemoryContextSwitchTo(memory);
  try {
    body();
  } catch (const Error&) {
    end(RollbackAndReleaseCurrentSubTransaction);
    throw;
  }
  end(ReleaseCurrentSubTransaction);
}

}  // namespace ddlrepl::pg
