/* store_fixture.h: a store in a directory of its own, for the tests of src/store and src/report. */
#pragma once

#include <errno.h>
#include <ftw.h>
#include <setjmp.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/text.h"
#include "store/history.h"
#include "store/internal.h"

/* Last, because it defines fail() as a macro. */
#include <cmocka.h>

static char top[64], state[80];
static Store *store;

#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, open_store, remove_store)

#define assert_contains(text, part)                                                                                    \
    do {                                                                                                               \
        const char *text_ = or_else((text), "");                                                                       \
        if (!strstr(text_, (part)))                                                                                    \
            fail_msg("\"%s\" lacks \"%s\"", text_, (part));                                                            \
    } while (0)

/* Lent until the next call. */
static inline const char *in_state(const char *name) {
    static char path[160];
    (void)snprintf(path, sizeof path, "%s/%s", state, name);
    return path;
}

/* The kernel then refuses every write past SIZE, in any file. */
static inline void limit_files(rlim_t size) {
    struct rlimit limit;
    (void)signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = MIN(size, limit.rlim_max);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static inline void reopen(StoreMode mode) {
    CLEANUP_FREE char *error = NULL;
    store_close(MOVE(store));
    if (store_open(state, mode, &store, &error) < 0)
        fail_msg("%s", error);
    else
        store->counts_ids = true;
}

static inline int open_store(UNUSED void **unused) {
    (void)snprintf(top, sizeof top, "/tmp/reapd store?#%%-XXXXXX");
    if (!mkdtemp(top) || chmod(top, 0755) < 0)
        return -1;
    (void)snprintf(state, sizeof state, "%s/state", top);
    reopen(STORE_WRITE);
    return 0;
}

static inline int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                               UNUSED struct FTW *walk) {
    return remove(path);
}

static inline int remove_store(UNUSED void **unused) {
    limit_files(RLIM_INFINITY);
    store_close(MOVE(store));
    loop_free();
    return nftw(top, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static inline Record *web_record(ActionType action, Result result) {
    Record *record = record_new(action, result);
    record->cluster = xstrdup("prod");
    record->kind = KIND_DEPLOYMENT;
    record->namespace = xstrdup("shop");
    record->name = xstrdup("web");
    record->uid = xstrdup("uid-web");
    record->policy = xstrdup("default");
    record->reason = xstrdup("CrashLoopBackOff");
    record->message = xstrdup("3 of 3 pods in CrashLoopBackOff");
    return record;
}

typedef struct Saving {
    StoreJob job;
    const Record *record;
    int own_error; /* returned after the record is written */
    int64_t id;
    int answers, result;
} Saving;

static inline int write_saving(Store *into, StoreJob *job) {
    Saving *saving = CONTAINER_OF(job, Saving, job);
    int r = store_save_record(into, saving->record, &saving->id);
    return r < 0 ? r : saving->own_error;
}

static inline void saving_done(StoreJob *job, int result) {
    Saving *saving = CONTAINER_OF(job, Saving, job);
    saving->answers++;
    saving->result = result;
}

static inline void start_saving(Saving *saving, const Record *record, bool insists) {
    *saving = (Saving){ .job = { .write = write_saving, .done = saving_done, .insists = insists }, .record = record };
    store_queue(store, &saving->job);
}

static inline int64_t save(const Record *record) {
    Saving saving;
    start_saving(&saving, record, false);
    assert_int_equal(store_flush(store), 0);
    assert_int_equal(saving.result, 0);
    return saving.id;
}

static inline int list_id(void *userdata, const Record *record) {
    Buffer *ids = userdata;
    buffer_printf(ids, "%s%d", ids->size > 0 ? " " : "", (int)record->id);
    return 0;
}

static inline void assert_ids(RecordFilter filter, const char *expected) {
    CLEANUP_BUFFER Buffer ids = { 0 };
    assert_int_equal(store_each_record(store, &filter, list_id, &ids), 0);
    assert_string_equal(or_else(ids.data, ""), expected);
}

static inline bool store_is_idle(UNUSED void *userdata) {
    return !store_backlog(store);
}

static inline bool store_is_well(UNUSED void *userdata) {
    return !store_backlog(store) && !store_trouble(store);
}

static inline bool not_yet(UNUSED void *userdata) {
    return false;
}

static inline void run_for(Usec duration) {
    (void)loop_run_until(not_yet, NULL, duration);
}
