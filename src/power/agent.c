#include "power/agent.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/child.h"
#include "base/loop.h"
#include "base/secret.h"
#include "base/text.h"
#include "config/spelling.h"
#include "power/ipmitool.h"
#include "power/scrub.h"
#include "power/snmp.h"

#define STATUS_ON 0
#define STATUS_OFF 2

struct Agent {
    char *title; /* "fence_ipmilan action=off" */
    bool reads;
    char **secrets;
    bool runs_ipmitool, runs_snmp;
    char **environment; /* only for those */
    char *doubt;        /* about the password */
    Child *child;
    char *refusal; /* why it was not started */
    Timer timer;
    AgentDone done;
    void *userdata;
};

const char *power_name(Power power) {
    static const char *const names[] = { [POWER_UNKNOWN] = "unknown", [POWER_ON] = "on", [POWER_OFF] = "off" };
    return names[power];
}

static bool is_secret(const char *key) {
    /* Kg is IPMI's name for a BMC's key. */
    static const char *const signs[] = { "pass", "secret", "token", "key", "community", "credential", "_kg", "-kg" };
    ARRAY_FOREACH(sign, signs, ELEMENTSOF(signs))
        if (strcasestr(key, *sign))
            return !endswith(key, "script") && !endswith(key, "file");
    return false;
}

static const char *own_path(void) {
    static char self[PATH_MAX];
    if (*self)
        return self;
    /* After an upgrade the link says "(deleted)", and the new program is in the same place. */
    if (readlink("/proc/self/exe", self, sizeof self - 1) > 0 && endswith(self, " (deleted)"))
        self[strlen(self) - strlen(" (deleted)")] = '\0';
    return self;
}

static int add_option(Agent *agent, Buffer *input, const char *key, const char *value) {
    if (strpbrk(value, "\r\n"))
        return fail(&agent->refusal, -EINVAL, "the %s has more than one line", key);
    if (is_secret(key) && *value)
        strv_add(&agent->secrets, value);
    if (agent->runs_ipmitool && ipmitool_take_option(&agent->environment, key, value))
        return 0;
    CLEANUP_FREE char *stand_in = agent->runs_snmp ? snmp_option(&agent->environment, own_path(), key, value) : NULL;
    value = stand_in ? stand_in : value;

    /* The agents take blanks, and then one pair of quotes, off the ends of a value. */
    size_t length = strlen(value);
    bool fragile = length && (*value == '"' || strchr(WHITESPACE, *value) || strchr(WHITESPACE, value[length - 1]));
    buffer_printf(input, fragile ? "%s=\"%s\"\n" : "%s=%s\n", key, value);
    return 0;
}

static int add_password(Agent *agent, Buffer *input, const char *path) {
    CLEANUP_FREE char *password = NULL;
    int r = secret_read_password(path, &password, &agent->refusal);
    if (r < 0)
        return r;
    agent->doubt = secret_password_doubt(password, path);
    return add_option(agent, input, "password", password);
}

/* The last of a key wins. */
static bool is_turned_off(char **options, const char *flag) {
    const char *value = "";
    STRV_FOREACH(option, options) {
        CLEANUP_FREE char *key = xstrndup(*option, strcspn(*option, "="));
        value = same_word(key, flag) ? *option + strlen(key) + 1 : value;
    }
    return means_no(value);
}

/* The agents take these as set whatever their value. Others, such as lanplus=0 or plug=0, mean what they say. */
static bool is_unset_flag(char **options, const char *key) {
    static const char *const flags[] = {
        "ssl",
        "ssl_insecure",
        "ssl_secure",
        "notls",
        "tls1.0",
        "ssh",
        "secure",
        "inet4_only",
        "inet6_only",
        "sudo",
        "use_sudo",
        "port_as_ip",
        "verbose",
        "quiet",
        "insecure",
        "use_cookies",
        "disable_http_filter",
        "network_fencing",
        "msi",
        "load_on_activate",
        "stackdriver_logging",
        "baremetalsolution",
        "earlyexit",
        "aptpl",
        "suppress_errors",
    };
    ARRAY_FOREACH(flag, flags, ELEMENTSOF(flags))
        if (same_word(key, *flag))
            return is_turned_off(options, key);
    return false;
}

static int compose(Agent *agent, Buffer *input, const FenceConfig *device, const char *node, const char *action) {
    /* That leaves no line break to start an option with, and no comma to name a second plug. */
    if (!valid_dns_subdomain(node))
        return fail(&agent->refusal, -EINVAL, "that cannot be the name of a node");

    CLEANUP_FREE char *diversion = ipmitool_divert(device, own_path(), &agent->environment);
    agent->runs_ipmitool = diversion;
    if (!diversion)
        diversion = snmp_divert(device, own_path());
    agent->runs_snmp = diversion && !agent->runs_ipmitool;
    if (diversion)
        buffer_printf(input, "%s\n", diversion);
    STRV_FOREACH(option, device->options) {
        size_t length = strcspn(*option, "=");
        CLEANUP_FREE char *key = xstrndup(*option, length);
        if (is_unset_flag(device->options, key)) {
            /* These two also turn TLS on, and without it the password would travel in the clear. */
            if ((same_word(key, "ssl_insecure") || same_word(key, "ssl_secure")) &&
                !is_turned_off(device->options, "ssl"))
                buffer_printf(input, "ssl=1\n");
            continue;
        }
        CLEANUP_FREE char *value = fence_expand(*option + length + 1, node);
        int r = add_option(agent, input, key, value);
        if (r < 0)
            return r;
    }
    int r = device->password_file ? add_password(agent, input, device->password_file) : 0;
    /* The last of a key wins, and without this one an agent reboots the machine. */
    return r < 0 ? r : add_option(agent, input, "action", action);
}

static Power reading_of(const ChildResult *result) {
    bool says_off = strcasestr(result->output, "Status: OFF");
    bool says_on = strcasestr(result->output, "Status: ON");
    bool silent = consists_of(result->output, WHITESPACE) && consists_of(result->diagnostics, WHITESPACE);
    if (result->status == STATUS_ON && !says_off)
        return POWER_ON;
    /* A usage error, a shell's syntax error and a missing Python script also exit with 2, but not in silence. */
    if (result->status == STATUS_OFF && !says_on && (says_off || silent))
        return POWER_OFF;
    return POWER_UNKNOWN;
}

static char *describe_failure(const Agent *agent, const ChildResult *result) {
    if (result->not_found)
        return xasprintf("%s. Install the fence agents, or mend Agent", result->error);

    CLEANUP_FREE char *all = xasprintf("%s\n%s", result->output, result->diagnostics);
    CLEANUP_FREE char *said = scrub_output(all, agent->secrets);
    CLEANUP_FREE char *end =
        result->error ? xasprintf("did not finish (%s)", result->error) : xasprintf("exited with %d", result->status);
    return xasprintf("%s %s%s%s%s", agent->title, end, *said ? ": " : "", said, or_else(agent->doubt, ""));
}

static void finish(Agent *agent, Power power, const char *error) {
    AgentDone done = agent->done;
    void *userdata = agent->userdata;
    agent_cancel(agent);
    done(userdata, power, error);
}

static void on_child_done(void *userdata, const ChildResult *result) {
    Agent *agent = userdata;
    Power power = agent->reads ? reading_of(result) : POWER_UNKNOWN;
    bool well = agent->reads ? power != POWER_UNKNOWN : result->status == 0;
    CLEANUP_FREE char *error = well ? NULL : describe_failure(agent, result);
    agent->child = NULL;
    finish(agent, power, error);
}

static void on_refused(void *userdata) {
    Agent *agent = userdata;
    CLEANUP_FREE char *error = xasprintf("%s was not run: %s", agent->title, agent->refusal);
    finish(agent, POWER_UNKNOWN, error);
}

/* The agents are in sbin, which the PATH of cron and of most users lacks. */
static char *locate(const char *program) {
    CLEANUP_FREE char *search = xasprintf("%s:/usr/local/sbin:/usr/sbin", or_else(getenv("PATH"), ""));
    CLEANUP_STRV char **directories = strchr(program, '/') ? NULL : strv_split(search, ":");
    STRV_FOREACH(directory, directories) {
        CLEANUP_FREE char *path = xasprintf("%s/%s", *directory, program);
        if (**directory == '/' && access(path, X_OK) == 0)
            return MOVE(path);
    }
    return xstrdup(program);
}

static Agent *agent_start(const FenceConfig *device, const char *node, const char *action, AgentDone done,
                          void *userdata) {
    const char *slash = strrchr(device->agent, '/');
    Agent *agent = NEW(Agent);
    *agent = (Agent){
        .title = xasprintf("%s action=%s", slash ? slash + 1 : device->agent, action),
        .reads = streq(action, "status"),
        .timer = { .fire = on_refused, .userdata = agent },
        .done = done,
        .userdata = userdata,
    };

    CLEANUP_BUFFER Buffer input = { 0 };
    if (compose(agent, &input, device, node, action) < 0) {
        timer_start(&agent->timer, 0);
        return agent;
    }
    CLEANUP_FREE char *program = locate(device->agent);
    const ChildRequest request = {
        .argv = (char *[]){ program, NULL },
        .environment = agent->environment,
        .input = input.data,
        .timeout = device->timeout,
        .without_proxy = true, /* it would get the BMC's password, and could answer for the BMC */
        .done = on_child_done,
        .userdata = agent,
    };
    agent->child = child_start(&request);
    return agent;
}

Agent *agent_read(const FenceConfig *device, const char *node, AgentDone done, void *userdata) {
    return agent_start(device, node, "status", done, userdata);
}

Agent *agent_switch(const FenceConfig *device, const char *node, Power wanted, AgentDone done, void *userdata) {
    return agent_start(device, node, power_name(wanted), done, userdata);
}

void agent_cancel(Agent *agent) {
    if (!agent)
        return;
    child_cancel(agent->child);
    timer_done(&agent->timer);
    strv_free(agent->secrets);
    strv_free(agent->environment);
    free(agent->doubt);
    free(agent->refusal);
    free(agent->title);
    free(agent);
}
