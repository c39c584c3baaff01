/* The guard on what a cluster needs in order to run or to heal. */
#include <fnmatch.h>

#include "rules/guards.h"

/* Those of the shipped reapd.conf, and the other names under which such software is installed. */
static const char *const namespaces[] = {
    "kube-system",
    "kube-public",
    "kube-node-lease",
    "openshift-*",
    "cattle-system",
    "longhorn-system",
    "openebs",
    "piraeus-datastore",
    "rook-ceph",
    "local-path-storage",
    "ceph-csi*",
    "mayastor",
    "topolvm-system",
    "portworx",
    "argocd",
    "flux-system",
    "cattle-fleet-*system",
    "metallb-system",
    "ingress-nginx",
    "traefik",
    "calico-system",
    "calico-apiserver",
    "tigera-operator",
    "kube-flannel",
    "cilium",
    "cilium-system",
    "kube-ovn",
};

static char *provides_storage(const Pod *pod) {
    if (pod_extras(pod)->storage_system)
        return xasprintf("it is a part of the storage system %s", pod_extras(pod)->storage_system);
    return pod->csi_controller ? xstrdup("it provisions or attaches the cluster's volumes") : NULL;
}

char *guard_known_infrastructure(const Facts *facts, UNUSED Usec *recheck) {
    ARRAY_FOREACH(pattern, namespaces, ELEMENTSOF(namespaces))
        if (fnmatch(*pattern, facts->object->namespace, 0) == 0)
            return xasprintf("the cluster needs what runs in the namespace %s", facts->object->namespace);

    char *why = as_pod(facts->object) ? provides_storage(as_pod(facts->object)) : NULL;
    ARRAY_FOREACH(replica, facts->replicas.items, facts->replicas.count)
        why = why ? why : provides_storage(replica->pod);
    return why;
}

static bool selects(const Service *service, const Pod *pod) {
    const char *key, *value;
    for (const char *cursor = service->selector; labels_next(&cursor, &key, &value);)
        if (!streq(labels_get(pod->object.labels, key), value))
            return false;
    return true;
}

/* Someone else writes the endpoints of a Service that has no selector, and they may name any pod. */
static bool may_serve(const Facts *facts, const Service *service) {
    if (service->external || (streq(service->object.namespace, "default") && streq(service->object.name, "kubernetes")))
        return false;
    ARRAY_FOREACH(replica, facts->replicas.items, facts->replicas.count)
        if (selects(service, replica->pod))
            return true;
    return as_pod(facts->object) && selects(service, as_pod(facts->object));
}

static void find_caller(const Set *callers, char *const *services, char **first) {
    const ApiCaller *caller;
    SET_FOREACH(caller, callers)
        STRV_FOREACH(service, caller->services)
            if (strv_contains(services, *service))
                text_keep_first(first, xasprintf("the API server calls it through the Service %s, for the %s %s",
                                                 *service, kind_info(caller->object.kind)->name, caller->object.name));
}

char *guard_called_by_api_server(const Facts *facts, UNUSED Usec *recheck) {
    Lookup lookup = guard_look_up(facts, (LookupQuery){ KIND_SERVICE, facts->object->namespace });
    if (!lookup.view)
        return cannot_tell("whether the API server calls it", lookup.error);

    CLEANUP_STRV char **services = NULL;
    const Service *service;
    SET_FOREACH(service, view_all(lookup.view, KIND_SERVICE))
        if (may_serve(facts, service)) {
            strv_addf(&services, "%s/%s", service->object.namespace, service->object.name);
        }

    char *called = NULL;
    const char *error = NULL;
    KIND_FOREACH(kind, services ? CALLER_KINDS : 0) {
        lookup = guard_look_up(facts, (LookupQuery){ kind });
        error = error ? error : lookup.error;
        if (lookup.view)
            find_caller(view_all(lookup.view, kind), services, &called);
    }
    return called ? called : cannot_tell("whether the API server calls it", error);
}
