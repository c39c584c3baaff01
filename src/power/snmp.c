#include "power/snmp.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "power/device.h"

#define SNMP_AGENTS "?(*/)fence_@(*_snmp|cisco_mds|emerson|ibmblade|ifmib|intelmodular|ipdu|lindypdu)"
#define PATH_OPTION "snmp@(get|set|walk)[-_]path"
#define FLAG "--run-snmp-tool"

typedef struct Secret {
    const char *option; /* of the agent */
    const char *flag;   /* of the tools */
    const char *token;  /* of snmp.conf */
    const char *variable;
    bool is_script;
} Secret;

static const Secret secrets[] = {
    { "community", "-c", "defCommunity", "REAPD_SNMP_COMMUNITY" },
    { "passw?(or)d", "-A", "defAuthPassphrase", "REAPD_SNMP_AUTH" },
    { "passw?(or)d[-_]script", "-A", "defAuthPassphrase", "REAPD_SNMP_AUTH_SCRIPT", true },
    { "snmp[-_]priv[-_]passwd", "-X", "defPrivPassphrase", "REAPD_SNMP_PRIV" },
    { "snmp[-_]priv[-_]passwd[-_]script", "-X", "defPrivPassphrase", "REAPD_SNMP_PRIV_SCRIPT", true },
};

char *snmp_divert(const FenceConfig *device, const char *self) {
    bool runs_snmp = device_matches(device, SNMP_AGENTS, PATH_OPTION "=*");
    return runs_snmp ? xasprintf("snmpget_path=%s " FLAG " snmpget\nsnmpset_path=%s " FLAG " snmpset\n"
                                 "snmpwalk_path=%s " FLAG " snmpwalk",
                                 self, self, self)
                     : NULL;
}

char *snmp_option(char ***environment, const char *self, const char *key, const char *value) {
    ARRAY_FOREACH(secret, secrets, ELEMENTSOF(secrets))
        if (pattern_matches(secret->option, key)) {
            strv_addf(environment, "%s=%s", secret->variable, value);
            return xasprintf("%s%s", secret->is_script ? "echo " : "", secret->variable);
        }
    return pattern_matches(PATH_OPTION, key) ? xasprintf("%s " FLAG " %s", self, value) : xstrdup(value);
}

_Noreturn static void give_up(const char *what) {
    (void)fprintf(stderr, "cannot run %s: %s\n", what, strerror(errno));
    _exit(EXIT_FAILURE);
}

static void write_secret(int file, const Secret *secret) {
    char printed[1024] = "";
    const char *value = or_else(getenv(secret->variable), "");
    if (secret->is_script) {
        /* NOLINTNEXTLINE(cert-env33-c): the agent would have given it to a shell too */
        FILE *output = popen(value, "re");
        if (!output)
            give_up(value);
        value = fgets(printed, sizeof printed, output) ? text_trim(printed) : "";
        (void)pclose(output);
    }
    (void)dprintf(file, "%s \"", secret->token);
    for (; *value; value++)
        (void)dprintf(file, strchr("\"\\", *value) ? "\\%c" : "%c", *value);
    (void)dprintf(file, "\"\n");
}

static const Secret *secret_at(char *const *argument) {
    ARRAY_FOREACH(secret, secrets, ELEMENTSOF(secrets))
        if (streq(argument[0], secret->flag) && streq(argument[1], secret->variable))
            return secret;
    return NULL;
}

void snmp_run_if_asked(char **argv) {
    if (!argv[0] || !streq(argv[1], FLAG) || !argv[2])
        return;

    int file = memfd_create("snmp.conf", 0);
    CLEANUP_STRV char **command = NULL;
    strv_add(&command, argv[2]);
    for (char **argument = argv + 3; *argument; argument++)
        if (secret_at(argument))
            write_secret(file, secret_at(argument++));
        else
            strv_add(&command, *argument);

    /* The tools want a directory. It holds only a link, so a kill leaves no secret behind. */
    char directory[] = "/tmp/reapd-snmp-XXXXXX";
    if (file < 0 || !mkdtemp(directory))
        give_up(argv[2]);
    CLEANUP_FREE char *link = xasprintf("%s/snmp.conf", directory);
    CLEANUP_FREE char *target = xasprintf("/proc/self/fd/%d", file);
    CLEANUP_FREE char *path = xasprintf("%s:%s", or_else(getenv("SNMPCONFPATH"), "/etc/snmp"), directory);
    pid_t tool = 0;
    int status = 0;
    int error = symlink(target, link) < 0 || setenv("SNMPCONFPATH", path, true) < 0
                    ? errno
                    : posix_spawnp(&tool, argv[2], NULL, NULL, command, environ);
    if (!error && waitpid(tool, &status, 0) < 0)
        error = errno;
    (void)unlink(link);
    (void)rmdir(directory);
    errno = error;
    if (error)
        give_up(argv[2]);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
}
