/* model_objects.h: the model's things as the JSON of an API server, written with ' for ". */
#pragma once

#include "model.h"

/* A thing is one object, and may have a companion of each of these kinds. */
static const Kind companion_kinds[] = { KIND_REPLICA_SET, KIND_JOB, KIND_AUTOSCALER, KIND_VOLUME };

#define TIME(usec) (format_time(usec).text)
#define UID "'uid':'%08x-%04x-4000-8000-000000000000'"

static inline const char *when(bool condition, const char *text) {
    return condition ? text : "";
}

static inline Kind pod_owner_kind(const Thing *workload) {
    if (workload->kind == KIND_STATEFUL_SET)
        return KIND_STATEFUL_SET;
    return workload->kind == KIND_DEPLOYMENT ? KIND_REPLICA_SET : KIND_JOB;
}

static inline void write_identity(Buffer *out, const Thing *thing, Kind kind) {
    buffer_printf(out, "{'metadata':{'name':'%s'," UID ",'creationTimestamp':'%s'", thing->name, thing->serial, kind,
                  TIME(thing->created));
    if (thing->namespace)
        buffer_printf(out, ",'namespace':'%s'", thing->namespace->name);
}

static inline void write_owner(Buffer *out, const Thing *owner, Kind kind, const char *kind_name) {
    buffer_printf(out, ",'ownerReferences':[{'kind':'%s','name':'%s'," UID ",'controller':true}]",
                  or_else(kind_name, kind_info(kind)->name), owner->name, owner->serial, kind);
}

static inline void write_metadata(Buffer *out, const Thing *thing) {
    bool ignored_by_label = has(thing, IGNORED) && thing->serial % 2;

    write_identity(out, thing, thing->kind);
    buffer_printf(out, ",'labels':{%s%s%s%s%s'kubernetes.io/hostname':'%s'}",
                  when(ignored_by_label, "'reapd/ignore':'true',"), when(has(thing, SPARED), "'spared':'yes',"),
                  when(has(thing, CONTROL_PLANE), "'node-role.kubernetes.io/control-plane':'',"),
                  when(has(thing, PROTECTED_BY_LABEL), "'keep':'yes',"),
                  when(has(thing, CSI_CONTROLLER), "'app':'csi-provisioner',"), thing->name);
    buffer_printf(out, ",'annotations':{%s%s%s%s'note':''}",
                  when(has(thing, DO_NOT_DISRUPT), "'karpenter.sh/do-not-disrupt':'true',"),
                  when(has(thing, IGNORED) && !ignored_by_label, "'reapd/ignore':'true',"),
                  when(has(thing, MIRROR), "'kubernetes.io/config.mirror':'1',"),
                  when(has(thing, PROTECTED_BY_ANNOTATION), "'keep':'yes',"));
    buffer_printf(out, ",'generation':%d,'finalizers':[%s]", 1 + thing->generation,
                  when(has(thing, FINALIZER) || thing->kind == KIND_NODE, "'example.com/hold'"));
    if (thing->deleted)
        buffer_printf(out, ",'deletionTimestamp':'%s'", TIME(thing->deleted));
    if (thing->workload)
        write_owner(out, thing->workload, pod_owner_kind(thing->workload), NULL);
    else if (kind_is_workload(thing->kind) && has(thing, OPERATOR_OWNED))
        write_owner(out, thing, KIND_NONE, "Database");
    buffer_add_text(out, "}");
}

static inline void write_ready(Buffer *out, const Thing *thing) {
    const char *otherwise = thing->state == UNREACHABLE ? "Unknown" : "False";
    buffer_printf(out, "'conditions':[{'type':'Ready','status':'%s','lastTransitionTime':'%s'}]",
                  thing->state == READY ? "True" : otherwise, TIME(thing->since));
}

static inline void write_pod(Buffer *out, const Thing *pod) {
    static const char *const states[] = {
        [READY] = "'running':{}",
        [NOT_READY] = "'waiting':{'reason':'ContainerCreating'}",
        [CRASHING] = "'waiting':{'reason':'CrashLoopBackOff'}",
        [UNPULLABLE] = "'waiting':{'reason':'ImagePullBackOff','message':'not found'}",
        [EVICTED] = "'waiting':{'reason':'CrashLoopBackOff'}",
        [UNDECODABLE] = "'waiting':7",
    };
    buffer_printf(out, ",'spec':{'nodeName':'%s','containers':[{'name':'app','image':'app'}],'volumes':[%s]}",
                  pod->node->name, when(has(pod, PERSISTENT), "{'persistentVolumeClaim':{}}"));
    buffer_printf(out, ",'status':{'phase':'%s','containerStatuses':[{'name':'app','restartCount':%d,'state':{%s}}],",
                  pod->state == EVICTED ? "Failed" : "Running", pod->restarts, states[pod->state]);
    write_ready(out, pod);
    buffer_add_text(out, "}");
}

static inline void write_node(Buffer *out, const Thing *node) {
    buffer_printf(out, ",'spec':{'unschedulable':%s,'taints':[", has(node, CORDONED) ? "true" : "false");
    if (node->off_since)
        buffer_printf(out, "{'key':'node.kubernetes.io/out-of-service','effect':'NoExecute','timeAdded':'%s'},",
                      TIME(llabs(node->off_since)));
    buffer_printf(out, "{'key':'%s','effect':'NoSchedule'}]},'status':{", has(node, TAINTED) ? "broken" : "gpu");
    buffer_add_text(out, when(has(node, CLONED), "'nodeInfo':{'systemUUID':'1'},"));
    write_ready(out, node);
    buffer_add_text(out, "}");
}

static inline void write_workload(Buffer *out, const Thing *workload) {
    CLEANUP_FREE char *template =
        xasprintf("'template':{'spec':{'priorityClassName':'%s','containers':[{'name':'app','image':'app:%d'}]}}",
                  has(workload, CRITICAL) ? "system-node-critical" : "usual", workload->generation);
    if (workload->kind == KIND_CRON_JOB)
        buffer_printf(out, ",'spec':{'suspend':%s,'jobTemplate':{'spec':{%s}}}",
                      has(workload, STOPPED) ? "true" : "false", template);
    else
        buffer_printf(out,
                      ",'spec':{'replicas':%d,%s,'podManagementPolicy':'%s','volumeClaimTemplates':[{}],"
                      "'persistentVolumeClaimRetentionPolicy':{'whenScaled':'%s'}}",
                      has(workload, STOPPED) ? 0 : REPLICAS, template,
                      has(workload, ORDERED) ? "OrderedReady" : "Parallel",
                      has(workload, DELETES_VOLUMES) ? "Delete" : "Retain");
}

static inline void write_itself(Buffer *out, const Thing *thing) {
    write_metadata(out, thing);
    if (thing->kind == KIND_POD)
        write_pod(out, thing);
    else if (thing->kind == KIND_NODE)
        write_node(out, thing);
    else if (kind_is_workload(thing->kind))
        write_workload(out, thing);
}

static inline void write_companion(Buffer *out, const Thing *thing, Kind kind) {
    if (kind == KIND_VOLUME && thing->kind == KIND_NODE && has(thing, LOCAL_VOLUME)) {
        write_identity(out, thing, kind);
        buffer_printf(out,
                      "},'status':{'phase':'Bound'},'spec':{'nodeAffinity':{'required':{'nodeSelectorTerms':[{"
                      "'matchExpressions':[{'key':'kubernetes.io/hostname','operator':'In','values':['%s']}]}]}}}",
                      thing->name);
    } else if (kind == KIND_AUTOSCALER && kind_is_workload(thing->kind) && thing->kind != KIND_CRON_JOB) {
        write_identity(out, thing, kind);
        write_owner(out, thing, KIND_LEASE, has(thing, KEDA) ? "ScaledObject" : "Chart");
        buffer_printf(out, "},'spec':{'scaleTargetRef':{'kind':'%s','name':'%s'}}", kind_info(thing->kind)->name,
                      thing->name);
    } else if (kind_is_workload(thing->kind) && kind == pod_owner_kind(thing)) {
        write_identity(out, thing, kind);
        write_owner(out, thing, thing->kind, NULL);
        buffer_add_text(out, "}");
    }
}

/* The thing's object of that kind, or NULL. */
static inline char *object_text(const Thing *thing, Kind kind) {
    Buffer out = { 0 };
    if (thing->state != ABSENT && kind == thing->kind)
        write_itself(&out, thing);
    else if (thing->state != ABSENT)
        write_companion(&out, thing, kind);
    if (out.size == 0)
        return NULL;

    buffer_add_text(&out, "}");
    for (char *quote = out.data; (quote = strchr(quote, '\''));)
        *quote = '"';
    return out.data;
}
