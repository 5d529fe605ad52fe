/* A module for the tests. It declares the little of the API that it uses, so it needs no header. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void *P;
typedef long long Number;
typedef int Command(P, P *, int);
typedef struct { uint64_t id, version; } Event;

#define FUNCTIONS(X) \
    X(int, SetModuleAttribs, P, const char *, int, int) \
    X(int, CreateCommand, P, const char *, Command *, const char *, int, int, int) \
    X(P, GetCommand, P, const char *) \
    X(int, CreateSubcommand, P, const char *, Command *, const char *, int, int, int) \
    X(int, SetCommandACLCategories, P, const char *) \
    X(P, Alloc, size_t) X(void, Free, P) X(void, AutoMemory, P) X(int, WrongArity, P) \
    X(void, Log, P, const char *, const char *, ...) \
    X(const char *, StringPtrLen, P, size_t *) X(int, StringToLongLong, P, Number *) \
    X(P, CreateString, P, const char *, size_t) X(P, CreateStringPrintf, P, const char *, ...) \
    X(void, FreeString, P, P) \
    X(int, ReplyWithLongLong, P, Number) X(int, ReplyWithString, P, P) X(int, ReplyWithNull, P) \
    X(int, ReplyWithError, P, const char *) X(int, ReplyWithCString, P, const char *) \
    X(int, ReplyWithDouble, P, double) X(int, ReplyWithLongDouble, P, long double) \
    X(int, ReplyWithBool, P, int) X(int, ReplyWithArray, P, long) X(int, ReplyWithMap, P, long) \
    X(void, ReplySetArrayLength, P, long) X(int, ReplyWithCallReply, P, P) \
    X(P, Call, P, const char *, const char *, ...) X(void, FreeCallReply, P) \
    X(int, Replicate, P, const char *, const char *, ...) X(int, ReplicateVerbatim, P) \
    X(P, OpenKey, P, P, int) X(void, CloseKey, P) X(int, KeyType, P) X(int, SetExpire, P, Number) \
    X(char *, StringDMA, P, size_t *, int) X(int, ListInsert, P, long, P) \
    X(int, ListDelete, P, long) X(int, HashSet, P, int, ...) X(int, HashGet, P, int, ...) \
    X(int, ZsetAdd, P, double, P, int *) X(int, ZsetLastInScoreRange, P, double, double, int, int) \
    X(P, ZsetRangeCurrentElement, P, double *) X(int, ZsetRangePrev, P) \
    X(int, ZsetRangeEndReached, P) X(int, IsKeysPositionRequest, P) X(void, KeyAtPos, P, int) \
    X(P, ScanCursorCreate, void) X(void, ScanCursorDestroy, P) X(int, Scan, P, P, P, P) \
    X(P, CreateDataType, P, const char *, int, P) X(int, ModuleTypeSetValue, P, P, P) \
    X(P, ModuleTypeGetType, P) X(P, ModuleTypeGetValue, P) \
    X(void, SaveSigned, P, int64_t) X(int64_t, LoadSigned, P) \
    X(int, RegisterNumericConfig, P, const char *, Number, unsigned, Number, Number, P, P, P, P) \
    X(int, LoadConfigs, P) X(int, RegisterInfoFunc, P, P) X(int, InfoAddSection, P, const char *) \
    X(int, InfoAddFieldLongLong, P, const char *, Number) X(uint64_t, CreateTimer, P, Number, P, P) \
    X(P, BlockClient, P, Command *, Command *, P, Number) X(int, UnblockClient, P, P) \
    X(P, BlockClientOnKeys, P, Command *, Command *, P, Number, P *, int, P) \
    X(void, SignalKeyAsReady, P, P) X(void, SetDisconnectCallback, P, P) \
    X(P, GetThreadSafeContext, P) X(void, FreeThreadSafeContext, P) \
    X(void, ThreadSafeContextLock, P) X(void, ThreadSafeContextUnlock, P) \
    X(int, SubscribeToKeyspaceEvents, P, int, P) \
    X(P, CreateDict, P) X(int, DictSet, P, P, P) X(P, DictIteratorStart, P, const char *, P) \
    X(P, DictNext, P, P, P *) X(void, DictIteratorStop, P) X(int, Fork, P, P) \
    X(Number, CallReplyInteger, P) X(int, SubscribeToServerEvent, P, Event, P) \
    X(int, StringAppendBuffer, P, P, const char *, size_t) \
    X(P, GetKeyNameFromModuleKey, P) X(int, StopTimer, P, uint64_t, P *)
#define DECLARE(result, name, ...) static result (*name)(__VA_ARGS__);
FUNCTIONS(DECLARE)

enum { READ = 1, WRITE = 2, POSTPONED = -1 };
#define COMMAND(name) static int name(P context, P *argv, int argc)

static const char *text(P string) { return StringPtrLen(string, NULL); }
static Number number(P string) { return atoll(text(string)); }

/* A data type: a tally. `additions` is in no key, and is saved as aux data. */

static P tally_type;
static Number live_tallies, additions, step, disconnections;

static Number *new_tally(Number count) {
    Number *tally = Alloc(sizeof *tally);
    *tally = count;
    live_tallies++;
    return tally;
}
static P load_tally(P io, int version) { return new_tally(LoadSigned(io)); }
static void save_tally(P io, Number *tally) { SaveSigned(io, *tally); }
static size_t size_of_tally(P tally) { return 10000; }
static void free_tally(P tally) { live_tallies--, Free(tally); }
static int load_additions(P io, int version, int when) { return additions = LoadSigned(io), 0; }
static void save_additions(P io, int when) { SaveSigned(io, additions); }
static void on_flush(P context, Event event, uint64_t subevent, P data) { additions = 0; }

COMMAND(add) {
    Number amount;
    if (argc != 3) return WrongArity(context);
    if (StringToLongLong(argv[2], &amount)) return ReplyWithError(context, "ERR not a number");
    P key = OpenKey(context, argv[1], READ | WRITE);
    if (KeyType(key) == 0) ModuleTypeSetValue(key, tally_type, new_tally(0));
    if (ModuleTypeGetType(key) != tally_type) return ReplyWithError(context, "WRONGTYPE no tally");
    Number *tally = ModuleTypeGetValue(key), before = additions;
    /* Two threads in here at once would lose a count. */
    sched_yield();
    additions = before + 1;
    *tally += amount * step;
    CloseKey(key);
    ReplicateVerbatim(context);
    SignalKeyAsReady(context, argv[1]);
    return ReplyWithLongLong(context, *tally);
}

static Number *tally_at(P context, P name) {
    return ModuleTypeGetValue(OpenKey(context, name, READ));
}

COMMAND(get) {
    Number *tally = tally_at(context, argv[1]);
    return tally ? ReplyWithLongLong(context, *tally) : ReplyWithNull(context);
}

/* Its keys are the arguments that start with k. */
COMMAND(sum) {
    Number total = 0, *tally;
    for (int at = 1; at < argc; at++) {
        if (IsKeysPositionRequest(context)) {
            if (text(argv[at])[0] == 'k') KeyAtPos(context, at);
        } else if ((tally = tally_at(context, argv[at]))) {
            total += *tally;
        }
    }
    return IsKeysPositionRequest(context) ? 0 : ReplyWithLongLong(context, total);
}

/* Replies and calls. */

COMMAND(shapes) {
    AutoMemory(context);
    ReplyWithArray(context, POSTPONED);
    ReplyWithMap(context, 1);
    ReplyWithString(context, CreateStringPrintf(context, "%s-%d-%.1f", "a", 2, 0.5));
    ReplyWithBool(context, 1);
    ReplyWithDouble(context, 1.5);
    ReplyWithLongDouble(context, 0.25L);
    ReplySetArrayLength(context, 3);
    return 0;
}

/* switches command [arg ...] */
COMMAND(call) {
    P reply = Call(context, text(argv[2]), text(argv[1]), argv + 3, (size_t)argc - 3);
    if (!reply) return ReplyWithLongLong(context, -errno);
    ReplyWithCallReply(context, reply);
    FreeCallReply(reply);
    return 0;
}

COMMAND(replicate) {
    Replicate(context, "RPUSH", "sclb", argv[1], "c", -7LL, "b\0b", (size_t)3);
    return ReplyWithNull(context);
}

COMMAND(forks) { return Fork(NULL, NULL), ReplyWithNull(context); }
COMMAND(says_half) { return ReplyWithArray(context, 2), ReplyWithNull(context); }
COMMAND(says_nothing) { return 0; }
COMMAND(uses_freed) {
    P string = CreateString(context, "x", 1);
    FreeString(context, string);
    return ReplyWithString(context, string);
}

/* Keys of the server's own types, none of them declared. */

COMMAND(shout) {
    size_t length;
    P key = OpenKey(context, argv[1], WRITE);
    char *data = StringDMA(key, &length, WRITE);
    for (size_t at = 0; at < length; at++) data[at] &= ~32;
    return ReplyWithLongLong(context, SetExpire(key, 100000));
}

/* key count: the key's name, that many times. */
COMMAND(repeat) {
    AutoMemory(context);
    P whole = CreateString(context, "", 0);
    for (Number left = number(argv[2]); left; left--) {
        size_t length;
        P key = OpenKey(context, argv[1], WRITE);
        const char *name = StringPtrLen(GetKeyNameFromModuleKey(key), &length);
        StringAppendBuffer(context, whole, name, length);
        CloseKey(key);
    }
    return ReplyWithString(context, whole);
}

/* key index [element] */
COMMAND(splice) {
    P key = OpenKey(context, argv[1], WRITE);
    long index = number(argv[2]);
    int failed = argc == 4 ? ListInsert(key, index, argv[3]) : ListDelete(key, index);
    return ReplyWithLongLong(context, failed ? -errno : 0);
}

/* key field value: gives the old value. */
COMMAND(exchange) {
    P old, key = OpenKey(context, argv[1], WRITE);
    AutoMemory(context);
    HashGet(key, 0, argv[2], &old, NULL);
    HashSet(key, 0, argv[2], argv[3], NULL);
    return old ? ReplyWithString(context, old) : ReplyWithNull(context);
}

/* key score member: adds it, and gives the members below it, highest first. */
COMMAND(below) {
    P key = OpenKey(context, argv[1], WRITE);
    long count = 0;
    AutoMemory(context);
    ZsetAdd(key, number(argv[2]), argv[3], NULL);
    ReplyWithArray(context, POSTPONED);
    for (ZsetLastInScoreRange(key, 0, number(argv[2]), 0, 1); !ZsetRangeEndReached(key); count++) {
        ReplyWithString(context, ZsetRangeCurrentElement(key, NULL));
        ZsetRangePrev(key);
    }
    ReplySetArrayLength(context, count);
    return 0;
}

/* The database's keys after a name, in order. */
static void note_key(P context, P name, P key, P names) { DictSet(names, name, NULL); }
COMMAND(keys_after) {
    AutoMemory(context);
    P name, names = CreateDict(context), cursor = ScanCursorCreate();
    long count = 0;
    while (Scan(context, cursor, note_key, names)) {}
    ScanCursorDestroy(cursor);
    P place = DictIteratorStart(names, ">", argv[1]);
    ReplyWithArray(context, POSTPONED);
    for (; (name = DictNext(context, place, NULL)); count++) ReplyWithString(context, name);
    ReplySetArrayLength(context, count);
    DictIteratorStop(place);
    return 0;
}

/* Timers, threads and blocked clients. */

static void ring(P context, P data) { FreeCallReply(Call(context, "INCR", "!c", "rung")); }
COMMAND(later) { return CreateTimer(context, number(argv[1]), ring, NULL), ReplyWithNull(context); }

static uint64_t stopping;
static void stop_twice(P context, P data) {
    for (int round = 0; round < 2; round++) {
        const char *outcome = StopTimer(context, stopping, NULL) ? "refused" : "stopped";
        FreeCallReply(Call(context, "RPUSH", "!cc", "stops", outcome));
    }
}
COMMAND(stop_self) {
    stopping = CreateTimer(context, 0, stop_twice, NULL);
    return ReplyWithNull(context);
}

static void *count_in_thread(P blocked) {
    P context = GetThreadSafeContext(blocked);
    for (int round = 0; round < 50; round++) {
        ThreadSafeContextLock(context);
        FreeCallReply(Call(context, "INCR", "!c", "counted"));
        ThreadSafeContextUnlock(context);
    }
    ReplyWithCString(context, "done");
    FreeThreadSafeContext(context);
    UnblockClient(blocked, NULL);
    return NULL;
}
COMMAND(in_thread) {
    pthread_t thread;
    pthread_create(&thread, NULL, count_in_thread, BlockClient(context, NULL, NULL, NULL, 0));
    return pthread_detach(thread);
}

/* It logs each count, so a test knows what the thread was told. */
static void *count_for_ever(P unused) {
    for (P context = GetThreadSafeContext(NULL);; usleep(1000)) {
        ThreadSafeContextLock(context);
        P reply = Call(context, "INCR", "!c", "counted");
        Log(context, "notice", "counted %lld", CallReplyInteger(reply));
        FreeCallReply(reply);
        ThreadSafeContextUnlock(context);
    }
}

COMMAND(if_reached) {
    Number *tally = tally_at(context, argv[1]);
    return tally && *tally >= number(argv[2]) ? ReplyWithLongLong(context, *tally) : 1;
}
COMMAND(too_late) { return tally_at(context, argv[1]), ReplyWithCString(context, "timed out"); }
static void on_disconnect(P context, P blocked) { disconnections++; }
/* key count timeout */
COMMAND(await) {
    P blocked = BlockClientOnKeys(
        context, if_reached, too_late, NULL, number(argv[3]), argv + 1, 1, NULL);
    SetDisconnectCallback(blocked, on_disconnect);
    return 0;
}

/* key: waits for it, and then tries to wait again. */
COMMAND(await_twice) {
    return BlockClientOnKeys(context, await_twice, too_late, NULL, 0, argv + 1, 1, NULL), 0;
}

static int on_event(P context, int type, const char *event, P key) {
    return FreeCallReply(Call(context, "RPUSH", "!ccs", "events", event, key)), 0;
}

/* Settings and INFO. */

static Number get_step(const char *name, P data) { return step; }
static int set_step(const char *name, Number value, P data, P *error) {
    if (value == 13) return *error = CreateString(NULL, "unlucky", 7), 1;
    return step = value, 0;
}
static void write_info(P info, int for_crash) {
    InfoAddSection(info, "counts");
    InfoAddFieldLongLong(info, "tallies", live_tallies);
    InfoAddFieldLongLong(info, "additions", additions);
    InfoAddFieldLongLong(info, "disconnections", disconnections);
}

/* Its argument may be `listen`, `count`, `json`, `refuse` or `fork`. */
int RedisModule_OnLoad(P context, P *argv, int argc) {
    int (*get_api)(const char *, P) = *(P *)context;
#define FETCH(result, name, ...) get_api("RedisModule_" #name, &name);
    FUNCTIONS(FETCH)
    const char *mode = argc ? text(argv[0]) : "";
    SetModuleAttribs(context, "example", 3, 1);
    Log(context, "notice", "started with %d argument(s)\n", argc);
    if (!strcmp(mode, "refuse")) return 1;
    if (!strcmp(mode, "fork")) Fork(NULL, NULL);
    if (!strcmp(mode, "listen")) SubscribeToKeyspaceEvents(context, 1 << 3 | 1 << 8, on_event);
    if (!strcmp(mode, "count")) pthread_create(&(pthread_t){0}, NULL, count_for_ever, NULL);
    if (!strcmp(mode, "json")) CreateCommand(context, "JSON.GET", get, "readonly", 1, 1, 1);

    struct { uint64_t version; P callbacks[8]; int aux_triggers; } methods = {
        2,
        {load_tally, save_tally, NULL, size_of_tally, NULL, free_tally, load_additions,
         save_additions},
        2,
    };
    tally_type = CreateDataType(context, "ex-tally0", 1, &methods);
    RegisterNumericConfig(context, "step", 1, 0, 1, 100, get_step, set_step, NULL, NULL);
    LoadConfigs(context);
    RegisterInfoFunc(context, write_info);
    SubscribeToServerEvent(context, (Event){2, 1}, on_flush);

    CreateCommand(context, "ex.add", add, "write deny-oom", 1, 1, 1);
    CreateCommand(context, "ex.get", get, "readonly", 1, 1, 1);
    CreateCommand(context, "ex.sum", sum, "readonly getkeys-api", 0, 0, 0);
    CreateCommand(context, "ex.await", await, "readonly", 1, 1, 1);
    SetCommandACLCategories(GetCommand(context, "ex.get"), "read");
#define PLAIN(name) CreateCommand(context, "ex." #name, name, "", 0, 0, 0);
    PLAIN(call) PLAIN(replicate) PLAIN(shout) PLAIN(splice) PLAIN(exchange) PLAIN(below)
    PLAIN(keys_after) PLAIN(later) PLAIN(in_thread) PLAIN(shapes) PLAIN(await_twice) PLAIN(repeat)
    PLAIN(stop_self)
    CreateCommand(context, "ex.bad", NULL, "", 0, 0, 0);
#define BAD(name) CreateSubcommand(GetCommand(context, "ex.bad"), #name, name, "", 0, 0, 0);
    BAD(forks) BAD(says_half) BAD(says_nothing) BAD(uses_freed)
    return 0;
}
