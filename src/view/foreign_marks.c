/* The marks by which other tools claim an object, or keep it from being disturbed. reapd-guards(7) lists them. */
#include <fnmatch.h>

#include "view/reduce.h"

typedef enum Meaning {
    OWNED,
    PROTECTED,
    OFFLINE,
    BUSY, /* the tool is at work on the node */
} Meaning;

typedef struct KnownMark {
    const char *key;   /* of a label, an annotation or a node's taint */
    const char *value; /* NULL is any but a clear no, "false" is any clear no, and "*" is any at all */
    Meaning meaning;
    Mask kinds;
    const char *source; /* the project that defines it */
} KnownMark;

#define NODE BIT(KIND_NODE)
#define POD (BIT(KIND_POD) | WORKLOAD_KINDS)

static const KnownMark known_marks[] = {
    { "node.beta.openyurt.io/autonomy", NULL, OFFLINE, NODE, "OpenYurt" },
    { "node.openyurt.io/autonomy-duration", "*", OFFLINE, NODE, "OpenYurt" },
    { "apps.openyurt.io/binding", NULL, OFFLINE, NODE | POD, "OpenYurt" },
    { "app-offline.kubeedge.io", NULL, OFFLINE, NODE | POD, "KubeEdge" },
    { "node-role.kubernetes.io/edge", NULL, OFFLINE, NODE, "KubeEdge" },

    { "cluster-autoscaler.kubernetes.io/safe-to-evict", "false", PROTECTED, POD, "Cluster Autoscaler" },
    { "cluster-autoscaler.kubernetes.io/scale-down-disabled", NULL, PROTECTED, NODE, "Cluster Autoscaler" },
    { "karpenter.sh/do-not-disrupt", NULL, PROTECTED, NODE | POD, "Karpenter" },
    { "karpenter.sh/do-not-evict", NULL, PROTECTED, NODE | POD, "Karpenter" },
    { "karpenter.sh/do-not-consolidate", NULL, PROTECTED, NODE | POD, "Karpenter" },
    { "descheduler.alpha.kubernetes.io/prefer-no-eviction", NULL, PROTECTED, POD, "descheduler" },
    { "drbd.linbit.com/ignore-fail-over", NULL, PROTECTED, POD, "Piraeus HA Controller" },
    { "policy.kruise.io/delete-protection", NULL, PROTECTED, POD, "OpenKruise" },
    { "remediation.medik8s.io/exclude-from-remediation", NULL, PROTECTED, NODE, "medik8s" },
    { "cluster.x-k8s.io/skip-remediation", NULL, PROTECTED, NODE, "Cluster API" },
    { "cluster.x-k8s.io/paused", NULL, PROTECTED, NODE, "Cluster API" },
    { "node.machine.sapcloud.io/preserve", NULL, PROTECTED, NODE, "Gardener" },

    { "weave.works/kured-reboot-in-progress", NULL, BUSY, NODE, "kured" },
    { "flatcar-linux-update.v1.flatcar-linux.net/reboot-in-progress", NULL, BUSY, NODE, "Flatcar" },
    { "machineconfiguration.openshift.io/state", "Working", BUSY, NODE, "OpenShift" },
    { "medik8s.io/remediation", NULL, BUSY, NODE, "medik8s" },
    { "medik8s.io/fence-agents-remediation", NULL, BUSY, NODE, "medik8s" },
    { "remediation.medik8s.io/self-node-remediation", NULL, BUSY, NODE, "medik8s" },
    { "remediation.medik8s.io/fence-agents-remediation", NULL, BUSY, NODE, "medik8s" },
    { "medik8s.io/drain", NULL, BUSY, NODE, "medik8s" },
    { "upgrade.cattle.io/node", "*", BUSY, BIT(KIND_POD), "System Upgrade Controller" },

    { "cluster.x-k8s.io/machine", "*", OWNED, NODE, "Cluster API" },
    { "machine.openshift.io/machine", "*", OWNED, NODE, "OpenShift" },
    { "metal3.io/uuid", "*", OWNED, NODE, "Metal3" },
    { "rke.cattle.io/machine", "*", OWNED, NODE, "Rancher" },
    { "node.gardener.cloud/machine-name", "*", OWNED, NODE, "Gardener" },
    { "machine-controller/owned-by", "*", OWNED, NODE, "Kubermatic" },
    { "karpenter.sh/nodepool", "*", OWNED, NODE, "Karpenter" },
    { "karpenter.sh/provisioner-name", "*", OWNED, NODE, "Karpenter" },
    { "cke.cybozu.com/rack", "*", OWNED, NODE, "CKE" },
    { "type", "virtual-kubelet", OWNED, NODE, "Virtual Kubelet" },
    { "operator-sdk/primary-resource", "*", OWNED, WORKLOAD_KINDS, "Operator SDK" },
    { "olm.owner", "*", OWNED, WORKLOAD_KINDS, "Operator Lifecycle Manager" },
    { "objectset.rio.cattle.io/owner-gvk", "*", OWNED, WORKLOAD_KINDS, "Rancher" },
    { "addonmanager.kubernetes.io/mode", "Reconcile", OWNED, WORKLOAD_KINDS, "the addon manager" },
    { "application", "spilo", OWNED, WORKLOAD_KINDS, "Zalando's Postgres operator" },
    { "strimzi.io/cluster", "*", OWNED, WORKLOAD_KINDS, "Strimzi" },
    { "app.oam.dev/name", "*", OWNED, WORKLOAD_KINDS, "KubeVela" },
    { "karmada.io/managed", NULL, OWNED, WORKLOAD_KINDS, "Karmada" },
};

/* These only apply manifests, and count on no pod. Any other value of a managed-by label names a controller. */
static const char *const deployers[] = {
    "helm*",      "tiller",    "argocd*",
    "argo-cd*",   "argo",      "flux*",
    "kustomize*", "kubectl*",  "fleet*",
    "terraform*", "opentofu",  "pulumi*",
    "ansible*",   "skaffold*", "tilt",
    "spinnaker",  "kapp*",     "tanka",
    "timoni",     "werf",      "cdk8s",
    "jsonnet",    "gitlab*",   "github*",
    "jenkins",    "gitops",    "kluctl",
    "quarkus",    "zarf",      "devspace*",
    "kubecfg",    "manual*",   "configmanagement.gke.io",
};

/* KEDA has a guard of its own, crashloop-operator only ever stopped the workload, and Flux 1 ran a helm-operator. */
static bool is_operator(const char *name) {
    return name && fnmatch("*operator*", name, FNM_CASEFOLD) == 0 && !startswith(name, "keda") &&
           !startswith(name, "crashloop") && !streq(name, "helm-operator");
}

static bool is_deployer(const char *name) {
    ARRAY_FOREACH(pattern, deployers, ELEMENTSOF(deployers))
        if (fnmatch(*pattern, name, FNM_CASEFOLD) == 0)
            return !is_operator(name);
    return false;
}

static bool value_counts(const KnownMark *mark, const char *value) {
    if (!mark->value || streq(mark->value, "false"))
        return means_no(value) == (mark->value != NULL);
    return streq(mark->value, "*") || streq(mark->value, value);
}

static const KnownMark *find_mark(Kind kind, const char *key, const char *value) {
    static const KnownMark managed_by = { .meaning = OWNED };
    ARRAY_FOREACH(mark, known_marks, ELEMENTSOF(known_marks))
        if ((mark->kinds & BIT(kind)) && mark->key[0] == key[0] && streq(mark->key, key) && value_counts(mark, value))
            return mark;
    return kind != KIND_POD && *value && endswith(key, "managed-by") && !is_deployer(value) ? &managed_by : NULL;
}

bool is_foreign_mark(Kind kind, const Wire__Pair *pair) {
    return find_mark(kind, text_in(&pair->key), text_in(&pair->value));
}

static void set_words(Atom *slot, char *words) {
    atom_set(slot, words);
    free(words);
}

static void note_mark(ForeignMarks *marks, Kind kind, const char *place, const char *key, const char *value) {
    const KnownMark *mark = find_mark(kind, key, value);
    marks->busy |= mark && mark->meaning == BUSY;
    if (!mark || (marks->offline && mark->meaning != OWNED))
        return;
    CLEANUP_FREE char *shown = text_utf8(value, strlen(value), 100);
    set_words(mark->meaning == OWNED ? &marks->owner : &marks->protection,
              xasprintf("the %s %s=%s%s%s", place, key, shown, mark->source ? " of " : "", or_else(mark->source, "")));
    marks->offline |= mark->meaning == OFFLINE;
}

static void note_field_managers(ForeignMarks *marks, Kind kind, const Wire__Meta *meta) {
    ARRAY_FOREACH(entry, meta->managed_fields, meta->n_managed_fields) {
        const char *name = (*entry)->manager;
        /* An operator that is built with Kubebuilder goes by the name of its program, "manager". */
        if (((is_operator(name) || streq(name, "manager")) && manages_field(*entry, "selector")) ||
            (is_operator(name) && (manages_field(*entry, kind_info(kind)->stop_key) ||
                                   manages_field(*entry, kind_info(kind)->template_key))))
            set_words(&marks->owner, xasprintf("the field manager %s", name));
    }
}

ForeignMarks foreign_marks_of(Kind kind, const Wire__Meta *meta, const Wire__NodeSpec *node) {
    ForeignMarks marks = { 0 };
    if (kind_is_workload(kind))
        note_field_managers(&marks, kind, meta);
    ARRAY_FOREACH(pair, meta->labels, meta->n_labels)
        note_mark(&marks, kind, "label", text_in(&(*pair)->key), text_in(&(*pair)->value));
    ARRAY_FOREACH(pair, meta->annotations, meta->n_annotations)
        note_mark(&marks, kind, "annotation", text_in(&(*pair)->key), text_in(&(*pair)->value));
    if (node)
        ARRAY_FOREACH(taint, node->taints, node->n_taints)
            note_mark(&marks, kind, "taint", or_else((*taint)->key, ""), or_else((*taint)->value, ""));
    if (kind != KIND_POD && meta->n_owner_references > 0)
        set_words(&marks.owner,
                  xasprintf("an owner reference to %s %s", or_else(meta->owner_references[0]->kind, "the object"),
                            or_else(meta->owner_references[0]->name, "")));
    return marks;
}
