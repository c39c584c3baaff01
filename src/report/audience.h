/* audience.h: which [Notify] sections hear of what. One with Namespaces or a NamespaceSelector is a team's, and hears
 * of nothing outside those namespaces. */
#pragma once

#include "config/config.h"
#include "store/history.h"

/* CLUSTER is NULL for what concerns all clusters, and NAMESPACE for what lies in none. */
bool notify_wants_place(Store *store, const Config *config, const NotifyConfig *notify, const char *cluster,
                        const char *namespace);
bool notify_wants_record(Store *store, const Config *config, const NotifyConfig *notify, const Record *record);

/* Selectors go by labels that are kept in the store, since a record may be made while there is no view. */
bool notify_needs_labels(const Config *config);
void notify_remember_namespace(Store *store, const char *cluster, const char *name, Labels labels);
void notify_forget_namespace(Store *store, const char *cluster, const char *name);
