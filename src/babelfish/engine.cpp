#include <dlfcn.h>

#include "babelfish/engine.hpp"

#include "pg/internals.hpp"

extern "C" {
#include "access/sysattr.h"
}

namespace ddlrepl::babelfish::engine {
namespace {

template <class T>
T* find(const char* name) {
  return reinterpret_cast<T*>(dlsym(RTLD_DEFAULT, name));
}

// The first fields of Babelfish's PLtsql_protocol_plugin.
struct ProtocolPlugin {
  bool is_tds_client;
  bool* no_count;
  bool needs_logging;
  void (*send_info)(int number, int state, int severity, const char* text, int line);
};

}  // namespace

const char* missing_export() {
  static const char* const missing = []() -> const char* {
    for (const char* name :
         {"relname_lookup_hook", "is_tsql_rowversion_or_timestamp_datatype_hook", "logicalrep_modify_slot_hook",
          "apply_error_callback_arg", "ApplyMessageContext", "sql_dialect", "assign_sql_dialect"})
      if (find<void>(name) == nullptr) return name;
    return nullptr;
  }();
  return missing;
}

void require_exports() {
  if (missing_export() != nullptr) pg::require_internals(false, std::string("it does not export ") + missing_export());
}

LookUpRelation* look_up_relation_hook() { return find<LookUpRelation>("relname_lookup_hook"); }

IsRowversion* is_rowversion_hook() { return find<IsRowversion>("is_tsql_rowversion_or_timestamp_datatype_hook"); }

ModifyRow* modify_row_hook() { return find<ModifyRow>("logicalrep_modify_slot_hook"); }

CountCall* count_call_hook() {
  static auto* hook = find<CountCall>("non_tsql_proc_entry_hook");
  return hook;
}

const AppliedChange* applied_change() {
  static const auto* change = find<AppliedChange>("apply_error_callback_arg");
  return change;
}

MemoryContext* apply_message_memory() {
  static auto* memory = find<MemoryContext>("ApplyMessageContext");
  return memory;
}

bool set_tsql_dialect(bool tsql) {
  static auto* dialect = find<int>("sql_dialect");
  static auto* forget_search_path = find<void(int, void*)>("assign_sql_dialect");
  const bool before = std::exchange(*dialect, tsql ? 1 : 0) == 1;
  forget_search_path(*dialect, nullptr);
  return before;
}

#if PG_VERSION_NUM >= 160000

Oid* search_index(LogicalRepRelMapEntry& table) { return &table.localindexoid; }

void mark_updated(EState* state, AttrNumber column) {
  Bitmapset*& columns = linitial_node(RTEPermissionInfo, state->es_rteperminfos)->updatedCols;
  columns = PG(bms_add_member(columns, column - FirstLowInvalidHeapAttributeNumber));
}

#else

Oid* search_index(LogicalRepRelMapEntry&) { return nullptr; }

void mark_updated(EState* state, AttrNumber column) {
  Bitmapset*& columns = linitial_node(RangeTblEntry, state->es_range_table)->updatedCols;
  columns = PG(bms_add_member(columns, column - FirstLowInvalidHeapAttributeNumber));
}

#endif

void send_info(const char* text) {
  const auto* plugin = static_cast<ProtocolPlugin*>(*PG(find_rendezvous_variable("PLtsql_protocol_plugin")));
  // If the field does not point into the TDS library, the struct has changed, and the warning goes only to the log.
  Dl_info place;
  if (plugin != nullptr && dladdr(reinterpret_cast<void*>(plugin->send_info), &place) != 0 &&
      pg::str(place.dli_fname).ends_with("babelfishpg_tds.so"))
    PG(plugin->send_info(0, 1, 0, text, 0));
}

}  // namespace ddlrepl::babelfish::engine
