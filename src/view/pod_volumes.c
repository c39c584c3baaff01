/* What a pod's volumes hold. Only a volume that is known to hold no data counts as harmless. */
#include <fnmatch.h>

#include "view/reduce.h"

/* CSI drivers whose inline volumes only hand a pod its secrets or a socket. */
#define SECRET_DRIVERS                                                                                                 \
    "secrets-store.csi.k8s.io csi.cert-manager.io spiffe.csi.cert-manager.io csi.spiffe.io "                           \
    "csi.sharedresource.openshift.io k8s.csi.datadoghq.com csi.oneagent.dynatrace.com csi.vso.hashicorp.com"
/* Their inline volumes mount a share that stays. Any other driver may delete the data with the pod. */
#define SHARE_DRIVERS "nfs.csi.k8s.io smb.csi.k8s.io"

/* Each pattern also covers what is below it. These belong to the operating system or to Kubernetes. */
static const char *const system_paths[] = {
    "/proc",
    "/sys",
    "/run",
    "/var/run",
    "/var/lock",
    "/etc",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib*",
    "/usr/share/zoneinfo",
    "/usr/share/ca-certificates",
    "/usr/src",
    "/usr/local/bin",
    "/usr/local/sbin",
    "/usr/local/share/ca-certificates",
    "/bin",
    "/sbin",
    "/boot",
    "/var/log",
    "/dev/shm",
    "/dev/net",
    "/dev/dri",
    "/dev/snd",
    "/dev/bus",
    "/dev/vfio",
    "/dev/fuse",
    "/dev/char",
    "/dev/kvm",
    "/dev/infiniband",
    "/dev/ipmi*",
    "/dev/kmsg",
    "/dev/log",
    "/dev/tty*",
    "/dev/nvidia*",
    "/var/lib/kubelet",
    "/var/lib/docker/containers",
};

/* Where the agents on every node keep their programs, their place in a log, and caches. */
static const char *const agent_paths[] = {
    "/tmp",
    "/var/tmp",
    "/var/cache",
    "/opt/bin",
    "/usr/share",
    "/usr/local/share",
    "*/cni",
    "*/kubelet",
    "*/containerd",
    "*/log",
    "*/logs",
    "/var/lib/docker",
    "/var/lib/containers",
    "/var/lib/crio",
    "/var/lib/dbus",
    "/var/lib/systemd",
    "/var/lib/calico",
    "/var/lib/cilium",
    "/var/lib/weave",
    "/var/lib/kube-router",
    "/var/lib/kube-proxy",
    "/var/lib/antrea",
    "/var/lib/openvswitch",
    "/var/lib/ovn*",
    "/var/lib/kilo",
    "/var/lib/istio*",
    "/var/lib/iscsi",
    "/usr/local/etc",
    "/var/lib/trident",
    "/var/lib/kubevirt*",
    "/var/lib/spegel",
    "/var/lib/*tuned",
    "/var/lib/rancher/*/agent",
    "/var/lib/rancher/*/data",
    "/var/snap/microk8s/current",
    "/var/lib/fluent*",
    "/var/fluent*",
    "/var/lib/*beat*",
    "/var/lib/elastic-agent*",
    "/var/lib/vector",
    "/var/lib/vl-collector",
    "/var/lib/promtail",
    "/var/lib/alloy",
    "/var/lib/grafana-agent",
    "/var/lib/otelcol*",
    "/var/lib/datadog-agent",
    "/opt/datadog-agent",
    "/var/lib/node[-_]exporter",
    "/var/lib/prometheus/node-exporter",
    "/var/lib/netdata",
    "/var/addon/splunk",
    "/usr/local/nvidia",
};

static bool matches_any(const char *path, const char *const *patterns, size_t count) {
    ARRAY_FOREACH(pattern, patterns, count)
        if (fnmatch(*pattern, path, FNM_LEADING_DIR) == 0)
            return true;
    return false;
}

static void count_mounts(Wire__Container *const *containers, size_t count, const char *volume, size_t by_mode[2]) {
    ARRAY_FOREACH(container, containers, count)
        ARRAY_FOREACH(mount, (*container)->volume_mounts, (*container)->n_volume_mounts)
            by_mode[(*mount)->read_only ? 1 : 0] += streq((*mount)->name, volume);
}

static bool is_read_only(const Wire__PodSpec *spec, const char *volume) {
    size_t by_mode[2] = { 0 };
    count_mounts(spec->containers, spec->n_containers, volume, by_mode);
    count_mounts(spec->init_containers, spec->n_init_containers, volume, by_mode);
    return by_mode[0] == 0 && by_mode[1] > 0;
}

static bool may_hold_data(const Pod *pod, const Wire__HostPath *source) {
    const char *path = or_else(source->path, "/");
    /* Where udisks mounts a disk. */
    if (startswith(path, "/run/media"))
        return true;
    if (word_in(source->type, "Socket CharDevice") || word_in(path, "/ /dev /dev/ /tmp /tmp/") ||
        matches_any(path, system_paths, ELEMENTSOF(system_paths)))
        return false;
    return !(pod->daemon || pod->mirror) || !matches_any(path, agent_paths, ELEMENTSOF(agent_paths));
}

static bool is_scratch(const Wire__PodVolumeSource *source) {
    return source->empty_dir || source->git_repo || source->secret || source->downward_api || source->config_map ||
           source->projected || source->image || (source->csi && word_in(source->csi->driver, SECRET_DRIVERS));
}

void read_volumes(Pod *pod, PodExtras *extras, const Wire__PodSpec *spec) {
    static const Wire__PodVolumeSource unknown;
    ARRAY_FOREACH(volume, spec->volumes, spec->n_volumes) {
        const Wire__PodVolumeSource *source = (*volume)->inline_source ? (*volume)->inline_source : &unknown;
        pod->persistent |= !source->host_path && !is_scratch(source);
        pod->ephemeral_claim |= source->ephemeral != NULL;
        pod->ephemeral_csi |= source->csi && !is_scratch(source) && !word_in(source->csi->driver, SHARE_DRIVERS);
        if (source->persistent_volume_claim && !isempty(source->persistent_volume_claim->claim_name))
            strv_add(&extras->claims, source->persistent_volume_claim->claim_name);
        /* The control plane's data has guards of its own. */
        if (source->host_path && !extras->host_data && !pod->roles && !is_read_only(spec, (*volume)->name) &&
            may_hold_data(pod, source->host_path))
            extras->host_data = atom_get(source->host_path->path);
    }
}

static void read_claim(Claim *claim, const Wire__Head *message) {
    ARRAY_FOREACH(owner, message->metadata->owner_references, message->metadata->n_owner_references)
        if (streq((*owner)->kind, "Pod"))
            claim->pod = uid_parse((*owner)->uid);
}
REDUCER(claim_reducer, Claim, wire__head__descriptor, read_claim);
