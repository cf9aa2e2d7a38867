#include "babelfish/tds_session.hpp"

#include "babelfish/engine.hpp"
#include "babelfish/server.hpp"
#include "babelfish/settings.hpp"
#include "babelfish/statement.hpp"
#include "babelfish/tds_pool.hpp"
#include "catalog/identity.hpp"
#include "catalog/objects.hpp"
#include "core/formats.hpp"
#include "core/json_fields.hpp"
#include "core/tsql_text.hpp"
#include "fence/fence.hpp"
#include "pg/jsonb.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "replay/outcome.hpp"
#include "replay/verify.hpp"
#include "statements/names.hpp"
#include "store/extension.hpp"
#include "subscription/following.hpp"
#include "pg/compat_settings.hpp"

extern "C" {
#include "replication/worker_internal.h"
}

namespace ddlrepl::babelfish {
namespace {

// What the worker tells the session.
struct Announcement {
  Oid subscription = InvalidOid;
  std::string lock_timeout{};
  core::Event event{.dialect = core::Dialect::tds};
  std::optional<core::Json> context{};
};

template <class V>
void fields(V& v, Announcement& told) {
  v.required("subscription", told.subscription);
  v.required("role_name", told.event.role_name);
  v("lock_timeout", told.lock_timeout);
  v("id", told.event.id);
  v("origin", told.event.origin);
  v("happened_at", told.event.happened_at);
  v("command_tag", told.event.command_tag);
  v("ddl_text", told.event.ddl_text);
  v("search_path", told.event.search_path);
  v("context", told.context);
}

constexpr uint16 kReceiptLock = 1;  // It sets this lock apart from the worker's claim on the same event.

// Under this origin, the receipt is no part of the event's history.
Datum origin_of_receipt(const core::Event& event) { return pg::to_text("tds " + event.origin); }

// Until the session's transaction ends, take_tds_receipt waits.
void promise_tds_receipt(const core::Event& event) {
  const Oid log = store::own_relation("replay_log");
  PG(LockDatabaseObject(log, static_cast<Oid>(event.id), kReceiptLock, ExclusiveLock));
}

void write_tds_receipt(const core::Event& event) {
  const NameData no_subscription{};
  const Interval no_time{};
  pg::OpenRelation(store::own_relation("replay_log"), RowExclusiveLock)
      .insert({Int64GetDatum(event.id), origin_of_receipt(event), NameGetDatum(&no_subscription),
               pg::to_text(event.command_tag), pg::to_text("committed over tds"), pg::Field(),
               TimestampTzGetDatum(event.happened_at), TimestampTzGetDatum(GetCurrentTimestamp()),
               PointerGetDatum(&no_time)});
}

// T-SQL cannot name a function of ddlrepl's schema, so the announcement comes as the value of a setting.
constexpr const char* kAnnouncement = "ddlrepl.tds_event";
char* announcement = nullptr;

class AnnouncedEvent : public pg::OwnWork {
 public:
  explicit AnnouncedEvent(core::Event event) : event_(std::move(event)) {}

  void on_object(ObjectAccessType access, const ObjectAddress& object) override {
    outcome_.note(access, object);
    if (access == OAT_POST_CREATE) catalog::add_created(created_, object);
    if (access == OAT_DROP && pg::is_relation(object) && pg::is_table(object.objectId) &&
        catalog::may_be_marked(object.objectId))
      dropped_tables_.push_back(object.objectId);
  }

  void hide_rivals();
  bool is_running() const { return running_; }
  void run(const pg::Utility& utility);
  void before_commit();

 private:
  core::Event event_;
  bool running_ = false;
  std::optional<statements::HiddenObjects> hidden_;
  replay::OutcomeCheck outcome_;
  std::vector<ObjectAddress> created_;
  std::vector<Oid> dropped_tables_;
};

AnnouncedEvent* announced = nullptr;  // not a smart pointer: the process may exit at any point

void AnnouncedEvent::hide_rivals() {
  const pg::FreshSnapshot snapshot;
  if (const auto* change = event_.context.as<core::SchemaChange>()) hidden_.emplace(change->resolution.names);
}

void AnnouncedEvent::run(const pg::Utility& utility) {
  const pg::Swap<bool> running(running_, true);
  const pg::Clock clock(event_.context.transaction_start, event_.happened_at);
  Node* tree = utility.planned->utilityStmt;
  const auto& steps = event_.context.steps();
  const bool is_statement = !steps.empty() && steps.front().language == core::Language::tsql_statement;
  if (is_statement) {
    outcome_.before_command(tree);
    if (const std::string absent = replay::check_targets(tree, event_.context); !absent.empty())
      pg::fail({.sqlstate = ERRCODE_UNDEFINED_OBJECT, .text = absent + " does not exist on this subscriber"});
  }
  // Confined, the author's functions cannot return to the session's login.
  std::optional<pg::Role> confined;
  if (!is_about_principals(tree))
    confined.emplace(GetUserId(), SECURITY_LOCAL_USERID_CHANGE |
                                      (is_statement && !PG(superuser()) ? SECURITY_RESTRICTED_OPERATION : 0));
  PG(utility.run());
}

void AnnouncedEvent::before_commit() {
  const pg::FreshSnapshot snapshot;
  if (hidden_) hidden_->restore();
  if (event_.context.as<core::SchemaChange>() != nullptr) {
    pg::Settings settings;
    settings.force(kDialect, "postgres");
    replay::check_created(event_.context, created_);
    outcome_.check(event_, replay::Mappings());
  }
  for (Oid table : dropped_tables_) catalog::forget_identity(table);
  // Workers remember the logical database of each table.
  if (core::tsql::renames_database(event_.ddl_text)) PG(CacheInvalidateRelcacheAll());
  write_tds_receipt(event_);
}

void on_utility(const pg::Utility& utility) {
  if (announced == nullptr || announced->is_running() || IsA(utility.planned->utilityStmt, TransactionStmt))
    utility.run();
  else
    pg::entry([&] { announced->run(utility); });
}

void on_transaction(XactEvent event) {
  if (announced == nullptr || event != XACT_EVENT_PRE_COMMIT || !TransactionIdIsValid(GetTopTransactionIdIfAny()))
    return;
  pg::entry([] { announced->before_commit(); });
  delete std::exchange(announced, nullptr);
}

void set(const std::string& name, const std::string& value, GucContext privilege) {
  if (const auto current = pg::setting(name.c_str()); current && *current != value)
    PG(SetConfigOption(name.c_str(), value.c_str(), privilege, PGC_S_SESSION));
}

// The settings last for the session, and the next event sets each of them again.
void act_as_author(const core::Event& event, Oid author) {
  PG(SetCurrentRoleId(author, superuser_arg(author)));
  std::map<std::string, std::string> settings = event.context.settings;
  settings.merge(escape_hatches_to_reset(settings));
  for (const core::Setting& known : core::kSettings) settings.emplace(known.name, known.implied);
  // As USE sets it. After a SET in the same transaction, EXEC could not change the path for the length of its call.
  PG(SetConfigOption("search_path", event.search_path.c_str(), PGC_SUSET, PGC_S_DATABASE_USER));
  for (const auto& [name, value] : settings) set(name, value, PG(superuser()) ? PGC_SUSET : PGC_USERSET);
}

// Only the owner of a subscription may replay for it, and only as a role that it may become.
void authorize(Oid subscription_oid, Oid author) {
  MemoryContext before = MemoryContextSwitchTo(TopMemoryContext);
  Subscription* subscription = PG(GetSubscription(subscription_oid, true));
  MemoryContextSwitchTo(before);
  if (subscription == nullptr || subscription->dbid != MyDatabaseId || subscription->owner != GetSessionUserId() ||
      !PG(pg::compat::can_become(subscription->owner, author)))
    pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
              .text = std::string(kAnnouncement) + " is for the apply worker of a subscription"});
  if (Subscription* earlier = std::exchange(MySubscription, subscription)) PG(FreeSubscription(earlier));
}

void accept(const std::string& text) {
  const Datum jsonb = PG(DirectFunctionCall1(jsonb_in, CStringGetDatum(text.c_str())));
  auto told = core::json::read<Announcement>(pg::from_jsonb(jsonb, core::kMaxNesting + 1), kAnnouncement);
  core::Event& event = told.event;
  const Oid author = PG(get_role_oid(event.role_name.c_str(), false));
  authorize(told.subscription, author);
  event.context = core::decode(told.context.value_or(core::Json()), event.command_tag);

  loaded();  // This moves the utility hook in front of Babelfish's.
  fence::bypass_fence();
  set("ddlrepl.capture", "off", PGC_SUSET);
  set("lock_timeout", told.lock_timeout, PGC_SUSET);
  set("statement_timeout", "0", PGC_SUSET);
  set("idle_session_timeout", std::to_string(tds_idle_timeout()), PGC_SUSET);
  act_as_author(event, author);
  if (in_explicit_transaction()) {
    promise_tds_receipt(event);
    PG(GetTopTransactionId());  // A statement that finds nothing to do gets its receipt too.
  }
  delete std::exchange(announced, nullptr);
  announced = new AnnouncedEvent(std::move(event));
  if (in_explicit_transaction()) announced->hide_rivals();
}

void on_executor_end() {
  if (*announcement == '\0' || !is_tds()) return;
  pg::entry([] {
    const std::string text = announcement;
    set(kAnnouncement, "", PGC_USERSET);
    accept(text);
  });
}

}  // namespace

void initialize_tds_session() {
  pg::compat::define_setting(DefineCustomStringVariable, kAnnouncement,
                             "The event that this TDS session is about to replay.", "The apply worker sets it.",
                             &announcement, "", PGC_USERSET, GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE,
                             nullptr, nullptr, nullptr);
  if (engine::look_up_relation_hook != nullptr)
    pg::listen(pg::Phase::tds_replay,
               {.utility = on_utility, .executor_end = on_executor_end, .transaction = on_transaction});
}

std::string announce_to_tds_session(const core::Event& event) {
  const Announcement told{subscription::my_subscription().oid, pg::setting("lock_timeout").value_or("0"), event,
                          core::encode(event.context)};
  return std::string("SELECT LEN(pg_catalog.set_config('") + kAnnouncement + "', " +
         core::tsql::literal(pg::text_of(pg::to_jsonb(core::json::write(told)), JSONBOID)) + ", false))";
}

bool take_tds_receipt(const core::Event& event) {
  const pg::OpenRelation log(store::own_relation("replay_log"), RowExclusiveLock);
  // The session of a worker that has died may still be committing.
  promise_tds_receipt(event);
  PG(UnlockDatabaseObject(RelationGetRelid(log.get()), static_cast<Oid>(event.id), kReceiptLock, ExclusiveLock));
  pg::Scan scan(log, pg::replica_identity_index(log),
                {{1, F_INT8EQ, Int64GetDatum(event.id)}, {2, F_TEXTEQ, origin_of_receipt(event)}});
  HeapTuple receipt = scan.next();
  if (receipt == nullptr) return false;
  PG(simple_heap_delete(log.get(), &receipt->t_self));
  PG(AcceptInvalidationMessages());
  return true;
}

}  // namespace ddlrepl::babelfish
