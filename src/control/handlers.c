#include "control/handlers.h"

#include "base/text.h"
#include "check/check.h"

static const Handler handlers[] = {
    { "status", handle_status, ACCESS_ANYONE, 2 * MINUTE, .needs_daemon = true, .other_config = OTHER_CONFIG_NOTED },
    { "opt-outs", handle_opt_outs, ACCESS_ANYONE, 2 * MINUTE, .needs_daemon = true,
      .other_config = OTHER_CONFIG_NOTED },
    { "config", handle_config, ACCESS_ANYONE, 2 * MINUTE, .other_config = OTHER_CONFIG_USED },
    { "explain", handle_explain, ACCESS_ANYONE, 2 * MINUTE, .other_config = OTHER_CONFIG_USED },
    { "check", handle_check, ACCESS_CREDENTIALS, 5 * MINUTE, .other_config = OTHER_CONFIG_USED },
    { "holds", handle_holds, ACCESS_CREDENTIALS, 2 * MINUTE },
    { "nodes", handle_nodes, ACCESS_CREDENTIALS, 2 * MINUTE },
    { "tenants", handle_node_pods, ACCESS_CREDENTIALS, 2 * MINUTE },
    { "reload", handle_reload, ACCESS_WRITE, 2 * MINUTE, .needs_daemon = true },
    { "preview", handle_preview, ACCESS_CREDENTIALS, 5 * MINUTE, .other_config = OTHER_CONFIG_USED },
    { "accept", handle_accept, ACCESS_WRITE, 2 * MINUTE },
    { "rename", handle_rename, ACCESS_WRITE, 10 * MINUTE },
    { "forget", handle_forget, ACCESS_WRITE, 10 * MINUTE },
    { "approve", handle_approval, ACCESS_WRITE, 2 * MINUTE },
    { "deny", handle_approval, ACCESS_WRITE, 2 * MINUTE },
    { "pause", handle_pause, ACCESS_WRITE, 2 * MINUTE, .other_config = OTHER_CONFIG_NOTED },
    { "resume", handle_resume, ACCESS_WRITE, 2 * MINUTE },
    /* These two wait for several runs of a fence agent. */
    { "order", handle_order, ACCESS_WRITE, 10 * MINUTE },
    { "fence", handle_fence, ACCESS_WRITE, 30 * MINUTE },
    { "repair", handle_fence, ACCESS_WRITE, 10 * MINUTE, .needs_daemon = true },
    { "progress", handle_progress, ACCESS_ANYONE, 2 * MINUTE, .needs_daemon = true },
};

const Handler *handler_find(const char *name) {
    ARRAY_FOREACH(handler, handlers, ELEMENTSOF(handlers))
        if (streq(handler->name, name))
            return handler;
    return NULL;
}
