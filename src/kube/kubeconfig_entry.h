/* kubeconfig_entry.h: the inside of kubeconfig.h. Reads the fields of one cluster, user or context. */
#pragma once

#include "kube/kubeconfig.h"

/* The first error of a load is kept in *error, so that readers can go on without checking each field. */
typedef struct Entry {
    const char *file, *type, *name;
    json_object *fields;
    Kubeconfig *config;
    char **error;
} Entry;

/* Notes the present state of PATH. Called before reading it, so that no change is missed. */
void kubeconfig_depend(Kubeconfig *config, const char *path);

/* Adds the remedy to an error about a file that may not be read. */
void explain_denial(int code, const char *path, char **error);

void entry_fail(const Entry *entry, const char *key, const char *format, ...) PRINTF(3, 4);
/* NULL if the field is absent or empty. */
const char *entry_text(const Entry *entry, const char *key);
json_object *entry_value(const Entry *entry, const char *key, json_type type);
bool entry_flag(const Entry *entry, const char *key);
char **entry_list(const Entry *entry, const char *key);
/* The file that KEY names, or the base64 in KEY-data. */
char *entry_pem(const Entry *entry, const char *key);

void kubeconfig_read_user(const Entry *user, const Entry *cluster);
