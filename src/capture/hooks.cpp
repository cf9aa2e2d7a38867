#include "capture/hooks.hpp"

#include "capture/neighbours.hpp"
#include "capture/pipeline.hpp"
#include "capture/preload.hpp"
#include "capture/slot_token.hpp"
#include "capture/source.hpp"
#include "capture/filtered_rows.hpp"
#include "capture/taking_over.hpp"
#include "capture/truncation.hpp"
#include "capture/unseen.hpp"
#include "catalog/database_access.hpp"
#include "catalog/identity.hpp"
#include "catalog/outbox.hpp"
#include "catalog/owner_changes.hpp"
#include "pg/session.hpp"
#include "store/extension.hpp"
#include "store/own_triggers.hpp"
#include "pg/compat_settings.hpp"

extern "C" {
#include "commands/event_trigger.h"
#include "utils/evtcache.h"
}

namespace ddlrepl::capture {
namespace {

bool capture_setting = true;
bool restoring = false;

struct Frame {
  NodeTag tag;
  std::unique_ptr<Capture> capture{};   // null if it is not captured
  std::shared_ptr<void> translation{};  // null unless a publication translates
  SchemaStatement* script = nullptr;    // the extension statement whose script it is in
  bool started = false;                 // by the event triggers
  bool ended = false;
  int adopted_at = 0;  // the transaction's nesting level, if no hook is there to remove the frame
  std::optional<store::TriggersSetAside> triggers{};  // likewise
};

std::vector<Frame>& frames() {
  static auto* stack = new std::vector<Frame>;  // never destroyed: the process may exit with statements running
  return *stack;
}

class Depth {
 public:
  ~Depth() {
    while (frames().size() > depth_) frames().pop_back();
  }

 private:
  std::size_t depth_ = frames().size();
};

// The extension statement that will repeat a statement that starts now. What a user's event trigger runs is not
// repeated, even inside a script.
SchemaStatement* running_script() {
  if (frames().empty() || !creating_extension || frames().back().ended) return nullptr;
  const Frame& parent = frames().back();
  return parent.capture != nullptr && parent.capture->script() != nullptr ? parent.capture->script() : parent.script;
}

// The common case of a loop over temporary tables, which should cost nothing.
bool drops_temporary(Node* tree) {
  const auto* drop = AS(DropStmt, tree);
  if (drop == nullptr || drop->removeType != OBJECT_TABLE || drop->behavior == DROP_CASCADE ||
      !pg::has_temporary_schema())
    return false;
  const auto tables = statements::named_objects(tree);
  return std::all_of(tables.begin(), tables.end(), [](const ObjectAddress& table) {
    return OidIsValid(table.objectId) && PG(isTempNamespace(get_rel_namespace(table.objectId)));
  });
}

bool is_updating_ddlrepl() {
  return creating_extension && CurrentExtensionObject == PG(get_extension_oid("ddlrepl", true));
}

bool drops_ddlrepl(Node* tree) {
  const auto* drop = AS(DropStmt, tree);
  if (drop == nullptr || drop->removeType != OBJECT_EXTENSION) return false;
  const auto names = pg::items<Node>(drop->objects);
  return std::any_of(names.begin(), names.end(), [](Node* name) { return strcmp(strVal(name), "ddlrepl") == 0; });
}

// The events of the statements that have had their effect must come before that of a statement that starts now.
void send_outer_statements() {
  for (const Frame& outer : frames()) {
    if (outer.capture == nullptr) continue;
    if (outer.ended)
      outer.capture->finish();
    else if (SchemaStatement* statement = outer.capture->script())
      statement->script->open(statement->event, *statement->publications);
  }
}

// A statement that is not sent still changes what later ones are translated against.
bool concerns_translation(Node* tree) {
  return !XactReadOnly && !IsInParallelMode() && !restoring && !statements::says_temporary(tree) &&
         !is_updating_ddlrepl() && !drops_ddlrepl(tree) && !catalog::translating(*catalog::publications()).empty() &&
         !drops_temporary(tree);
}

// `source` is asked only if the statement is captured.
void push_frame(Node* tree, core::StatementClass kind, const std::function<Source()>& source) {
  Frame frame{nodeTag(tree)};
  frame.script = running_script();
  note_seen_statement();
  if (frame.script != nullptr) {
    frame.script->fills_next_table |= statements::operations_for(tree).fills_new_table(tree);
  } else if (kind != core::StatementClass::local && !XactReadOnly && !IsInParallelMode() &&
             !statements::says_temporary(tree) && !is_updating_ddlrepl()) {
    PG(AcceptInvalidationMessages());
    auto publications = catalog::publications();
    if (drops_ddlrepl(tree)) {
      stop_preloading();
    } else if (catalog::any_captures(*publications) && !restoring &&
               (capture_setting || kind == core::StatementClass::publication) && !drops_temporary(tree)) {
      send_outer_statements();
      frame.capture = std::make_unique<Capture>(source(), kind, std::move(publications));
      // With capture off, only the new name of a publication is followed.
      if (!capture_setting) std::get<PublicationStatement>(frame.capture->statement()).membership.reset();
    }
  }
  if (concerns_translation(tree)) frame.translation = dialect::current().note_for_translation(tree);
  frames().push_back(std::move(frame));
}

void run(const pg::Utility& utility, core::StatementClass kind, bool in_dialect) {
  Node* tree = utility.planned->utilityStmt;
  const Depth depth;
  push_frame(tree, kind, [&] {
    return Source{tree,       utility.source,    utility.planned->stmt_location, utility.planned->stmt_len,
                  in_dialect, utility.parameters};
  });
  Capture* capture = frames().back().capture.get();
  std::optional<catalog::OwnRoleChanges> unsent_roles;
  if (capture == nullptr && kind == core::StatementClass::role) unsent_roles.emplace();
  note_for_truncation(tree);
  if (IsA(tree, TruncateStmt)) settle_truncation_triggers();
  PG(utility.run());
  if (unsent_roles) unsent_roles->take_as_sent();
  if (capture != nullptr) capture->finish();  // if no event trigger has fired
  if (capture != nullptr && frames().size() == 1)
    settle_filter_triggers();  // The transaction may go on to update rows.
  if (capture == nullptr && kind == core::StatementClass::database) {
    PG(CommandCounterIncrement());
    catalog::forget_database_changes(*catalog::publications());
  }
  if (frames().size() == 1 && frames().back().translation != nullptr)
    dialect::current().finish_translation(capture_setting);
}

void require_first(EventTriggerEvent event, Oid function) {
  const List* triggers = PG(EventCacheLookup(event));
  if (triggers != NIL && static_cast<EventTriggerCacheItem*>(linitial(triggers))->fnoid != function)
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "another event trigger fires before ddlrepl's",
              .hint = "Event triggers fire in name order.  Give it a name that sorts after \"!ddlrepl_end\"."});
}

void on_start(Node* tree) {
  if (frames().empty() || frames().back().started || frames().back().tag != nodeTag(tree)) {
    // The library was loaded by this trigger, after the hook's turn.
    push_frame(tree, statements::class_of(tree), [&] { return find_source(tree); });
    frames().back().adopted_at = GetCurrentTransactionNestLevel();
    frames().back().triggers.emplace(tree);
  }
  frames().back().started = true;
}

void on_end(Node* tree, Oid function) {
  if (frames().empty() || frames().back().ended || frames().back().tag != nodeTag(tree)) {
    if (capture_setting && catalog::any_captures(*catalog::publications()))
      pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                .text = "ddlrepl did not see this statement begin",
                .hint = "Run it again.  If that fails too, look in ddlrepl.status."});
    return;
  }
  if (Capture* capture = frames().back().capture.get()) {
    require_first(EVT_DDLCommandEnd, function);
    if (!capture->is_in_dialect()) capture->finish();  // The dialect has yet to write its own catalogs.
  }
  if (const auto* create = AS(CreatePublicationStmt, tree)) catalog::refuse_to_block_updates(create->pubname);
  if (const auto* alter = AS(AlterPublicationStmt, tree)) catalog::refuse_to_block_updates(alter->pubname);
  frames().back().ended = true;
  if (const auto& triggers = frames().back().triggers) triggers->put_back();
  if (frames().back().adopted_at != 0) frames().pop_back();
}

// A user's sql_drop trigger runs when the statement has had its effect, so the event must come before it.
void on_drop(Node* tree, Oid function) {
  if (frames().empty() || frames().back().capture == nullptr || frames().back().tag != nodeTag(tree)) return;
  if (list_length(PG(EventCacheLookup(EVT_SQLDrop))) < 2) return;
  require_first(EVT_SQLDrop, function);
  frames().back().capture->finish();
}

void drop_adopted_frames() {
  while (!frames().empty() && frames().back().adopted_at >= GetCurrentTransactionNestLevel()) frames().pop_back();
}

core::StatementClass class_of(const pg::Utility& utility, const dialect::Classification& found) {
  Node* tree = utility.planned->utilityStmt;
  if (found.special) return *found.special;
  if (utility.context == PROCESS_UTILITY_SUBCOMMAND) return core::StatementClass::other;
  return statements::class_of(tree);
}

void lock_for_whole(Node* step) {
  if (!capture_setting || restoring || !catalog::any_captures(*catalog::publications())) return;
  statements::MentionedNames none{std::vector<core::Mention>()};
  statements::take_locks(step, none, statements::reach_of(step, *catalog::publications()));
}

void on_utility(const pg::Utility& utility) {
  if (pg::OwnWork::active()) return utility.run();
  const auto found = pg::entry([&] { return dialect::current().classify(utility, !frames().empty()); });
  const core::StatementClass kind = pg::entry([&] { return class_of(utility, found); });
  if (found.locks_for_whole) pg::entry([&] { lock_for_whole(utility.planned->utilityStmt); });
  // Other statements may end transactions, and are left out of any guard.
  kind == core::StatementClass::other ? utility.run() : pg::entry([&] { run(utility, kind, found.in_dialect); });
}

// This hears of all statements: also of those that stay local, and of those that are replayed.
void on_object(ObjectAccessType access, const ObjectAddress& object) {
  if (access == OAT_FUNCTION_EXECUTE) note_call_for_slots(object.objectId);
  if (access != OAT_POST_CREATE && access != OAT_POST_ALTER && access != OAT_DROP) return;
  pg::entry([&] {
    note_for_truncation(access, object);
    note_for_filters(access, object);
    catalog::note_for_owners(access, object);
    note_seen_change(access, object);
    if (access == OAT_DROP) refuse_to_stop_lagging_slots(object);
  });
}

// REINDEX, CLUSTER and VACUUM FULL may commit for each table.
void send_effects_of_running_maintenance() {
  Capture* capture = frames().empty() ? nullptr : frames().back().capture.get();
  auto* statement = capture == nullptr ? nullptr : std::get_if<MaintenanceStatement>(&capture->statement());
  if (statement == nullptr || !TransactionIdIsValid(GetTopTransactionIdIfAny())) return;
  const pg::FreshSnapshot snapshot;
  statement->maintenance.send_effects(*statement->publications);
}

void before_commit() {
  settle_taking_over();
  settle_truncation_triggers();
  settle_filter_triggers();
  if (XactReadOnly || restoring) return;
  send_effects_of_running_maintenance();
  catalog::settle_owners_at_commit();
  take_seen_changes_as_sent(!frames().empty());
}

void forget_since(SubTransactionId first) {
  forget_truncations(first);
  catalog::forget_noted_owners(first);
}

void on_transaction(XactEvent event) {
  if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) pg::entry(before_commit);
  if (event == XACT_EVENT_ABORT) drop_adopted_frames();
  mark_advanced_slots();
  forget_taking_over();
  forget_noted_filters();
  forget_since(TopSubTransactionId);
}

void on_subtransaction_abort(SubTransactionId ending) {
  drop_adopted_frames();
  forget_since(ending);
}

}  // namespace

bool is_switched_on() { return capture_setting; }

void note_restore() { restoring = true; }

void initialize() {
  pg::compat::define_setting(DefineCustomBoolVariable, "ddlrepl.capture", "Sends this session's DDL to subscribers.",
                             nullptr, &capture_setting, true, PGC_SUSET, 0, nullptr, nullptr, nullptr);
  pg::listen(pg::Phase::capture, {.utility = on_utility,
                                  .object_access = on_object,
                                  .transaction = on_transaction,
                                  .subtransaction_abort = on_subtransaction_abort});
}

SQL_FUNCTION(ddlrepl_on_ddl) {
  if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
    pg::fail({.sqlstate = ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED,
              .text = "ddlrepl.on_ddl is an event trigger function"});
  const auto* trigger = reinterpret_cast<EventTriggerData*>(fcinfo->context);
  if (pg::OwnWork::active()) PG_RETURN_VOID();
  const std::string_view event = trigger->event;
  if (event == "ddl_command_start") on_start(trigger->parsetree);
  if (event == "sql_drop") on_drop(trigger->parsetree, fcinfo->flinfo->fn_oid);
  if (event == "ddl_command_end") on_end(trigger->parsetree, fcinfo->flinfo->fn_oid);
  PG_RETURN_VOID();
}

}  // namespace ddlrepl::capture
