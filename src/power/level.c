#include "power/level.h"

#include "base/text.h"

typedef struct Member {
    LevelRun *run;
    Agent *agent;
    char *section; /* NULL if it is the node's only device */
} Member;

struct LevelRun {
    LevelRequest request;
    Power power;
    char **errors;
    size_t count, running;
    Member members[];
};

void level_cancel(LevelRun *run) {
    if (!run)
        return;
    ARRAY_FOREACH(member, run->members, run->count) {
        agent_cancel(member->agent);
        free(member->section);
    }
    strv_free(run->errors);
    free(run);
}

static void on_done(void *userdata, Power power, const char *error) {
    Member *member = userdata;
    LevelRun *run = member->run;
    member->agent = NULL;
    if (error)
        strv_addf(&run->errors, "%s%s", or_else(member->section, ""), error);
    if (power != run->request.wanted)
        run->power = power;
    if (--run->running > 0)
        return;

    const LevelRequest request = run->request;
    CLEANUP_FREE char *errors = run->errors ? strv_join(run->errors, "; ") : NULL;
    power = errors ? POWER_UNKNOWN : run->power;
    level_cancel(run);
    request.done(request.userdata, power, errors);
}

LevelRun *level_start(const LevelRequest *request) {
    size_t count = 0;
    DEVICE_FOREACH(device, request->devices)
    count += (*device)->level == request->level;
    if (count == 0)
        return NULL;

    LevelRun *run = xcalloc(1, sizeof *run + count * sizeof(Member));
    *run = (LevelRun){ *request, request->wanted, .running = count };
    DEVICE_FOREACH(device, request->devices) {
        if ((*device)->level != request->level)
            continue;
        Member *member = &run->members[run->count++];
        *member = (Member){ run, .section = request->devices[1] ? xasprintf("[Fence %s] ", (*device)->name) : NULL };
        member->agent = request->switches ? agent_switch(*device, request->node, request->wanted, on_done, member)
                                          : agent_read(*device, request->node, on_done, member);
    }
    return run;
}
