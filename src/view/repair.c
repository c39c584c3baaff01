#include "view/repair.h"

#include "base/text.h"
#include "model/fields.h"
#include "model/vocabulary.h"

static const Field *const fields =
    FIELDS(FIELD(Repair, rule), FIELD(Repair, reason), FIELD(Repair, by), FIELD(Repair, boot_id), FIELD(Repair, drains),
           FIELD(Repair, cordoned), FIELD(Repair, found_off), FIELD(Repair, powered_on));

const char *repair_step_name(unsigned step) {
    static const char *const names[] = {
        [REPAIR_REQUESTED] = "requested",         [REPAIR_DRAINING] = "draining", [REPAIR_REBOOTING] = "rebooting",
        [REPAIR_POWER_CYCLING] = "power-cycling", [REPAIR_FENCING] = "fencing",   [REPAIR_OFF] = "off",
        [REPAIR_LEFT_OFF] = "left-off",           [REPAIR_BOOTING] = "booting",   [REPAIR_QUARANTINED] = "quarantined",
    };
    return step < ELEMENTSOF(names) ? names[step] : NULL;
}

Repair repair_parse(const char *text) {
    CLEANUP_JSON json_object *json = NULL;
    Repair repair = { 0 };
    if (!text)
        return repair;
    (void)json_parse(text, strlen(text), &json, NULL);

    fields_from_json(fields, json, &repair);
    repair.step = parse_name(repair_step_name, json_get_string(json, "step"));
    repair.began = json_get_time(json, "began");
    repair.since = json_get_time(json, "since");
    CLEANUP_STRV char **guards = strv_split(or_else(json_get_string(json, "allow"), ""), " ");
    STRV_FOREACH(guard, guards)
        repair.allow |= BIT(parse_name(guard_name, *guard));
    if (!repair.step || !repair.since)
        repair.step = REPAIR_QUARANTINED;
    return repair;
}

char *repair_format(const Repair *repair) {
    CLEANUP_JSON json_object *json = fields_to_json(fields, repair);
    CLEANUP_STRV char **guards = names_in(guard_name, repair->allow);
    CLEANUP_FREE char *allow = strv_join(guards, " ");
    json_set_string(json, "step", repair_step_name(repair->step));
    json_set_time(json, "began", repair->began);
    json_set_time(json, "since", repair->since);
    if (guards)
        json_set_string(json, "allow", allow);
    return xstrdup(json_text(json));
}

void repair_done(const Repair *repair) {
    fields_free(fields, (Repair *)repair);
}

char **repairs_since(const char *entries, Usec since) {
    CLEANUP_STRV char **all = strv_split(or_else(entries, ""), ",");
    char **recent = NULL;
    STRV_FOREACH(each, all) {
        const char *entry = text_trim(*each);
        CLEANUP_FREE char *time = xstrndup(entry, strcspn(entry, " "));
        Usec began = 0;
        if (time_parse(time, &began) >= 0 && began > since)
            strv_add(&recent, entry);
    }
    return recent;
}
