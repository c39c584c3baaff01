/* The programs of a control plane and of storage systems, known by a pod's labels, containers and images. */
#include "view/reduce.h"

typedef struct Program {
    const char *name;
    const char *storage_system;
    Mask roles;
    bool csi_controller;
} Program;

/* In order of name. A system that keeps its data in a volume or a host path is found by that, and needs no row. */
static const Program programs[] = {
    { "ceph-mon", "Ceph" },
    { "ceph-osd", "Ceph" },
    { "csi-attacher", .csi_controller = true },
    { "csi-provisioner", .csi_controller = true },
    { "cstor-pool", "OpenEBS" },
    { "etcd", .roles = BIT(ROLE_ETCD) },
    { "glusterfs", "GlusterFS" },
    { "hwameistor-local-storage", "HwameiStor" },
    { "instance-manager", "Longhorn" },
    { "io-engine", "OpenEBS" },
    { "jiva-replica", "OpenEBS" },
    { "kube-apiserver", .roles = BIT(ROLE_API_SERVER) },
    { "kube-controller-manager", .roles = BIT(ROLE_CONTROLLERS) },
    { "kube-scheduler", .roles = BIT(ROLE_CONTROLLERS) },
    { "linstor-node", "LINSTOR" },
    { "linstor-satellite", "LINSTOR" },
    { "local-path-provisioner", .csi_controller = true },
    { "longhorn-instance-manager", "Longhorn" },
    { "longhorn-manager", "Longhorn" },
    { "mayastor", "OpenEBS" },
    { "mayastor-io-engine", "OpenEBS" },
    { "nfs-client-provisioner", .csi_controller = true },
    { "nfs-provisioner", .csi_controller = true },
    { "nfs-subdir-external-provisioner", .csi_controller = true },
    { "piraeus-node", "LINSTOR" },
    { "portworx", "Portworx" },
    { "provisioner-localpv", .csi_controller = true },
    { "rook-ceph-mon", "Rook" },
    { "rook-ceph-osd", "Rook" },
    { "storageos", "Ondat" },
    { "vitastor-osd", "Vitastor" },
};

static const char *const naming_labels[] = {
    "app",  "app.kubernetes.io/name", "app.kubernetes.io/component", "component", "k8s-app",
    "name", "longhorn.io/component",  "openebs.io/replica",
};

typedef struct Name {
    const char *text;
    size_t length;
} Name;

static int compare_name(const void *key, const void *row) {
    const Name *name = key;
    const char *other = ((const Program *)row)->name;
    int order = strncmp(name->text, other, name->length);
    return order ? order : -(strlen(other) > name->length);
}

static void note_name(Pod *pod, PodExtras *extras, Name name) {
    const Program *program =
        name.length ? bsearch(&name, programs, ELEMENTSOF(programs), sizeof *programs, compare_name) : NULL;
    if (!program)
        return;
    /* Anyone may run an etcd of their own. The cluster's is a static pod, or a DaemonSet's in kube-system. */
    if (pod->mirror || (pod->daemon && streq(pod->object.namespace, "kube-system")))
        pod->roles |= program->roles;
    pod->csi_controller |= program->csi_controller;
    if (!extras->storage_system)
        extras->storage_system = program->storage_system;
}

/* Without what an image has around its name. */
static Name short_name(const char *text) {
    const char *slash = strrchr(text, '/'), *name = slash ? slash + 1 : text;
    return (Name){ name, strcspn(name, ":@") };
}

void read_programs(Pod *pod, PodExtras *extras, const Wire__Meta *meta, const Wire__PodSpec *spec) {
    ARRAY_FOREACH(key, naming_labels, ELEMENTSOF(naming_labels))
        note_name(pod, extras, short_name(text_in(label_of(meta, *key))));
    ARRAY_FOREACH(container, spec->containers, spec->n_containers) {
        note_name(pod, extras, short_name(or_else((*container)->name, "")));
        note_name(pod, extras, short_name(or_else((*container)->image, "")));
    }
    /* A mirror pod is named after its manifest and its node. */
    if (pod->mirror && pod->node && endswith(meta->name, pod->node) && strlen(meta->name) > strlen(pod->node))
        note_name(pod, extras, (Name){ meta->name, strlen(meta->name) - strlen(pod->node) - 1 });
}
