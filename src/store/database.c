/* Connections to the database file. Nothing is written to it until a look that cannot write has found it ours. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "store/internal.h"

/* A larger file would delay the start by seconds; damage in it is found when it is read. */
#define FULL_CHECK_LIMIT ((off_t)64 * 1024 * 1024)
#define LOG_HEADER_SIZE 32

static off_t file_size(const Store *store, const char *name) {
    struct stat status;
    return fstatat(store->directory_fd, name, &status, 0) < 0 ? -errno : status.st_size;
}

static sqlite3_mem_methods usual_memory;

static void *allocate(int size) {
    return must(usual_memory.xMalloc(size));
}

static void *reallocate(void *pointer, int size) {
    return must(usual_memory.xRealloc(pointer, size));
}

/* Not every want of memory is an error code: a column would read as NULL. */
static void end_when_out_of_memory(void) {
    if (usual_memory.xMalloc || sqlite3_config(SQLITE_CONFIG_GETMALLOC, &usual_memory) != SQLITE_OK)
        return;
    sqlite3_mem_methods methods = usual_memory;
    methods.xMalloc = allocate;
    methods.xRealloc = reallocate;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
}

static int connect_to(Store *store, const char *uri, int flags) {
    sql_disconnect(store);
    errno = 0;
    int code = sqlite3_open_v2(uri, &store->db, flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL);
    must(store->db);
    if (code != SQLITE_OK)
        return sql_failed(store, code);
    /* A writer's wait is the whole loop's. */
    sqlite3_busy_timeout(store->db, store->mode == STORE_READ ? 5000 : 100);
    return 0;
}

static int connect_to_file(Store *store, const char *options, int flags) {
    CLEANUP_FREE char *directory = text_url_encode(store->directory);
    CLEANUP_FREE char *uri = xasprintf("file:%s/" DATABASE_NAME "?%s", directory, options);
    return connect_to(store, uri, flags);
}

static int connect_to_memory(Store *store) {
    int r = connect_to(store, ":memory:", SQLITE_OPEN_READWRITE);
    return r < 0 ? r : schema_migrate(store);
}

/* Left alone, SQLite would create the -wal and -shm files, or write to them, even to read. */
static int connect_without_writing(Store *store) {
    off_t log_size = file_size(store, DATABASE_NAME "-wal");
    bool has_log = log_size >= 0;
    /* A crash can leave a log that is only its header. SQLite cannot read that through a read-only index. */
    bool shared = has_log && log_size != LOG_HEADER_SIZE && store->mode == STORE_READ &&
                  file_size(store, DATABASE_NAME "-shm") >= 0;
    const char *options = shared ? "readonly_shm=1" : has_log ? "vfs=unix-none" : "immutable=1";

    int r = connect_to_file(store, options, SQLITE_OPEN_READONLY);
    if (r < 0)
        return r;
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (!shared) /* keeps the index of the log in memory */
        r = sql_script(store, "PRAGMA locking_mode = EXCLUSIVE");
    return r < 0 ? r : sql_script(store, "PRAGMA temp_store = MEMORY");
}

static int note_damage(void *userdata, sqlite3_stmt *row) {
    Store *store = userdata;
    int system_error = errno;
    if (streq(sql_text(row, 0), "ok"))
        return 0;
    text_set(&store->failure, "it fails SQLite's integrity check");
    return sql_damaged(store, system_error);
}

/* Leaves a connection that can be read, on success and on -ESTALE. */
static int inspect(Store *store, char **error) {
    off_t size = store->directory_fd < 0 ? -ENOENT : file_size(store, DATABASE_NAME);
    if (size < 0 && size != -ENOENT)
        return fail(error, (int)size, "%s", strerror((int)-size));

    bool empty = size <= 0;
    int r = 0;
    if (!empty) {
        r = connect_without_writing(store);
        if (r >= 0) {
            r = schema_check(store, &empty, error);
            if (r < 0 && r != -ESTALE)
                return r;
        }
        if (r >= 0 || r == -ESTALE) {
            bool thorough = store->mode == STORE_WRITE && size <= FULL_CHECK_LIMIT;
            int checked = thorough ? sql_each(store, "PRAGMA quick_check(1)", NO_VALUES, note_damage, store) : 0;
            r = checked < 0 ? checked : r;
        }
    }
    if (r >= 0 && empty)
        r = connect_to_memory(store);
    return r < 0 && r != -ESTALE ? fail(error, r, "%s", store->failure) : r;
}

/* For a new file or a backup. The switch would use a rollback journal, and one that a crash left stops every reader. */
static int switch_to_wal(Store *store) {
    int64_t in_wal = 0;
    int r = sql_integer(store, "SELECT journal_mode = 'wal' FROM pragma_journal_mode", NO_VALUES, &in_wal);
    return r < 0 || in_wal ? r : sql_script(store, "PRAGMA journal_mode = MEMORY; PRAGMA journal_mode = WAL");
}

static int connect_for_writing(Store *store) {
    sql_disconnect(store);

    /* SQLite gives the other two files the mode of the first, but only when it creates them. */
    static const char *const names[] = { DATABASE_NAME, DATABASE_NAME "-wal", DATABASE_NAME "-shm" };
    ARRAY_FOREACH(name, names, ELEMENTSOF(names)) {
        int fd = directory_create_file(store, *name, 0640);
        if (fd < 0)
            return disk_failed(store, fd);
        close(fd);
    }

    int r = connect_to_file(store, "mode=rw", SQLITE_OPEN_READWRITE);
    if (r < 0)
        return r;
    /* A member of the group cannot create the -wal and -shm files, and cannot read without them. */
    int persist = 1;
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    r = sql_script(store, "PRAGMA synchronous = FULL; PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY;"
                          "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 4194304");
    if (r >= 0)
        r = switch_to_wal(store);
    if (r >= 0)
        r = logs_unpack(store);
    if (r >= 0)
        r = schema_migrate(store);
    store->writable = r >= 0;
    return r;
}

int database_make_writable(Store *store) {
    if (store->writable)
        return 0;
    int r = connect_for_writing(store);
    if (r >= 0)
        return 0;

    /* Pauses and holds must still be read. */
    CLEANUP_FREE char *cause = xstrdup(store->failure);
    (void)inspect(store, NULL);
    text_set(&store->failure, cause);
    return r;
}

static int open_file(Store *store, char **cause) {
    int found = inspect(store, cause);
    if (store->mode == STORE_READ || (found < 0 && found != -ESTALE))
        return found;

    int r = database_make_writable(store);
    if (r < 0 && reserve_release(store))
        r = database_make_writable(store);
    /* A full or read-only disk may get better. Missing permissions will not. */
    if (r >= 0 || (found >= 0 && store->disk_failed && r != -EACCES && r != -EPERM && r != -ELOOP))
        return 0;
    return fail(cause, r, "%s", store->failure);
}

int database_open(Store *store, char **error) {
    end_when_out_of_memory();
    if (store->mode == STORE_TEMPORARY) {
        int r = connect_to_memory(store);
        store->writable = true;
        return r < 0 ? fail(error, r, "cannot make a temporary database: %s", store->failure) : 0;
    }

    int r = directory_open(store, error);
    if (r < 0)
        return r;
    CLEANUP_FREE char *cause = NULL;
    r = open_file(store, &cause);
    if (r >= 0)
        return 0;

    if (store->damaged)
        return fail(error, r,
                    "%s/" DATABASE_NAME " is damaged: %s. It was left as it is. Run reapctl backup --restore FILE, or "
                    "move %s/" DATABASE_NAME "* away to start with no history",
                    store->directory, cause, store->directory);
    bool denied = r == -EACCES && store->mode == STORE_READ;
    return fail(error, r, "cannot use %s/" DATABASE_NAME ": %s%s", store->directory, cause,
                denied ? ". Run this as root, or as a member of the group reapd" : "");
}
