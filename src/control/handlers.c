#include "control/handlers.h"

#include "base/text.h"

static const Handler handlers[] = {
    { "status", handle_status, ACCESS_ANYONE, .needs_daemon = true, .other_config = OTHER_CONFIG_NOTED },
    { "explain", handle_explain, ACCESS_ANYONE, .other_config = OTHER_CONFIG_USED },
    { "check", handle_check, ACCESS_CREDENTIALS, .other_config = OTHER_CONFIG_USED, .timeout = 5 * MINUTE },
    { "holds", handle_holds, ACCESS_CREDENTIALS },
    { "nodes", handle_nodes, ACCESS_CREDENTIALS },
    { "tenants", handle_tenants, ACCESS_CREDENTIALS },
    { "reload", handle_reload, ACCESS_WRITE, .needs_daemon = true },
    { "preview", handle_preview, ACCESS_CREDENTIALS, .other_config = OTHER_CONFIG_USED, .timeout = 5 * MINUTE },
    { "accept", handle_accept, ACCESS_WRITE },
    { "pause", handle_pause, ACCESS_WRITE, .other_config = OTHER_CONFIG_NOTED },
    { "resume", handle_resume, ACCESS_WRITE },
    /* These two wait for several runs of a fence agent. */
    { "order", handle_order, ACCESS_WRITE, .timeout = 10 * MINUTE },
    { "fence", handle_fence, ACCESS_WRITE, .timeout = 30 * MINUTE },
};

const Handler *handler_find(const char *name) {
    ARRAY_FOREACH(handler, handlers, ELEMENTSOF(handlers))
        if (streq(handler->name, name))
            return handler;
    return NULL;
}
