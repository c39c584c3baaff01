/* enrolment.h: the kubeconfig that enroll writes, which also remembers how it was run. */
#pragma once

#include "kube/kubeconfig.h"
#include "reapctl/account.h"

/* The text of a kubeconfig for the server and the token of SETTINGS. */
const char *enrolment_text(const Kubeconfig *settings, const char *context, const Account *account);
/* Whether enroll wrote the file at PATH. If so, and it can still be read, *RET has its account. */
bool enrolment_recall(const char *path, Account *ret);

/* Makes the directory if need be, and finds out whether a file can be written there. */
void enrolment_prepare(const char *path);
/* Whether the file at PATH is already what enrolment_stage would write, with its mode and owner. */
bool enrolment_is_written(const char *text, const char *path, const char *state_directory);
/* Writes a file for the owner of STATE_DIRECTORY to read. STAGED is a template, as for mkstemp. */
int enrolment_stage(const char *text, char *staged, const char *state_directory);
int enrolment_commit(const char *staged, const char *path); /* puts it in place */
