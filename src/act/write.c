/* The requests that change a cluster. Each notes in the intent what it is conditional on. */
#include "act/act.h"

#include "base/text.h"

void note_intent(Action *action, const Object *object) {
    Record *record = action->record;
    Intent *intent = &record->detail.intent;
    /* The token stays the same over every try, so that any of them is recognised. */
    if (!intent->token)
        intent->token = xstrdup(format_uid(uid_random()).text);
    text_set(&intent->version, object_version(object));
    intent->sent = clock_wall();
    intent->generation = as_workload(object) ? as_workload(object)->generation : 0;
    intent->ordered = action->ordered;
    intent->range = false;
    if (object)
        text_set(&record->uid, format_uid(object->uid).text);
}

static json_object *begin_write(Action *action, const char *method, const Object *object) {
    const Record *record = action->record;
    note_intent(action, object);
    free(action->path);
    action->path = kube_path(record->kind, record->namespace, object ? record->name : NULL);
    if (!streq(method, "DELETE"))
        text_setf(&action->path, "%s?fieldManager=%s", action->path, action->ordered ? "reapctl" : "reapd");
    action->method = method;
    json_replace(&action->body, json_new_object());
    return action->body;
}

static void set_conditions(json_object *into, const Object *object) {
    json_set_string(into, "uid", format_uid(object->uid).text);
    json_set_string(into, "resourceVersion", object_version(object));
}

json_object *write_patch(Action *action, const Object *object) {
    json_object *patch = begin_write(action, "PATCH", object);
    set_conditions(json_set(patch, "metadata", json_new_object()), object);
    return patch;
}

json_object *patch_annotations(json_object *patch) {
    json_object *metadata = json_get_object(patch, "metadata"), *annotations = json_get_object(metadata, "annotations");
    return annotations ? annotations : json_set(metadata, "annotations", json_new_object());
}

json_object *write_delete(Action *action, const Object *object) {
    json_object *options = begin_write(action, "DELETE", object);
    json_set_string(options, "apiVersion", "v1");
    json_set_string(options, "kind", "DeleteOptions");
    json_set_integer(options, "gracePeriodSeconds", 0);
    set_conditions(json_set(options, "preconditions", json_new_object()), object);
    return options;
}

void write_delete_child(Action *action, const Object *object, const Object *child) {
    json_object *options = write_delete(action, object);
    json_object_object_del(options, "gracePeriodSeconds");
    json_set_string(options, "propagationPolicy", "Background");
    set_conditions(json_get_object(options, "preconditions"), child);
    free(action->path);
    action->path = kube_path(child->kind, child->namespace, child->name);
}

json_object *write_create(Action *action) {
    const Record *record = action->record;
    json_object *object = begin_write(action, "POST", NULL);
    json_set_string(object, "apiVersion", kind_info(record->kind)->api_version);
    json_set_string(object, "kind", kind_info(record->kind)->name);
    json_set_string(json_set(object, "metadata", json_new_object()), "name", record->name);
    return object;
}
