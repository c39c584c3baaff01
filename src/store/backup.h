/* backup.h: the state directory as one file, and back. The file is a copy of the database with one more table, for the
 * captured logs. */
#pragma once

#include "store/store.h"

typedef struct BackupSummary {
    int64_t records;
    /* After a restore: */
    int64_t pauses_kept;
    char *replaced; /* the directory that has the files which were there, or NULL */
} BackupSummary;

/* Returns the descriptor of a backup that has no name. */
int backup_open(const char *directory, BackupSummary *ret, char **error);
/* PATH is absolute, and must not exist. It takes no lock. */
int backup_write(const char *directory, const char *path, BackupSummary *ret, char **error);
/* FD has the backup, and NAME is for errors. Nothing is replaced unless it is whole. -EBUSY while reapd runs. */
int backup_restore(const char *directory, int fd, const char *name, BackupSummary *ret, char **error);
