#include "store/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "store/internal.h"

#define STAGING "restoring"

/* In the order in which they leave. They arrive in the opposite order, so a database is never there without its log. */
static const char *const state_files[] = { DATABASE_NAME, DATABASE_NAME "-wal", DATABASE_NAME "-shm", LOGS_DIRECTORY };

static int count_records(Store *store, BackupSummary *summary) {
    return sql_integer(store, "SELECT count(*) FROM records", NO_VALUES, &summary->records);
}

static int copy_store(Store *store, const char *path, BackupSummary *summary, char **error) {
    int r = sql_run(store, "VACUUM INTO ?", VALUES(TEXT(path)));
    if (r < 0)
        return fail(error, r, "%s", store->failure);

    Store copy = { .statements.key = SET_BY_STRING };
    int code = sqlite3_open_v2(path, &copy.db, SQLITE_OPEN_READWRITE, NULL);
    r = code == SQLITE_OK ? logs_pack(store, &copy) : sql_failed(&copy, code);
    if (r >= 0)
        r = count_records(&copy, summary);
    sql_disconnect(&copy);
    CLEANUP_FREE char *cause = copy.failure;
    return r < 0 ? fail(error, r, "%s", cause) : 0;
}

/* A read transaction is open while SQLite copies, so the copy goes to a local disk. The final place may stall. */
int backup_open(const char *directory, BackupSummary *ret, char **error) {
    CLEANUP(store_closep) Store *store = NULL;
    int r = store_open(directory, STORE_READ, &store, error);
    if (r < 0)
        return r;
    if (faccessat(store->directory_fd, DATABASE_NAME, F_OK, 0) < 0)
        return fail(error, -ENOENT, "there is no database in %s", directory);
    if (faccessat(store->directory_fd, LOGS_DIRECTORY, R_OK | X_OK, 0) < 0 && errno != ENOENT)
        return fail(error, -EACCES, "cannot read the captured logs in %s: %s; try sudo", directory, strerror(errno));

    const char *temporary = or_else(getenv("TMPDIR"), "/var/tmp");
    CLEANUP_FREE char *parent = path_absolute(temporary), *scratch = xasprintf("%s/reapd-XXXXXX", parent);
    if (!mkdtemp(scratch))
        return fail(error, -errno, "cannot write to %s: %s. Set TMPDIR to another directory", parent, strerror(errno));
    CLEANUP_FREE char *path = xasprintf("%s/backup", scratch), *cause = NULL;
    r = copy_store(store, path, ret, &cause);
    if (r >= 0 && (r = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        r = fail(&cause, -errno, "%s", strerror(errno));
    unlink(path);
    rmdir(scratch);
    return r < 0 ? fail(error, r, "cannot copy %s to %s (TMPDIR): %s", directory, parent, cause) : r;
}

static int copy_file(int from, int to) {
    for (;;) {
        char chunk[65536];
        ssize_t size = read(from, chunk, sizeof chunk);
        if (size <= 0)
            return size < 0 ? -errno : 0;
        for (ssize_t done = 0, more = 0; done < size; done += more)
            if ((more = write(to, chunk + done, (size_t)(size - done))) < 0)
                return -errno;
    }
}

int backup_write(const char *directory, const char *path, BackupSummary *ret, char **error) {
    struct stat file;
    /* Whoever forgets --restore must not lose the backup. */
    if (lstat(path, &file) == 0)
        return fail(error, -EEXIST, "%s exists, and a backup replaces no file. To put it back, add --restore", path);
    CLEANUP_CLOSE int copy = backup_open(directory, ret, error);
    if (copy < 0)
        return copy;

    CLEANUP_FREE char *staged = path_beside(path, ".reapd-XXXXXX");
    CLEANUP_CLOSE int fd = mkostemp(staged, O_CLOEXEC);
    if (fd < 0)
        return fail(error, -errno, "cannot write %s: %s", path, strerror(errno));
    int r = copy_file(copy, fd);
    if (r >= 0 && (fsync(fd) < 0 || rename(staged, path) < 0 || syncfs(fd) < 0))
        r = -errno;
    if (r < 0)
        unlink(staged);
    return r < 0 ? fail(error, r, "cannot back up %s to %s: %s", directory, path, strerror(-r)) : 0;
}

/* SQLite would take an empty file for a new database, and fill a last page that was cut short with zeros. */
static int check_header(int fd, char **error) {
    unsigned char header[72] = { 0 };
    if (pread(fd, header, sizeof header, 0) < 0 || memcmp(header + 68, "reap", 4) != 0)
        return fail(error, -EMEDIUMTYPE, "it is not a backup of reapd");
    return lseek(fd, 0, SEEK_END) % MAX(header[16] << 8, 1) == 0 ? 0 : -EBADMSG;
}

static int check_row(UNUSED void *userdata, sqlite3_stmt *row) {
    return streq(sql_text(row, 0), "ok") ? 0 : -EBADMSG;
}

static int copy_pause(void *store, sqlite3_stmt *row) {
    return sql_run(store, "REPLACE INTO notes VALUES ('', 'pause', ?, ?)",
                   VALUES(TEXT(sql_text(row, 0)), TEXT(sql_text(row, 1))));
}

/* Only a person or its time ends a pause. The present database may be damaged, and is then passed over. */
static int64_t keep_pauses(const char *directory, Store *restored) {
    CLEANUP(store_closep) Store *present = NULL;
    int before = sqlite3_total_changes(restored->db);
    if (store_open(directory, STORE_READ, &present, NULL) >= 0)
        (void)sql_each(present, "SELECT key, value FROM notes WHERE cluster = '' AND topic = 'pause'", NO_VALUES,
                       copy_pause, restored);
    return sqlite3_total_changes(restored->db) - before;
}

/* Makes a state directory of the backup, at STAGING. */
static int unpack(const Store *locked, const char *staging, int from, BackupSummary *summary, char **error) {
    int r = directory_create_subdirectory(locked, STAGING, 0700);
    int fd = r < 0
                 ? r
                 : openat(locked->directory_fd, STAGING "/" DATABASE_NAME, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (r >= 0)
        r = fd < 0 ? -errno : copy_file(from, fd);
    r = r < 0 ? fail(error, r, "%s", strerror(-r)) : check_header(fd, error);
    closep(&fd);

    CLEANUP(store_closep) Store *store = NULL;
    if (r >= 0)
        r = store_open(staging, STORE_WRITE, &store, error);
    if (r < 0)
        return r;
    r = store->writable ? sql_each(store, "PRAGMA integrity_check(1)", NO_VALUES, check_row, NULL) : -EIO;
    if (r >= 0)
        r = count_records(store, summary);
    if (r >= 0)
        summary->pauses_kept = keep_pauses(locked->directory, store);
    return r < 0 ? fail(error, r, "%s", or_else(store->failure, strerror(-r))) : 0;
}

static int move_file(const char *from, const char *to, const char *name) {
    CLEANUP_FREE char *old = xasprintf("%s/%s", from, name), *new = xasprintf("%s/%s", to, name);
    return rename(old, new) == 0 || errno == ENOENT ? 0 : -errno;
}

static int put_in_place(const Store *locked, const char *staging, BackupSummary *summary, char **error) {
    CLEANUP_FREE char *replaced = xasprintf("%s/replaced-XXXXXX", locked->directory);
    int r = syncfs(locked->directory_fd) == 0 && mkdtemp(replaced) ? 0 : -errno;
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(state_files); i++)
        r = move_file(locked->directory, replaced, state_files[i]);
    for (size_t i = ELEMENTSOF(state_files); r >= 0 && i > 0; i--)
        r = move_file(staging, locked->directory, state_files[i - 1]);
    if (r >= 0 && fsync(locked->directory_fd) < 0)
        r = -errno;
    if (r < 0)
        return fail(error, r, "%s. What is missing in %s is in %s", strerror(-r), locked->directory, replaced);
    summary->replaced = rmdir(replaced) < 0 ? MOVE(replaced) : NULL;
    return 0;
}

static int remove_file(const char *path, UNUSED const struct stat *file, UNUSED int type, UNUSED struct FTW *walk) {
    return remove(path);
}

int backup_restore(const char *directory, int fd, const char *name, BackupSummary *ret, char **error) {
    CLEANUP_FREE char *path = xstrdup(directory), *staging = xasprintf("%s/" STAGING, directory), *cause = NULL;
    Store locked = { .mode = STORE_WRITE, .directory = path, .directory_fd = -1 };
    int r = directory_open(&locked, error);
    UNUSED CLEANUP_CLOSE int lock = locked.directory_fd;
    if (r < 0)
        return r;

    nftw(staging, remove_file, 4, FTW_DEPTH | FTW_PHYS);
    r = unpack(&locked, staging, fd, ret, &cause);
    if (r == -EBADMSG)
        text_set(&cause, "it is damaged or cut short");
    if (r == -EPROTONOSUPPORT)
        text_set(&cause, "it is from a newer release of reapd");
    if (r < 0)
        text_setf(&cause, "%s. Nothing was changed", cause);
    else
        r = put_in_place(&locked, staging, ret, &cause);
    nftw(staging, remove_file, 4, FTW_DEPTH | FTW_PHYS);
    return r < 0 ? fail(error, r, "cannot restore %s: %s", name, cause) : 0;
}
