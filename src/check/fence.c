/* Checks that every node has a fence device of its own, and that each device tells its power. Nothing is switched. */
#include "base/text.h"
#include "check/check.h"
#include "judge/facts.h"
#include "power/agent.h"

#define TOPIC "fence"
#define AGENTS_AT_ONCE 16
/* Devices that hang must not cost the answer, for which reapctl waits five minutes. */
#define TIME_FOR_READINGS (4 * MINUTE)

typedef struct Reading {
    struct Readings *readings;
    const Node *node;
    const char *section, *note; /* the second names it for a message, if the node has several */
    Agent *agent;
    Power power;
    const char *error;
} Reading;

typedef struct Readings {
    const CheckScope *check;
    Reading *items;
    size_t count, started, running;
    Timer *deadline;
} Readings;

static void readings_free(void *pointer) {
    Readings *readings = pointer;
    ARRAY_FOREACH(reading, readings->items, readings->count)
        agent_cancel(reading->agent);
    free(readings->items);
    free(readings);
}

static const FenceConfig **devices_of(const Readings *readings, const Node *node) {
    return fence_devices(readings->check->call->fleet->config, readings->check->cluster, node->object.name);
}

static const FenceConfig *device_of(const Reading *reading) {
    CLEANUP_FREE const FenceConfig **devices = devices_of(reading->readings, reading->node);
    DEVICE_FOREACH(device, devices)
    if (streq((*device)->name, reading->section))
        return *device;
    return NULL;
}

static void conclude(void *userdata) {
    Readings *readings = userdata;
    timer_done(readings->deadline);
    ARRAY_FOREACH(reading, readings->items, readings->count) {
        CLEANUP_FREE char *name = xasprintf("%s%s", reading->node->object.name, reading->note);
        agent_cancel(MOVE(reading->agent));
        if (reading->power == POWER_UNKNOWN)
            add_finding(readings->check, TOPIC, GRADE_PROBLEM, "cannot read the power of node %s: %s", name,
                        or_else(reading->error, "the check ran out of time"));
        else if (reading->power == POWER_OFF && reading->node->ready == READY_TRUE)
            add_finding(readings->check, TOPIC, GRADE_PROBLEM,
                        "node %s is Ready, but its device says off, so that may be another machine's", name);
        else
            add_finding(readings->check, TOPIC, GRADE_OK, "node %s is %s", name, power_name(reading->power));
    }
    check_release(readings->check);
}

static void read_more(Readings *readings);

static void on_reading(void *userdata, Power power, const char *error) {
    Reading *reading = userdata;
    reading->agent = NULL;
    reading->power = power;
    reading->error = call_copy(reading->readings->check->call, error);
    reading->readings->running--;
    read_more(reading->readings);
}

static void read_more(Readings *readings) {
    while (readings->started < readings->count && readings->running < AGENTS_AT_ONCE) {
        Reading *reading = &readings->items[readings->started++];
        const FenceConfig *device = device_of(reading);
        if (device)
            reading->agent = agent_read(device, reading->node->object.name, on_reading, reading);
        else
            reading->error = "a reload has taken its [Fence] section away";
        readings->running += device != NULL;
    }
    if (readings->running == 0)
        conclude(readings);
}

static void add_reading(Readings *readings, json_object *by_address, const Node *node, const FenceConfig *device,
                        bool several) {
    Call *call = readings->check->call;
    const char *name = node->object.name;
    CLEANUP_FREE char *address = fence_address(device, name), *note = xasprintf(" at [Fence %s]", device->name);
    const char *other = json_get_string(by_address, address);
    if (other && !streq(other, name)) {
        add_finding(readings->check, TOPIC, GRADE_PROBLEM,
                    "nodes %s and %s have the same device, so neither is fenced. Put %%n into the Options of "
                    "[Fence %s], or give each node a section",
                    other, name, device->name);
        return;
    }
    json_set_string(by_address, address, name);
    *APPEND(readings->items, readings->count) =
        (Reading){ readings, node, call_copy(call, device->name), several ? call_copy(call, note) : "" };
}

static void choose_nodes(Readings *readings, const View *fresh) {
    CLEANUP_STRV char **names = NULL;
    const Object *object = NULL;
    SET_FOREACH(object, view_all(fresh, KIND_NODE))
        strv_add(&names, object->name);
    strv_sort(names);

    CLEANUP_STRV char **without = NULL;
    CLEANUP_JSON json_object *by_address = json_new_object();
    STRV_FOREACH(name, names) {
        const Node *node = as_node(view_find(fresh, KIND_NODE, NULL, *name));
        CLEANUP_FREE const FenceConfig **devices = devices_of(readings, node);
        const Cluster *cluster = fleet_find(readings->check->call->fleet, readings->check->cluster);
        CLEANUP_FREE char *conflict = cluster ? fence_device_conflict(cluster, *name) : NULL;
        if (!devices)
            strv_add(&without, *name);
        else if (conflict)
            add_finding(readings->check, TOPIC, GRADE_PROBLEM, "%s", conflict);
        else
            DEVICE_FOREACH(device, devices)
        add_reading(readings, by_address, node, *device, devices[1]);
    }

    CLEANUP_FREE char *list = strv_join(without, ", ");
    if (without)
        add_finding(readings->check, TOPIC, GRADE_WARNING, "no [Fence] section names the node%s %s",
                    plural((int64_t)strv_length(without)), list);
}

static void on_nodes_read(void *userdata, const View *fresh, const char *error) {
    Readings *readings = userdata;
    if (error)
        add_finding(readings->check, TOPIC, GRADE_PROBLEM, "cannot tell which nodes there are: %s", error);
    else
        choose_nodes(readings, fresh);
    timer_start(readings->deadline, TIME_FOR_READINGS);
    read_more(readings);
}

void check_fence(CheckScope *check, const Cluster *cluster) {
    if (cluster->config->namespaces || !(cluster_has_devices(cluster) || cluster_fences(cluster)))
        return;

    Readings *readings = call_defer(check->call, readings_free, NEW(Readings));
    *readings = (Readings){ check, .deadline = call_timer(check->call, conclude, readings) };
    fetch_list(call_fetch(check->call, cluster->config, on_nodes_read, readings), KIND_NODE, NULL, NULL, NULL);
    check_hold(check);
}
