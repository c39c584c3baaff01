#include "model/kind.h"

#include <strings.h>

#include "base/text.h"

static const struct {
    KindInfo info;
    const char *short_name; /* kubectl's, where it is not the label */
} kinds[KIND_COUNT] = {
    [KIND_NAMESPACE] = { { "Namespace", "ns", "namespaces", "", "v1", false } },
    [KIND_NODE] = { { "Node", "node", "nodes", "", "v1", false }, "no" },
    [KIND_POD] = { { "Pod", "pod", "pods", "", "v1", true }, "po" },
    [KIND_DEPLOYMENT] = { { "Deployment", "deploy", "deployments", "apps", "apps/v1", true } },
    [KIND_STATEFUL_SET] = { { "StatefulSet", "sts", "statefulsets", "apps", "apps/v1", true } },
    [KIND_CRON_JOB] = { { "CronJob", "cj", "cronjobs", "batch", "batch/v1", true } },
    [KIND_REPLICA_SET] = { { "ReplicaSet", "rs", "replicasets", "apps", "apps/v1", true } },
    [KIND_JOB] = { { "Job", "job", "jobs", "batch", "batch/v1", true } },
    [KIND_AUTOSCALER] = { { "HorizontalPodAutoscaler", "hpa", "horizontalpodautoscalers", "autoscaling",
                            "autoscaling/v2", true } },
    [KIND_VOLUME] = { { "PersistentVolume", "pv", "persistentvolumes", "", "v1", false } },
    [KIND_ATTACHMENT] = { { "VolumeAttachment", "volumeattachment", "volumeattachments", "storage.k8s.io",
                            "storage.k8s.io/v1", false } },
    [KIND_LEASE] = { { "Lease", "lease", "leases", "coordination.k8s.io", "coordination.k8s.io/v1", true } },
    [KIND_SERVICE] = { { "Service", "svc", "services", "", "v1", true } },
    [KIND_CLAIM] = { { "PersistentVolumeClaim", "pvc", "persistentvolumeclaims", "", "v1", true } },
    [KIND_EVENT] = { { "Event", "event", "events", "", "v1", true } },
    [KIND_VALIDATING_WEBHOOKS] = { { "ValidatingWebhookConfiguration", "validatingwebhookconfiguration",
                                     "validatingwebhookconfigurations", "admissionregistration.k8s.io",
                                     "admissionregistration.k8s.io/v1", false } },
    [KIND_MUTATING_WEBHOOKS] = { { "MutatingWebhookConfiguration", "mutatingwebhookconfiguration",
                                   "mutatingwebhookconfigurations", "admissionregistration.k8s.io",
                                   "admissionregistration.k8s.io/v1", false } },
    [KIND_API_SERVICE] = { { "APIService", "apiservice", "apiservices", "apiregistration.k8s.io",
                             "apiregistration.k8s.io/v1", false } },
    [KIND_RESOURCE_DEFINITION] = { { "CustomResourceDefinition", "crd", "customresourcedefinitions",
                                     "apiextensions.k8s.io", "apiextensions.k8s.io/v1", false } },
};

const KindInfo *kind_info(Kind kind) {
    return &kinds[kind < KIND_COUNT ? kind : KIND_NONE].info;
}

/* What may follow a name: nothing, .GROUP or .VERSION.GROUP. */
static bool is_qualifier(const KindInfo *info, const char *text) {
    if (!*text)
        return true;

    const char *slash = strchr(info->api_version, '/');
    const char *group = startswith(text + 1, slash ? slash + 1 : info->api_version);
    return strcasecmp(group && *group == '.' ? group + 1 : text + 1, info->group) == 0;
}

Kind kind_parse(const char *text) {
    if (!text)
        return KIND_NONE;

    size_t length = strcspn(text, ".");
    for (Kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++) {
        const KindInfo *info = kind_info(kind);
        const char *names[] = { info->name, info->label, info->resource, kinds[kind].short_name };
        ARRAY_FOREACH(name, names, ELEMENTSOF(names))
            if (*name && strlen(*name) == length && strncasecmp(text, *name, length) == 0 &&
                is_qualifier(info, text + length))
                return kind;
    }
    return KIND_NONE;
}

Kind kind_next(Mask mask, Kind previous) {
    for (Kind kind = previous + 1; kind < KIND_COUNT; kind++)
        if (mask & BIT(kind))
            return kind;
    return KIND_NONE;
}

char *object_spelling(Kind kind, const char *namespace, const char *name) {
    const KindInfo *info = kind_info(kind);
    if (kind == KIND_NONE || isempty(name))
        return isempty(namespace) ? NULL : xasprintf("%s/%s", kind_info(KIND_NAMESPACE)->label, namespace);
    if (info->namespaced && !isempty(namespace))
        return xasprintf("%s/%s/%s", namespace, info->label, name);
    return xasprintf("%s/%s", info->label, name);
}
