/* What a stop tells the team that owns the workload. They may have only kubectl, and their pods are about to go. */
#include "remedies/remedy.h"

/* Never a message of the container's own, which can be the tail of its log. */
static void add_cause(Buffer *text, const Record *record) {
    json_object *containers = json_get_array(record->detail.evidence, "containers");
    json_object *first = json_length(containers) ? json_object_array_get_idx(containers, 0) : NULL;
    const char *name = or_else(json_get_string(first, "container"), "-");
    if (json_object_object_get(first, "exit_code"))
        buffer_printf(text, "Container %s ended with exit code %d (%s). ", name,
                      (int)json_get_integer(first, "exit_code", 0),
                      or_else(json_get_string(first, "last_reason"), "no reason"));
    else if (first)
        buffer_printf(text, "Container %s cannot start (%s). ", name,
                      or_else(json_get_string(first, "reason"), "no reason"));
    if (json_get_string(first, "probe"))
        buffer_printf(text, "Its %s probe seems to kill it. ", json_get_string(first, "probe"));
}

void advise_team(Record *record, const Workload *workload, const CrashLoopSettings *settings, const Marks *marks) {
    Usec next = next_retry(settings, workload, marks, record->detail.stopped_at);
    CLEANUP_FREE char *target = kubectl_target(record->kind, record->namespace, record->name);
    Buffer text = { 0 };
    add_cause(&text, record);
    if (next != NEVER)
        buffer_printf(&text, "The next retry is at %s%s. ", format_time(next).text,
                      settings->restore_on_change ? ", or sooner if its pod template changes" : "");
    else if (settings->restore_on_change)
        buffer_printf(&text, "It comes back when its pod template changes. ");

    if (kind_is(record->kind, SUSPENDED))
        buffer_printf(&text, "To bring it back now: kubectl patch %s -p '{\"spec\":{\"suspend\":false}}'", target);
    else
        buffer_printf(&text, "To bring it back now: kubectl scale %s --replicas=%d", target, marks->previous_replicas);
    buffer_printf(&text, ". To keep reapd from stopping or starting it: kubectl annotate %s " IGNORE_KEY "=true",
                  target);
    free(record->detail.for_team);
    record->detail.for_team = buffer_take(&text);
    if (next != NEVER && !action_does(record->action, FOLLOWS_UP))
        text_setf(&record->detail.advice, "reapd retries it at %s", format_time(next).text);
}
