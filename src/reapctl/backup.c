/* reapctl backup */
#include "store/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "reapctl/session.h"

/* A copy of a whole state directory is first made into one file. */
static int open_directory(const char *path) {
    CLEANUP_FREE char *error = NULL;
    int fd = backup_open(path, &(BackupSummary){ 0 }, &error);
    if (fd < 0)
        die(EXIT_FAILURE, "%s", error);
    return fd;
}

static int open_backup(const char *path) {
    struct stat file;
    const char *log = textf("%s-wal", path);
    if (stat(log, &file) == 0 && file.st_size > 0)
        die(EXIT_FAILURE, "%s may lack what is in %s; name the directory that holds both", path, log);
    int fd = stat(path, &file) == 0 && S_ISDIR(file.st_mode) ? open_directory(path) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        die(EXIT_FAILURE, "cannot read %s: %s", path, strerror(errno));
    return fd;
}

static void print_summary(const Invocation *invocation, const char *path, const BackupSummary *summary) {
    bool restored = flag_given(invocation, "restore");
    if (invocation->json) {
        CLEANUP_JSON json_object *json = JSON_STRINGS("file", path);
        json_set_integer(json, "records", summary->records);
        json_set_count(json, "pauses_kept", restored ? summary->pauses_kept : -1);
        json_set_string(json, "replaced", summary->replaced);
        print_json(json);
        return;
    }
    print_line("%s %" PRId64 " record%s %s %s.", restored ? "Restored" : "Saved", summary->records,
               plural(summary->records), restored ? "from" : "to", path);
    if (summary->pauses_kept)
        print_line("Kept %" PRId64 " pause%s of this host too.", summary->pauses_kept, plural(summary->pauses_kept));
    if (summary->replaced)
        print_line("What was there before is now in %s.", summary->replaced);
    if (restored)
        print_line("To see what reapd would do: reapctl reload --dry-run. To start it: systemctl start reapd");
}

static int run(const Invocation *invocation) {
    if (invocation->cluster || invocation->namespace)
        usage_error(invocation, "a backup is always of every cluster and namespace");
    if (isempty(invocation->words[0]) || streq(invocation->words[0], "-"))
        usage_error(invocation, "backup takes the name of a file");

    const char *directory = load_daemon_config(invocation)->state_directory;
    CLEANUP_FREE char *path = path_absolute(invocation->words[0]), *error = NULL;
    BackupSummary summary = { 0 };
    /* The backup is opened first, since the service user may not be able to. */
    CLEANUP_CLOSE int fd = flag_given(invocation, "restore") ? open_backup(path) : -1;
    if (fd >= 0)
        become_owner(directory);
    int r = fd >= 0 ? backup_restore(directory, fd, path, &summary, &error)
                    : backup_write(directory, path, &summary, &error);
    if (r < 0)
        die(EXIT_FAILURE, "%s%s", error, fd >= 0 && r == -EBUSY ? ". Stop it first: systemctl stop reapd" : "");
    print_summary(invocation, path, &summary);
    free(summary.replaced);
    return 0;
}

const Command command_backup = {
    .name = "backup",
    .arguments = "FILE",
    .summary = "Save the database and the captured logs, or put them back",
    .details = "Writes a new FILE that only you can read, whether or not reapd runs. The configuration and the "
               "credentials are not in it.\nFor --restore, stop reapd first. What it replaces is kept, and so are the "
               "pauses of this host.",
    .flags = FLAGS({ "restore", NULL, "Put FILE back, on this host or a new one" }),
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
