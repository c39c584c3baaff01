#include <sys/inotify.h>
#include <sys/wait.h>

#include "base/file.h"
#include "store/notes.h"

#include "store_fixture.h"

static const char *program;

static int mode_of(const char *name) {
    struct stat status;
    return stat(in_state(name), &status) < 0 ? -1 : (int)(status.st_mode & 07777);
}

static Record *record_with_logs(void) {
    Record *record = web_record(ACTION_SCALE_DOWN, RESULT_DONE);
    record->logs = json_new_array();
    json_set_string(json_append(record->logs, json_new_object()), "text", "password=hunter2");
    return record;
}

/* The names and bytes of the database's files. */
static Buffer snapshot(void) {
    Buffer all = { 0 };
    static const char *const names[] = { "reapd.db", "reapd.db-wal", "reapd.db-shm", "reapd.db-journal" };
    ARRAY_FOREACH(name, names, ELEMENTSOF(names)) {
        FILE *file = fopen(in_state(*name), "rb");
        if (!file)
            continue;
        buffer_printf(&all, "%s", *name);
        char block[4096];
        while (!feof(file) && !ferror(file))
            buffer_add(&all, block, fread(block, 1, sizeof block, file));
        (void)fclose(file);
    }
    return all;
}

static void test_modes_do_not_depend_on_the_umask(void **unused) {
    static const mode_t umasks[] = { 0, 077 };
    ARRAY_FOREACH(mask, umasks, ELEMENTSOF(umasks)) {
        mode_t before = umask(*mask);
        assert_int_equal(remove_store(unused) + open_store(unused), 0);
        CLEANUP(record_freep) Record *record = record_with_logs();
        save(record);
        umask(before);

        assert_int_equal(mode_of("."), 0750);
        assert_int_equal(mode_of("reapd.db"), 0640);
        assert_int_equal(mode_of("reapd.db-wal"), 0640);
        assert_int_equal(mode_of("reapd.db-shm"), 0640);
        assert_int_equal(mode_of("logs"), 0700);
        assert_int_equal(mode_of("logs/1.json"), 0600);
        CLEANUP_BUFFER Buffer shared = snapshot();
        assert_null(memmem(shared.data, shared.size, "hunter2", 7));
    }
}

/* Runs in a process of its own. Exits with the newest id, plus 100 if the logs could be read. */
static int read_as_group_member(const char *directory) {
    CLEANUP(store_closep) Store *reader = NULL;
    CLEANUP(record_freep) Record *record = NULL;
    if ((geteuid() == 0 && setuid(65534) < 0) || store_open(directory, STORE_READ, &reader, NULL) < 0 ||
        store_find_record(reader, &(RecordFilter){ 0 }, &record) < 0)
        return 0;
    return (int)record->id + (record->logs ? 100 : 0);
}

/* Root becomes another user of the same group. Anyone else takes a group member's rights for a moment. */
static void set_owner_rights(bool full) {
    static const struct {
        const char *name;
        mode_t full, member;
    } files[] = { { ".", 0750, 0550 },
                  { "reapd.db", 0640, 0440 },
                  { "reapd.db-wal", 0640, 0440 },
                  { "reapd.db-shm", 0640, 0440 },
                  { "logs", 0700, 0 } };
    if (geteuid() != 0)
        ARRAY_FOREACH(file, files, ELEMENTSOF(files))
            (void)chmod(in_state(file->name), full ? file->full : file->member);
}

static int newest_id_for_a_group_member(void) {
    set_owner_rights(false);
    pid_t child = fork();
    if (child == 0) {
        execl(program, program, state, NULL);
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    set_owner_rights(true);
    return WEXITSTATUS(status);
}

static void test_a_group_member_reads_history_but_not_logs(UNUSED void **unused) {
    CLEANUP(record_freep) Record *record = record_with_logs();
    save(record);
    assert_int_equal(newest_id_for_a_group_member(), 1);
    save(record);
    assert_int_equal(newest_id_for_a_group_member(), 2);
    store_close(MOVE(store));
    assert_int_equal(newest_id_for_a_group_member(), 2);

    /* As a backup of the one file is put back. */
    assert_int_equal(unlink(in_state("reapd.db-shm")), 0);
    assert_int_equal(newest_id_for_a_group_member(), 2);
    assert_int_equal(unlink(in_state("reapd.db-wal")), 0);
    assert_int_equal(newest_id_for_a_group_member(), 2);
}

static void test_a_killed_writer_loses_no_commit(UNUSED void **unused) {
    store_close(MOVE(store));
    loop_free();
    pid_t child = fork();
    if (child == 0) {
        reopen(STORE_WRITE);
        save(record_with_logs());
        (void)raise(SIGKILL);
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_int_equal(newest_id_for_a_group_member(), 1);
    reopen(STORE_WRITE);
    assert_ids((RecordFilter){ 0 }, "1");
}

static void test_a_reader_creates_nothing_and_cannot_write(UNUSED void **unused) {
    store_close(MOVE(store));
    assert_int_equal(nftw(state, remove_entry, 8, FTW_DEPTH), 0);
    reopen(STORE_READ);
    assert_ids((RecordFilter){ 0 }, "");

    CLEANUP(record_freep) Record *record = record_with_logs();
    Saving saving;
    start_saving(&saving, record, true);
    assert_int_equal(saving.answers, 0);
    assert_true(loop_run_until(store_is_idle, NULL, 5 * SECOND));
    assert_int_equal(saving.result, -EROFS);
    assert_int_equal(mode_of("."), -1);
}

static void test_there_is_one_writer(UNUSED void **unused) {
    Store *second = NULL;
    CLEANUP_FREE char *error = NULL;
    assert_int_equal(store_open(state, STORE_WRITE, &second, &error), -EBUSY);
    assert_contains(error, state);
}

static void assert_refused_untouched(StoreMode mode, const char *words) {
    CLEANUP_BUFFER Buffer before = snapshot();
    CLEANUP_FREE char *error = NULL;
    assert_true(store_open(state, mode, &store, &error) < 0);
    assert_contains(error, in_state("reapd.db"));
    assert_contains(error, words);
    CLEANUP_BUFFER Buffer after = snapshot();
    assert_int_equal(after.size, before.size);
    assert_memory_equal(after.data, before.data, before.size);
}

static void change_behind_its_back(const char *sql, bool leave_in_log) {
    store_close(MOVE(store));
    sqlite3 *db = NULL;
    assert_int_equal(sqlite3_open(in_state("reapd.db"), &db), SQLITE_OK);
    sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, (int)leave_in_log, NULL);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

static void test_a_newer_database_is_refused_untouched(UNUSED void **unused) {
    for (int leave_in_log = 0; leave_in_log <= 1; leave_in_log++) {
        change_behind_its_back(leave_in_log ? "PRAGMA user_version = 999" : "PRAGMA user_version = 998", leave_in_log);
        assert_refused_untouched(STORE_WRITE, leave_in_log ? "newer release of reapd (schema 999" : "(schema 998");
        assert_refused_untouched(STORE_READ, "newer release");
    }
}

static void test_a_foreign_database_is_refused_untouched(UNUSED void **unused) {
    change_behind_its_back("PRAGMA application_id = 0; PRAGMA journal_mode = DELETE", false);
    assert_refused_untouched(STORE_WRITE, "another program's");
    assert_refused_untouched(STORE_READ, "another program's");
}

static void scribble(long offset) {
    FILE *file = must(fopen(in_state("reapd.db"), "r+b"));
    assert_int_equal(fseek(file, offset, SEEK_SET), 0);
    assert_true(fputs("not what SQLite wrote here", file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static void test_a_damaged_database_is_refused_untouched(UNUSED void **unused) {
    store_close(MOVE(store));
    scribble(4096);
    assert_refused_untouched(STORE_WRITE, "is damaged");
    assert_int_equal(truncate(in_state("reapd.db"), 8192), 0);
    assert_refused_untouched(STORE_WRITE, "is damaged");
    scribble(0);
    assert_refused_untouched(STORE_WRITE, "is damaged");
    assert_refused_untouched(STORE_READ, "is damaged");
    assert_refused_untouched(STORE_WRITE, "Run reapctl backup --restore FILE");
}

static void test_a_backup_is_taken_over_without_a_journal_that_a_crash_could_leave(UNUSED void **unused) {
    /* VACUUM INTO writes its copy in this mode. */
    change_behind_its_back("PRAGMA journal_mode = DELETE", false);
    CLEANUP_CLOSE int watch = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    assert_true(inotify_add_watch(watch, state, IN_CREATE) >= 0);
    reopen(STORE_WRITE);

    char created[4096];
    ssize_t size = read(watch, created, sizeof created);
    assert_true(size > 0);
    assert_non_null(memmem(created, (size_t)size, "-wal", 4));
    assert_null(memmem(created, (size_t)size, "-journal", 8));
}

static void test_one_jobs_error_leaves_the_others_alone(UNUSED void **unused) {
    CLEANUP(record_freep) Record *plain = web_record(ACTION_SUSPEND, RESULT_DONE);
    CLEANUP(record_freep) Record *with_logs = record_with_logs();
    Saving first, bad, withdrawn, last;
    start_saving(&first, plain, false);
    start_saving(&bad, with_logs, true);
    bad.own_error = -EINVAL;
    start_saving(&withdrawn, plain, false);
    start_saving(&last, plain, false);
    store_queue(store, &first.job);
    store_unqueue(store, &withdrawn.job);
    assert_true(loop_run_until(store_is_idle, NULL, 5 * SECOND));

    assert_int_equal(first.answers + bad.answers + last.answers, 3);
    assert_int_equal(withdrawn.answers, 0);
    assert_int_equal(bad.result, -EINVAL);
    assert_null(store_trouble(store));
    assert_ids((RecordFilter){ .actions = BIT(ACTION_SUSPEND) }, "2 1");
    assert_ids((RecordFilter){ .actions = BIT(ACTION_SCALE_DOWN) }, "");
    assert_int_equal(mode_of("logs/2.json"), -1);
}

static json_object *numbered(int number) {
    json_object *note = json_new_object();
    json_set_integer(note, "n", number);
    return note;
}

static void list_note(void *userdata, const char *key, json_object *value) {
    buffer_printf(userdata, "%s=%s;", key, json_text(json_object_object_get(value, "n")));
}

static void assert_notes(const char *expected) {
    CLEANUP_BUFFER Buffer notes = { 0 };
    assert_int_equal(store_each_note(store, "prod", "pause", list_note, &notes), 0);
    assert_string_equal(or_else(notes.data, ""), expected);
}

static void test_notes_are_seen_at_once_and_outlive_the_process(UNUSED void **unused) {
    store_remember(store, "prod", "pause", "a", numbered(1));
    store_remember(store, "prod", "pause", "b", numbered(2));
    store_remember(store, "test", "pause", "a", numbered(3));
    reopen(STORE_WRITE);
    assert_notes("a=1;b=2;");

    store_remember(store, "prod", "pause", "a", NULL);
    store_remember(store, "prod", "pause", "b", numbered(4));
    store_remember(store, "prod", "pause", "b", numbered(5));
    assert_int_equal(store_backlog(store), 2);
    for (int saved = 0; saved <= 1; saved++) {
        assert_notes("b=5;");
        CLEANUP_JSON json_object *value = NULL;
        assert_int_equal(store_get_note(store, "prod", "pause", "a", &value), -ENOENT);
        assert_int_equal(store_get_note(store, "test", "pause", "a", &value), 0);
        assert_int_equal(json_get_integer(value, "n", 0), 3);
        reopen(STORE_READ);
    }
}

int main(int argc, char **argv) {
    program = argv[0];
    if (argc > 1)
        _exit(read_as_group_member(argv[1]));
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_modes_do_not_depend_on_the_umask),
        STORE_TEST(test_a_group_member_reads_history_but_not_logs),
        STORE_TEST(test_a_killed_writer_loses_no_commit),
        STORE_TEST(test_a_reader_creates_nothing_and_cannot_write),
        STORE_TEST(test_there_is_one_writer),
        STORE_TEST(test_a_newer_database_is_refused_untouched),
        STORE_TEST(test_a_foreign_database_is_refused_untouched),
        STORE_TEST(test_a_damaged_database_is_refused_untouched),
        STORE_TEST(test_a_backup_is_taken_over_without_a_journal_that_a_crash_could_leave),
        STORE_TEST(test_one_jobs_error_leaves_the_others_alone),
        STORE_TEST(test_notes_are_seen_at_once_and_outlive_the_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
