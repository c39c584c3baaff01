/* The guards on scaling down and suspending. */
#include "rules/guards.h"

#include "track/sharing.h"

char *guard_deletes_volumes(const Facts *facts, UNUSED Usec *recheck) {
    if (!as_workload(facts->object)->deletes_volumes)
        return NULL;
    return xstrdup("scaling down would delete its volume claims, and nothing brings the data back. Setting "
                   "persistentVolumeClaimRetentionPolicy.whenScaled to Retain lifts this guard");
}

char *guard_ephemeral_claims(const Facts *facts, UNUSED Usec *recheck) {
    const Pod *pod = facts->replicas.with_ephemeral_data;
    if (!pod)
        return NULL;
    return xasprintf("its pod %s has %s with the pod", pod->object.name,
                     pod->ephemeral_claim ? "a generic ephemeral volume, whose claim and data would go"
                                          : "an inline CSI volume, whose data may go");
}

char *guard_deletes_claims(const Facts *facts, UNUSED Usec *recheck) {
    if (!facts->replicas.have_claims)
        return NULL;
    Lookup lookup = guard_look_up(facts, (LookupQuery){ KIND_CLAIM, facts->object->namespace });
    if (!lookup.view)
        return cannot_tell("whether a claim would go with its pods", lookup.error);

    char *first = NULL;
    const Claim *claim;
    SET_FOREACH(claim, view_all(lookup.view, KIND_CLAIM)) {
        if (uid_equal(claim->pod, (Uid){ 0 }))
            continue;
        const Object *pod = view_get(facts->view, KIND_POD, claim->pod);
        const Workload *workload = pod ? view_workload_of(facts->view, pod) : NULL;
        if (workload && uid_equal(workload->object.uid, facts->object->uid))
            text_keep_first(&first, xasprintf("its pod %s owns the claim %s, which would be deleted with it", pod->name,
                                              claim->object.name));
    }
    return first;
}

/* The controller removes the last pod first, and removes one that is not Ready only if all before it are. */
char *guard_ordered_ready(const Facts *facts, UNUSED Usec *recheck) {
    size_t unready = facts->replicas.left_out;
    ARRAY_FOREACH(replica, facts->replicas.items, facts->replicas.count)
        unready += !replica->pod->ready || replica->memory.unready_since || replica->memory.exits_since;
    if (!as_workload(facts->object)->ordered_ready || unready < 2)
        return NULL;
    return xasprintf(
        "%zu of its pods are failing, and its podManagementPolicy is OrderedReady. At 0 replicas Kubernetes "
        "would keep them, and delete them once they have recovered",
        unready);
}

char *guard_critical(const Facts *facts, UNUSED Usec *recheck) {
    return as_workload(facts->object)->critical ? xstrdup("it has a system-critical priority class") : NULL;
}

/* Never to drop the field from the manifest: the next sync would shrink the workload to one replica. */
static const char *advice_for(const char *manager) {
    if (startswith(manager, "argocd"))
        return "In Argo CD, list the field under ignoreDifferences and set RespectIgnoreDifferences=true";
    if (streq(manager, "helm-controller"))
        return "In Flux, list the field under driftDetection.ignore of the HelmRelease";
    if (streq(manager, "kustomize-controller") || startswith(manager, "flux"))
        return "With Flux, fix or stop it in Git, or run flux suspend kustomization";
    return "Fix or stop it where it is defined";
}

char *guard_comebacks(const Facts *facts, Usec *recheck) {
    const WorkloadMemory *memory = facts->memory;
    if (!memory->comebacks[1] || facts->now >= memory->comebacks[1] + DAY)
        return NULL;
    *recheck = MIN(*recheck, memory->comebacks[1] + DAY);
    return xasprintf("%s has brought it back unchanged twice in a day, so reapd leaves it alone until %s. %s",
                     memory->comeback_manager, format_time(memory->comebacks[1] + DAY).text,
                     advice_for(memory->comeback_manager));
}

char *guard_keda(const Facts *facts, UNUSED Usec *recheck) {
    const Object *object = facts->object;
    const char *unknown = facts->unknown[KIND_AUTOSCALER];
    if (!kind_is(object->kind, SCALED))
        return NULL;
    bool keda = as_workload(object)->keda;
    const Autoscaler *autoscaler;
    SET_FOREACH(autoscaler, facts->autoscalers)
        keda |= autoscaler->keda && autoscaler->object.namespace == object->namespace &&
                autoscaler->target_kind == object->kind && streq(autoscaler->target_name, object->name);
    if (keda)
        return xstrdup("KEDA manages its replicas, and would scale it up again. To stop it, annotate its ScaledObject "
                       "with autoscaling.keda.sh/paused-replicas=0");
    return unknown ? xasprintf("cannot tell whether KEDA manages it: %s", unknown) : NULL;
}

char *guard_shared_failure(const Facts *facts, Usec *recheck) {
    const WorkloadMemory *own = facts->memory;
    Sharing sharing = failure_sharing(own, facts->failing, facts->now);
    const char *more = sharing.others == MANY_FAILURES ? " or more" : "";
    if (sharing.cause == SHARED_REGISTRY)
        return xasprintf(
            "it ran before as it is, and so did %zu%s other workloads that cannot pull from %s: check that "
            "registry",
            sharing.others, more, own->failing_registry);
    if (sharing.cause == SHARED_MOMENT)
        return xasprintf("it was healthy as it is, and so were %zu%s other workloads that began failing within 15m of "
                         "it: look for a common cause with reapctl history --action failing",
                         sharing.others, more);

    if (facts->now >= own->shared_until || !workload_worked_before(own))
        return NULL;
    *recheck = MIN(*recheck, own->shared_until);
    return xasprintf("it failed together with other workloads, and has %s%s to recover as they did",
                     own->shared_until == NEVER ? "time" : "until ",
                     own->shared_until == NEVER ? "" : format_time(own->shared_until).text);
}

/* The latest that a kubelet gave for the pod. */
static PullFailure pull_failure_in(const View *events, const Pod *pod) {
    const Event *event, *latest = NULL;
    SET_FOREACH(event, view_all(events, KIND_EVENT))
        if (uid_equal(event->about, pod->object.uid) && event->pull_failure &&
            (!latest || event->time > latest->time ||
             (event->time == latest->time && event->pull_failure > latest->pull_failure)))
            latest = event;
    return latest ? latest->pull_failure : PULL_UNEXPLAINED;
}

/* The workload is at fault only if the registry says that there is no such image. */
char *guard_registry(const Facts *facts, UNUSED Usec *recheck) {
    Unpullable unpullable = find_unpullable(&facts->replicas, facts->memory);
    if (unpullable.image && unpullable.failure == PULL_UNEXPLAINED) {
        Lookup lookup = guard_look_up(facts, (LookupQuery){ KIND_EVENT, facts->object->namespace });
        if (lookup.error)
            return cannot_tell("why its image cannot be pulled", lookup.error);
        if (lookup.view)
            unpullable.failure = pull_failure_in(lookup.view, unpullable.pod);
    }
    if (!unpullable.image || unpullable.failure == PULL_NO_SUCH_IMAGE)
        return NULL;

    Atom registry = registry_of(unpullable.image);
    size_t others = others_refused_by(registry, facts->memory, facts->failing);
    char *why = NULL;
    if (unpullable.failure == PULL_NO_ANSWER)
        why = xasprintf("the registry %s does not answer, or the node cannot pull from it, which is not the workload's "
                        "fault: check that registry",
                        registry);
    else if (others > 0)
        why = xasprintf(
            "%zu other workload%s cannot pull from %s either, and nothing says that the image does not exist: "
            "check that registry and its credentials",
            others, plural((int64_t)others), registry);
    else if (unpullable.ran || workload_worked_before(facts->memory))
        why =
            xasprintf("it ran before as it is, and nothing says that its image is gone: check the registry %s and its "
                      "credentials",
                      registry);
    atom_unref(registry);
    return why;
}
