#include "judge/allocations.h"

#include <fnmatch.h>

#include "base/address.h"
#include "base/text.h"

/* Annotations, labels and taints that their owner sets again by itself. The first pattern that matches decides, and
 * "!" marks one that is the operator's to set. */
const char *const annotations_of_others[] = {
    "reapd/off",
    "reapd/off-at",
    "reapd/intent",
    "reapd/restored-at",
    "reapd/repair",
    /* Calico: host and tunnel addresses */
    "projectcalico.org/*Addr",
    "projectcalico.org/*AddrV6",
    "projectcalico.org/IPv?Address",
    "projectcalico.org/Wireguard*",
    /* Cilium: pod ranges, and the router's, health and ingress addresses in them */
    "network.cilium.io/*",
    "io.cilium.network.*",
    /* flannel */
    "!flannel.alpha.coreos.com/*-overwrite",
    "!flannel.alpha.coreos.com/node-public-ip*",
    "flannel.alpha.coreos.com/*",
    /* OVN-Kubernetes: subnets, node IDs, and the addresses that follow from those */
    "!k8s.ovn.org/gateway-mtu-support",
    "k8s.ovn.org/*",
    /* Kube-OVN: the node's port on the join subnet */
    "!ovn.kubernetes.io/*_rate",
    "!ovn.kubernetes.io/tunnel_interface",
    "!ovn.kubernetes.io/node_networks",
    "ovn.kubernetes.io/*",
    /* Kilo */
    "kilo.squat.ai/wireguard-ip",
    NULL,
};

static const char *const labels_of_others[] = {
    /* kube-vip: the node that announces an address */
    "kube-vip.io/has-ip",
    "service-provided.kube-vip.io*",
    NULL,
};

static const char *const taints_of_others[] = {
    "node.kubernetes.io/*",           "node.cloudprovider.kubernetes.io/*",
    "ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler",
    "karpenter.sh/disrupt*",          NULL,
};

/* Names under which a tool that is not listed above may hand one value to one node at a time. */
static const char *const exclusive_names[] = {
    "*leader*", "*vip*", "*hostname", "*node[-_]id", "*nodeid", "*node[-_]index", "*mac", "*mac[-_]addr*", NULL,
};

static bool listed(const char *const *patterns, const char *key) {
    for (; *patterns; patterns++)
        if (fnmatch(*patterns + (**patterns == '!'), key, FNM_CASEFOLD) == 0)
            return **patterns != '!';
    return false;
}

/* The addresses and ranges in a value, be it a list or JSON. */
static size_t addresses_in(const char *value, Address **ret) {
    CLEANUP_STRV char **words = strv_split(value, WHITESPACE ",;=\"[]{}");
    size_t count = 0;
    STRV_FOREACH(word, words) {
        Address address = address_parse(*word);
        if (!address_is_range(address))
            address.prefix = address.bits;
        if (address.bits)
            *APPEND(*ret, count) = address;
    }
    return count;
}

static bool share_an_address(const Address *ours, size_t n_ours, const char *value) {
    CLEANUP_FREE Address *theirs = NULL;
    size_t n_theirs = addresses_in(value, &theirs);
    ARRAY_FOREACH(a, ours, n_ours)
        ARRAY_FOREACH(b, theirs, n_theirs)
            if (addresses_overlap(*a, *b))
                return true;
    return false;
}

typedef struct Others {
    const char *but; /* the name of the node at hand */
    const Set *nodes;
} Others;

/* Another node that has the value, if it is of a kind that two nodes might not be able to share. */
static const Node *holder_of_value(Others others, const char *key, const char *value) {
    CLEANUP_FREE Address *addresses = NULL;
    size_t count = addresses_in(value, &addresses);
    if (!count && !listed(exclusive_names, key))
        return NULL;

    const Node *node;
    SET_FOREACH(node, others.nodes) {
        const char *its = labels_get(node->object.labels, key);
        its = its ? its : labels_get(node->annotations, key);
        if (its && !streq(node->object.name, others.but) &&
            (streq(its, value) || share_an_address(addresses, count, its)))
            return node;
    }
    return NULL;
}

static void add_shared(json_object *keys, Others others, Labels pairs, const char *const *never_restored) {
    const char *key;
    const char *value;
    for (const char *cursor = pairs; labels_next(&cursor, &key, &value);)
        if (!listed(never_restored, key) && holder_of_value(others, key, value))
            json_set_bool(keys, key, true);
}

json_object *shared_keys(const Node *node, const Set *nodes) {
    json_object *keys = json_new_object();
    add_shared(keys, (Others){ node->object.name, nodes }, node->object.labels, labels_of_others);
    add_shared(keys, (Others){ node->object.name, nodes }, node->annotations, annotations_of_others);
    return keys;
}

static void note_taken(char ***taken, const char *what, const char *which, const Node *holder) {
    strv_addf(taken, "Its %s %s %s to node %s, and is left out", what, which,
              holder->object.damaged ? "may now belong" : "now belongs", holder->object.name);
}

static void copy_pairs(json_object *into, json_object *saved, bool labels, Others others, char ***taken) {
    const char *member = labels ? "labels" : "annotations";
    json_object *kept = json_set(into, member, json_new_object()), *pairs = json_get_object(saved, member);
    if (!pairs)
        return;
    json_object_object_foreach(pairs, key, value) {
        if (listed(labels ? labels_of_others : annotations_of_others, key))
            continue;
        bool shared = json_get_bool(json_get_object(saved, "shared"), key);
        const Node *holder = shared ? NULL : holder_of_value(others, key, or_else(json_get_string(pairs, key), ""));
        if (holder)
            note_taken(taken, labels ? "label" : "annotation", key, holder);
        else
            json_set(kept, key, json_object_get(value));
    }
}

/* A node that could not be decoded may have any range, and any provider ID. */
static const Node *holder_of_range(Others others, const char *range) {
    const Node *node;
    SET_FOREACH(node, others.nodes) {
        bool overlaps = node->object.damaged;
        STRV_FOREACH(its, node->pod_cidrs)
            overlaps |= addresses_overlap(address_parse(range), address_parse(*its));
        if (overlaps && !streq(node->object.name, others.but))
            return node;
    }
    return NULL;
}

/* A dual-stack node needs both of its ranges, so it gets all or none. */
static void copy_ranges(json_object *into, json_object *saved, Others others, char ***taken) {
    json_object *ranges = json_get_array(saved, "podCIDRs"), *range;
    JSON_FOREACH(range, ranges) {
        const Node *holder = holder_of_range(others, json_object_get_string(range));
        if (holder) {
            note_taken(taken, "pod range", json_object_get_string(range), holder);
            strv_add(taken, "Reboot the machine if it still has pods or routes in that range");
            return;
        }
    }
    json_set(into, "podCIDRs", json_object_get(ranges));
}

static void copy_provider_id(json_object *into, json_object *saved, Others others, char ***taken) {
    const char *id = json_get_string(saved, "providerID");
    const Node *node;
    SET_FOREACH(node, others.nodes)
        if (id && (node->object.damaged || streq(node->provider_id, id)) && !streq(node->object.name, others.but)) {
            note_taken(taken, "provider ID", id, node);
            return;
        }
    json_set_string(into, "providerID", id);
}

json_object *without_allocations(json_object *saved, const char *name, const Set *nodes, char ***taken) {
    const Others others = { name, nodes };
    json_object *copy = json_new_object(), *taint;
    copy_pairs(copy, saved, true, others, taken);
    copy_pairs(copy, saved, false, others, taken);

    json_object *taints = json_set(copy, "taints", json_new_array());
    JSON_FOREACH(taint, json_get_array(saved, "taints"))
        if (!listed(taints_of_others, or_else(json_get_string(taint, "key"), "")))
            json_append(taints, json_object_get(taint));

    copy_ranges(copy, saved, others, taken);
    copy_provider_id(copy, saved, others, taken);
    json_set_bool(copy, "unschedulable", json_get_bool(saved, "unschedulable"));
    json_set_string(copy, "created", json_get_string(saved, "created"));
    return copy;
}
