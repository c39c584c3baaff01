/* reapd's command line. */
#include <getopt.h>
#include <stdio.h>

#include "base/text.h"
#include "power/ipmitool.h"
#include "power/snmp.h"
#include "reapd/run.h"

static const char usage[] =
    "Usage: reapd [--config FILE] [--check-config [--with FILE [--as NAME]]] [--once] [--dry-run]\n"
    "\n"
    "Scales down workloads that will never start, force-deletes pods stuck in Terminating,\n"
    "and removes dead nodes. reapctl explains and undoes what it did.\n"
    "\n"
    "  --config FILE    read FILE and FILE.d/*.conf (default: $REAPD_CONFIG, or else\n"
    "                   " SYSCONFDIR "/reapd/reapd.conf)\n"
    "  --check-config   check the configuration, print every error, and exit\n"
    "  --with FILE      check it as if FILE were among its drop-ins\n"
    "  --as NAME        the name that FILE will have there, such as 50-live.conf\n"
    "  --once           read every cluster, act on what is due, and exit\n"
    "  --dry-run        send no write to any cluster\n"
    "  --help           print this\n"
    "  --version        print the version\n"
    "\n"
    "See reapd(8), reapd.conf(5) and reapctl(1).\n";

static int check_config(const char *given, const char *extra, const char *name) {
    CLEANUP(config_freep) Config *config = NULL;
    CLEANUP_STRV char **errors = NULL;
    if (!name && extra && endswith(extra, ".conf"))
        name = basename(extra);
    if (config_check(given, extra, name, &config, &errors) < 0) {
        STRV_FOREACH(error, errors)
            log_error("%s", *error);
        return EXIT_BAD_CONFIG;
    }

    STRV_FOREACH(warning, config->warnings)
        log_warning("%s", *warning);
    CLEANUP_FREE char *files = xasprintf("%s%s%s", config->path, extra ? " with " : "", or_else(extra, ""));
    CLEANUP_FREE char *path = text_printable(files);
    printf("%s is valid: %zu cluster%s, %zu rule%s\n", path, config->n_clusters, plural((int64_t)config->n_clusters),
           config->n_policies, plural((int64_t)config->n_policies));
    return EXIT_SUCCESS;
}

static int usage_error(void) {
    (void)fputs("Try: reapd --help\n", stderr);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    static const struct option flags[] = {
        { "config", required_argument, NULL, 'c' },
        { "check-config", no_argument, NULL, 'k' },
        { "with", required_argument, NULL, 'w' },
        { "as", required_argument, NULL, 'a' },
        { "once", no_argument, NULL, 'o' },
        { "dry-run", no_argument, NULL, 'd' },
        { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, 'v' },
        { 0 },
    };
    FleetOptions options = { .mode = &mode_daemon };
    const char *path = NULL, *extra = NULL, *name = NULL;
    bool check_only = false;
    unsigned n_extras = 0;

    ipmitool_run_if_asked(argv);
    snmp_run_if_asked(argv);
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;)
        switch (flag) {
        case 'c':
            path = optarg;
            break;
        case 'k':
            check_only = true;
            break;
        case 'w':
            n_extras++;
            extra = optarg;
            break;
        case 'a':
            name = optarg;
            break;
        case 'o':
            options.mode = &mode_once;
            break;
        case 'd':
            options.read_only = true;
            break;
        case 'h':
            (void)fputs(usage, stdout);
            return EXIT_SUCCESS;
        case 'v':
            puts("reapd " PACKAGE_VERSION);
            return EXIT_SUCCESS;
        default:
            return usage_error();
        }

    log_setup(LOG_INFO, LOG_FORMAT_AUTO);
    if (optind < argc) {
        log_error("reapd takes no command such as \"%s\"; reapctl does", argv[optind]);
        return usage_error();
    }
    /* That is mostly an unset shell variable, and the installed rules may be live. */
    if (streq(path, "")) {
        log_error("--config needs a value: --config FILE");
        return usage_error();
    }

    if (n_extras > check_only || streq(extra, "") || (name && !(extra && endswith(name, ".conf")))) {
        log_error("write --check-config --with FILE for one drop-in, and --as NAME.conf if it will get another name");
        return usage_error();
    }
    if (check_only)
        return check_config(config_path(path), extra, name ? basename(name) : NULL);

    CLEANUP_FREE char *error = NULL;
    CLEANUP(config_freep) Config *config = NULL;
    if (config_load(config_path(path), &config, &error) < 0) {
        log_error("%s", error);
        return EXIT_BAD_CONFIG;
    }
    log_setup(config->daemon.log_level, config->daemon.log_format);
    return run(MOVE(config), options);
}
