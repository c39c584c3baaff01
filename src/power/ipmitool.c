#include "power/ipmitool.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "power/device.h"

#define IPMI_AGENTS "?(*/)fence_@(ipmilan|ipmilanplus|ilo3|ilo4|ilo5|imm|idrac)"
#define PATH_OPTION "ipmitool[-_]path"
#define PROGRAM_VARIABLE "REAPD_IPMITOOL"
#define SCRIPT_VARIABLE "REAPD_PASSWORD_SCRIPT"
#define PASSWORD_VARIABLE "IPMITOOL_PASSWORD"
#define KEY_VARIABLE "IPMI_KGKEY"
#define WITH_SCRIPT PASSWORD_VARIABLE "=$(eval \"$" SCRIPT_VARIABLE "\") exec \"$@\""

char *ipmitool_divert(const FenceConfig *device, const char *self, char ***environment) {
    bool runs_ipmitool = device_matches(device, IPMI_AGENTS, PATH_OPTION "=*");
    if (!runs_ipmitool)
        return NULL;

    strv_add(environment, PROGRAM_VARIABLE "=ipmitool");
    strv_add(environment, PASSWORD_VARIABLE "=");
    return xasprintf("ipmitool_path=%s", self);
}

/* A variable ends at a zero byte, and ipmitool fills the key up with those. */
static bool take_key(char ***environment, const char *hex) {
    if (!pattern_matches("+(0[1-9a-fA-F]|[1-9a-fA-F][[:xdigit:]])*(00)", hex))
        return false;
    CLEANUP_FREE char *key = xcalloc(strlen(hex) / 2 + 1, 1);
    for (size_t i = 0; hex[2 * i]; i++)
        key[i] = (char)strtol((char[]){ hex[2 * i], hex[2 * i + 1], '\0' }, NULL, 16);
    strv_addf(environment, KEY_VARIABLE "=%s", key);
    return true;
}

bool ipmitool_take_option(char ***environment, const char *key, const char *value) {
    if (pattern_matches("hexadecimal[-_]kg", key))
        return take_key(environment, value);
    const char *variable = pattern_matches("passw?(or)d", key)             ? PASSWORD_VARIABLE
                           : pattern_matches("passw?(or)d[-_]script", key) ? SCRIPT_VARIABLE
                           : pattern_matches(PATH_OPTION, key)             ? PROGRAM_VARIABLE
                                                                           : NULL;
    if (variable)
        strv_addf(environment, "%s=%s", variable, value);
    /* sudo would drop the environment, and IPMI over the network needs no privilege. */
    return variable || pattern_matches("?(use[-_])sudo", key);
}

void ipmitool_run_if_asked(char **argv) {
    const char *program = getenv(PROGRAM_VARIABLE);
    if (!program || !argv[0] || !streq(argv[1], "-I"))
        return;

    CLEANUP_STRV char **command = NULL;
    if (getenv(SCRIPT_VARIABLE))
        command = strv_split("/bin/sh\n-c\n" WITH_SCRIPT "\nsh", "\n");
    strv_add(&command, program);
    strv_add(&command, "-E");
    if (getenv(KEY_VARIABLE))
        strv_add(&command, "-K");
    /* An agent without a password gives an empty one, which would win. */
    for (char **argument = argv + 1; *argument; argument++)
        if (streq(*argument, "-P") && streq(argument[1], ""))
            argument++;
        else
            strv_add(&command, *argument);

    execvp(command[0], command);
    (void)fprintf(stderr, "cannot run %s: %s\n", command[0], strerror(errno));
    _exit(EXIT_FAILURE);
}
