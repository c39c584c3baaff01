/* enrolment.h: the kubeconfig that enroll writes, which also remembers how it was run. */
#pragma once

#include "reapctl/account.h"

/* What is not set is NULL. */
typedef struct Enrolment {
    Account account;
    const char *context;
    const char *server, *ca, *tls_server_name, *proxy;
    bool insecure;
    const char *token;
} Enrolment;

/* Whether enroll wrote the file at PATH. If so, and it can still be read, *RET has its account. */
bool enrolment_recall(const char *path, Account *ret);

/* Makes the directory if need be, and finds out whether a file can be written there. */
int enrolment_prepare(const char *path, char **error);
/* Whether the file at PATH is already what enrolment_stage would write, with its mode and owner. */
bool enrolment_is_written(const Enrolment *enrolment, const char *path, const char *state_directory);
/* Writes a hidden file beside PATH, for the owner of STATE_DIRECTORY to read. */
int enrolment_stage(const Enrolment *enrolment, const char *path, const char *state_directory, char **ret_staged,
                    char **error);
/* Puts it in place. With KEEP_OLD, the file at PATH is kept under the name *RET_BACKUP. */
int enrolment_commit(const char *staged, const char *path, bool keep_old, char **ret_backup, char **error);
