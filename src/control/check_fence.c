/* check: that every node has a fence device of its own, and that each device tells its power. Nothing is switched. */
#include "base/text.h"
#include "control/check.h"
#include "judge/facts.h"
#include "power/agent.h"

#define TOPIC "fence"
#define AGENTS_AT_ONCE 16
/* Devices that hang must not cost the answer, for which reapctl waits five minutes. */
#define TIME_FOR_READINGS (4 * MINUTE)

typedef struct Tour Tour;

typedef struct Stop {
    Tour *tour;
    const Node *node;
    Agent *agent;
    Power power;
    char *error;
} Stop;

struct Tour {
    Inspection *inspection;
    char *cluster;
    Survey *survey; /* has the nodes */
    Stop *stops;
    size_t n_stops, started, running;
    Timer deadline;
};

static void tour_free(void *pointer) {
    Tour *tour = pointer;
    ARRAY_FOREACH(stop, tour->stops, tour->n_stops) {
        agent_cancel(stop->agent);
        free(stop->error);
    }
    timer_done(&tour->deadline);
    survey_free(tour->survey);
    free(tour->stops);
    free(tour->cluster);
    free(tour);
}

static const FenceConfig *device_of(const Tour *tour, const Node *node) {
    return fence_device(tour->inspection->call->fleet->config, tour->cluster, node->object.name);
}

static void end_tour(void *userdata) {
    Tour *tour = userdata;
    timer_done(&tour->deadline);
    ARRAY_FOREACH(stop, tour->stops, tour->n_stops) {
        const char *name = stop->node->object.name;
        agent_cancel(MOVE(stop->agent));
        if (stop->power == POWER_UNKNOWN)
            add_finding(tour->inspection, tour->cluster, TOPIC, GRADE_PROBLEM, "cannot read the power of node %s: %s",
                        name, or_else(stop->error, "the check ran out of time"));
        else if (stop->power == POWER_OFF && stop->node->ready == READY_TRUE)
            add_finding(tour->inspection, tour->cluster, TOPIC, GRADE_PROBLEM,
                        "node %s is Ready, but its device says off, so that may be another machine's", name);
        else
            add_finding(tour->inspection, tour->cluster, TOPIC, GRADE_OK, "node %s is %s", name,
                        power_name(stop->power));
    }
    inspection_release(tour->inspection);
}

static void go_on(Tour *tour);

static void on_reading(void *userdata, Power power, const char *error) {
    Stop *stop = userdata;
    *stop = (Stop){ stop->tour, stop->node, .power = power, .error = xstrdup(error) };
    stop->tour->running--;
    go_on(stop->tour);
}

static void go_on(Tour *tour) {
    while (tour->started < tour->n_stops && tour->running < AGENTS_AT_ONCE) {
        Stop *stop = &tour->stops[tour->started++];
        const FenceConfig *device = device_of(tour, stop->node);
        if (device)
            stop->agent = agent_read(device, stop->node->object.name, on_reading, stop);
        else
            stop->error = xstrdup("a reload has taken its [Fence] section away");
        tour->running += device != NULL;
    }
    if (tour->running == 0)
        end_tour(tour);
}

static void plan_tour(Tour *tour, const View *fresh) {
    CLEANUP_STRV char **names = NULL;
    const Object *object = NULL;
    SET_FOREACH(object, view_all(fresh, KIND_NODE))
        strv_add(&names, object->name);
    strv_sort(names);

    CLEANUP_STRV char **without = NULL;
    CLEANUP_JSON json_object *by_address = json_new_object();
    STRV_FOREACH(name, names) {
        const Node *node = as_node(view_find(fresh, KIND_NODE, NULL, *name));
        const FenceConfig *device = device_of(tour, node);
        CLEANUP_FREE char *address = device ? fence_address(device, *name) : NULL;
        const Cluster *cluster = fleet_find(tour->inspection->call->fleet, tour->cluster);
        CLEANUP_FREE char *namesake = device && cluster ? fence_namesake(cluster, *name) : NULL;
        if (!device) {
            strv_add(&without, *name);
        } else if (namesake) {
            add_finding(tour->inspection, tour->cluster, TOPIC, GRADE_PROBLEM, "%s", namesake);
        } else if (json_get_string(by_address, address)) {
            add_finding(tour->inspection, tour->cluster, TOPIC, GRADE_PROBLEM,
                        "nodes %s and %s have the same device, so neither is fenced. Put %%n into the Options of "
                        "[Fence %s], or give each node a section",
                        json_get_string(by_address, address), *name, device->name);
        } else {
            json_set_string(by_address, address, *name);
            *APPEND(tour->stops, tour->n_stops) = (Stop){ tour, node };
        }
    }

    CLEANUP_FREE char *list = strv_join(without, ", ");
    if (without)
        add_finding(tour->inspection, tour->cluster, TOPIC, GRADE_WARNING, "no [Fence] section names the node%s %s",
                    plural((int64_t)strv_length(without)), list);
}

static void on_nodes_read(void *userdata, const View *fresh, const char *error) {
    Tour *tour = userdata;
    if (error)
        add_finding(tour->inspection, tour->cluster, TOPIC, GRADE_PROBLEM, "cannot tell which nodes there are: %s",
                    error);
    else
        plan_tour(tour, fresh);
    timer_start(&tour->deadline, TIME_FOR_READINGS);
    go_on(tour);
}

static bool has_devices(const Cluster *cluster) {
    ARRAY_FOREACH(device, cluster->settings->fences, cluster->settings->n_fences)
        if (config_names_cluster(device->clusters, cluster->name))
            return true;
    return false;
}

static void begin_tour(Inspection *inspection, const Cluster *cluster) {
    if (cluster->config->namespaces || !(has_devices(cluster) || cluster_fences(cluster)))
        return;

    KubeClient *client = call_client(inspection->call, cluster->config);
    Tour *tour = call_defer(inspection->call, tour_free, NEW(Tour));
    *tour = (Tour){
        .inspection = inspection,
        .cluster = xstrdup(cluster->name),
        .survey = survey_new(client, on_nodes_read, tour),
        .deadline = { .fire = end_tour, .userdata = tour },
    };
    survey_list(tour->survey, KIND_NODE, NULL, NULL, NULL);
    inspection_hold(inspection);
}

const Probe probe_fence = { .of_reachable_cluster = begin_tour };
