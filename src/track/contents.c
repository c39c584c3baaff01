#include "track/contents.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"
#include "track/node.h"

Mask declared_roles(const Node *node, const char **ret_sign) {
    static const struct {
        const char *key, *value_prefix;
        Role role;
    } signs[] = {
        { "node-role.kubernetes.io/control-plane", "", ROLE_API_SERVER },
        { "node-role.kubernetes.io/master", "", ROLE_API_SERVER },
        { "node-role.kubernetes.io/etcd", "", ROLE_ETCD },
        { "node-role.kubernetes.io/controlplane", "", ROLE_API_SERVER }, /* RKE */
        { "node.kubernetes.io/microk8s-controlplane", "", ROLE_API_SERVER },
        { "node.k0sproject.io/role", "control-plane", ROLE_API_SERVER },
        { "kubernetes.io/role", "master", ROLE_API_SERVER },
        /* k3s and RKE2 remove the etcd member with the node. A server need not run an API server. */
        { "etcd.k3s.cattle.io/node-name", "", ROLE_ETCD },
        { "etcd.rke2.cattle.io/node-name", "", ROLE_ETCD },
        { "k3s.io/node-args", "[\"server\"", ROLE_CONTROLLERS },
        { "rke2.io/node-args", "[\"server\"", ROLE_CONTROLLERS },
    };
    Mask roles = 0;
    ARRAY_FOREACH(sign, signs, ELEMENTSOF(signs)) {
        const char *label = labels_get(node->object.labels, sign->key);
        if (!startswith(label ? label : labels_get(node->annotations, sign->key), sign->value_prefix) &&
            !node_taint(node, sign->key))
            continue;
        if (ret_sign && !roles)
            *ret_sign = sign->key;
        roles |= BIT(sign->role);
    }
    return roles;
}

char *data_of_pod(const Pod *pod, const View *volumes) {
    const PodExtras *extras = pod_extras(pod);
    const char *namespace = pod->object.namespace, *name = pod->object.name;
    if (extras->storage_system)
        return xasprintf("stores data for %s (pod %s/%s)", extras->storage_system, namespace, name);
    if (extras->host_data)
        return xasprintf("has the data of pod %s/%s on its own disk, in %s", namespace, name, extras->host_data);
    STRV_FOREACH(claim, extras->claims) {
        const Volume *volume = view_host_volume(volumes, namespace, *claim);
        if (volume)
            return xasprintf("holds the hostPath volume %s of pod %s/%s", volume->object.name, namespace, name);
    }
    return NULL;
}

char *data_of_pods(const Pod *pods, const View *volumes) {
    char *first = NULL;
    for (const Pod *pod = pods; pod; pod = LIST_NEXT(pod, neighbours))
        if (pod->extras && !pod->finished)
            text_keep_first(&first, data_of_pod(pod, volumes));
    return first;
}

char *data_declared(const Node *node) {
    static const struct {
        const char *key_prefix, *value_pattern, *system;
    } signs[] = {
        { "node.longhorn.io/", "*", "Longhorn" },
        { "openebs.io/engine", "*", "OpenEBS" },
        { "storagenode", "glusterfs", "GlusterFS" },
        { "ceph-osd", "enabled", "Ceph" },
        { "ceph-mon", "enabled", "Ceph" },
        { "cluster.ocs.openshift.io/openshift-storage", "*", "Ceph" },
        /* These drivers run only beside their storage daemon, and the annotation outlasts its pod. */
        { "csi.volume.kubernetes.io/nodeid", "*\"driver.longhorn.io\"*", "Longhorn" },
        { "csi.volume.kubernetes.io/nodeid", "*\"linstor.csi.linbit.com\"*", "LINSTOR" },
        { "csi.volume.kubernetes.io/nodeid", "*\"pxd.portworx.com\"*", "Portworx" },
    };
    const Labels places[] = { node->object.labels, node->annotations };
    const char *key, *value;
    ARRAY_FOREACH(place, places, ELEMENTSOF(places))
        for (const char *cursor = *place; labels_next(&cursor, &key, &value);)
            ARRAY_FOREACH(sign, signs, ELEMENTSOF(signs))
                if (startswith(key, sign->key_prefix) && fnmatch(sign->value_pattern, value, 0) == 0 &&
                    !streq(value, "false"))
                    return xasprintf("stores data for %s (%s)", sign->system, key);
    return NULL;
}

/* With or without its domain. Rook also writes the dots of a name as hyphens. */
static bool same_host(const char *a, const char *b) {
    size_t length = 0;
    while (a[length] && (tolower(a[length]) == tolower(b[length]) || (a[length] == '.' && b[length] == '-')))
        length++;
    if (!a[length] && !b[length])
        return true;
    bool is_short = !memchr(a, '.', length) && !consists_of(a, DIGITS ".");
    return is_short && ((a[length] == '.' && !b[length]) || (!a[length] && b[length] == '.'));
}

static bool goes_by(const Node *node, const char *name) {
    STRV_FOREACH(address, node->addresses)
        if (same_host(*address, name))
            return true;
    return same_host(node->object.name, name) ||
           same_host(or_else(labels_get(node->object.labels, HOSTNAME_KEY), "-"), name);
}

static bool admits(const Placement *placement, const Node *node) {
    ARRAY_FOREACH(term, placement->terms, placement->n_terms)
        if (selector_matches(*term, node->object.labels))
            return true;
    return false;
}

/* By one of its names, or by labels that no other node has; a zone with other nodes in it pins nothing. */
static bool pins(const Placement *placement, const Node *node, const Set *nodes) {
    STRV_FOREACH(name, placement->node_names)
        if (goes_by(node, *name))
            return true;
    if (!admits(placement, node))
        return false;
    const Node *other;
    SET_FOREACH(other, nodes)
        if (!uid_equal(other->object.uid, node->object.uid) && admits(placement, other))
            return false;
    return true;
}

char *data_pinned(const Node *node, const Set *volumes, const Pod *waiting, const Set *nodes) {
    char *first = NULL;
    const Volume *volume;
    SET_FOREACH(volume, volumes)
        if (volume->bound && pins(&volume->placement, node, nodes))
            text_keep_first(&first, xasprintf("holds the local volume %s", volume->object.name));

    for (const Pod *pod = waiting; pod; pod = LIST_NEXT(pod, neighbours)) {
        const PodExtras *extras = pod_extras(pod);
        /* Every DaemonSet has a pod that waits for a dead node. */
        bool needs_it = !pod->daemon || extras->storage_system || extras->host_data;
        if (needs_it && !pod->object.deleted && pins(&extras->placement, node, nodes))
            text_keep_first(&first,
                            xasprintf("is the host that pod %s/%s waits for", pod->object.namespace, pod->object.name));
    }
    return first;
}
