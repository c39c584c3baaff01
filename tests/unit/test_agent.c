/* What a fence agent is told, and what is made of its answer. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "power/agent.h"
#include "power/scrub.h"

#include "kube_support.h"

typedef struct Fixture {
    char *directory;
    FenceConfig device;
    bool done;
    Power power;
    char *error;
} Fixture;

static int set_up(void **state) {
    Fixture *f = *state = NEW(Fixture);
    f->directory = xasprintf("%s/reapd-test-XXXXXX", or_else(getenv("TMPDIR"), "/tmp"));
    assert_non_null(mkdtemp(f->directory));
    f->device = (FenceConfig){ .agent = xasprintf("%s/agent", f->directory), .timeout = MINUTE };
    return chdir(f->directory);
}

static int tear_down(void **state) {
    Fixture *f = *state;
    unlink("agent");
    unlink("input");
    unlink("password");
    int r = rmdir(f->directory);
    strv_free(f->device.options);
    free(f->device.password_file);
    free(f->device.agent);
    free(f->directory);
    free(f->error);
    free(f);
    return r;
}

static void save(const char *name, const char *text) {
    FILE *file = fopen(name, "we");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static void keep(void *userdata, Power power, const char *error) {
    Fixture *f = userdata;
    f->done = true;
    f->power = power;
    text_set(&f->error, error);
}

static bool is_done(void *userdata) {
    return ((Fixture *)userdata)->done;
}

/* The agent saves its input, and then runs COMMANDS. */
static Power read_power(Fixture *f, const char *node, const char *commands) {
    CLEANUP_FREE char *script = xasprintf("#!/bin/sh\ncat >'%s/input'\n%s\n", f->directory, commands);
    save("agent", script);
    assert_int_equal(chmod("agent", 0700), 0);
    unlink("input");
    f->done = false;
    agent_read(&f->device, node, keep, f);
    assert_true(loop_run_until(is_done, f, MINUTE));
    return f->power;
}

static void assert_input(const char *expected) {
    CLEANUP_FREE char *input = NULL;
    assert_int_equal(file_read_text("input", 4096, &input, NULL), 0);
    assert_string_equal(input, expected);
}

static void assert_not_run(Fixture *f, const char *node, const char *words) {
    assert_int_equal(read_power(f, node, "exit 2"), POWER_UNKNOWN);
    assert_has(f->error, words);
    assert_int_not_equal(access("input", F_OK), 0);
}

static void a_reading_counts_only_if_the_words_agree_with_the_exit_status(void **state) {
    static const struct {
        const char *commands;
        Power power;
    } cases[] = {
        { "exit 0", POWER_ON },
        { "exit 2", POWER_OFF },
        { "echo Status: OFF; echo deprecated >&2; exit 2", POWER_OFF },
        { "echo Status: OFF; exit 0", POWER_UNKNOWN },
        { "echo Status: OFF; exit 1", POWER_UNKNOWN },
        { "echo Status: ON; exit 2", POWER_UNKNOWN },
        { "echo syntax error >&2; exit 2", POWER_UNKNOWN },
    };
    Fixture *f = *state;
    ARRAY_FOREACH(each, cases, ELEMENTSOF(cases)) {
        assert_int_equal(read_power(f, "metal-1", each->commands), each->power);
        assert_int_equal(f->error != NULL, each->power == POWER_UNKNOWN);
    }
}

static void a_password_that_the_agent_would_trim_is_quoted(void **state) {
    static const char *const cases[][2] = {
        { "two words\n", "password=two words\naction=status\n" },
        { " before\n", "password=\" before\"\naction=status\n" },
        { "after \n", "password=\"after \"\naction=status\n" },
        { "\"quoted\"", "password=\"\"quoted\"\"\naction=status\n" },
    };
    Fixture *f = *state;
    f->device.password_file = xasprintf("%s/password", f->directory);
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        save("password", cases[i][0]);
        read_power(f, "metal-1", "");
        assert_input(cases[i][1]);
    }
}

static void no_agent_runs_without_its_password_or_with_a_line_that_could_be_an_option(void **state) {
    Fixture *f = *state;
    assert_not_run(f, "metal-1,metal-2", "cannot be the name of a node");
    f->device.password_file = xasprintf("%s/password", f->directory);
    assert_not_run(f, "metal-1", f->device.password_file);
    save("password", "\n");
    assert_not_run(f, "metal-1", "must hold the password on one line");
    strv_add(&f->device.options, "plug=1\raction=reboot");
    assert_not_run(f, "metal-1", "the plug has more than one line");
}

static void secret_options_are_hidden_but_not_the_paths_that_lead_to_them(void **state) {
    Fixture *f = *state;
    f->device.options = strv_split("ip=%n.bmc token=Zq7wK9 snmp_community= passwd_script=/bin/get key_file=/id", " ");
    read_power(f, "metal-1", "echo Zq7wK9 refused, try /bin/get or /id; exit 1");
    assert_input(
        "ip=metal-1.bmc\ntoken=Zq7wK9\nsnmp_community=\npasswd_script=/bin/get\nkey_file=/id\naction=status\n");
    assert_string_equal(f->error, "agent action=status exited with 1: [hidden] refused, try /bin/get or /id");
}

static void the_key_of_a_bmc_is_a_secret_in_either_spelling(void **state) {
    Fixture *f = *state;
    f->device.options = strv_split("hexadecimal_kg=9f3c77 hexadecimal-kg=b1e0d2", " ");
    read_power(f, "metal-1", "echo 9f3c77 or b1e0d2; exit 1");
    assert_string_equal(f->error, "agent action=status exited with 1: [hidden] or [hidden]");
}

static void an_agent_is_not_looked_for_in_the_current_directory(void **state) {
    Fixture *f = *state;
    CLEANUP_FREE char *usual = xstrdup(getenv("PATH")), *path = xasprintf(".:%s:%s", f->directory, usual);
    text_set(&f->device.agent, "agent");
    assert_int_equal(setenv("PATH", path, true), 0);
    read_power(f, "metal-1", "echo $0; exit 1");
    assert_int_equal(setenv("PATH", usual, true), 0);
    assert_has(f->error, f->directory);
}

static void a_long_output_is_cut_to_its_end_with_no_piece_of_a_secret(UNUSED void **state) {
    CLEANUP_STRV char **secrets = strv_split("Zq7wK9xY", " ");
    /* Wherever the search begins, be it within the secret. */
    for (int blanks = 4080; blanks < 4100; blanks++) {
        CLEANUP_FREE char *output = xasprintf("Zq7wK9xY%*s", blanks, "-"), *said = scrub_output(output, secrets);
        assert_true(streq(said, "-") || streq(said, "[hidden] -"));
    }
    CLEANUP_FREE char *output = xasprintf("%0900d Zq7wK9xY denied", 0), *said = scrub_output(output, secrets);
    assert_true(startswith(said, "...000") && endswith(said, "0 [hidden] denied") && strlen(said) < 500);
}

static void the_section_with_the_name_or_else_the_longest_glob_for_that_cluster_is_the_device(UNUSED void **state) {
    CLEANUP_STRV char **names = strv_split("* metal-* metal-1 metal-1* metal-1?-* metal-2* metal-?", " ");
    CLEANUP_STRV char **edge = strv_split("edge", " ");
    FenceConfig devices[7] = { [5].clusters = edge };
    for (size_t i = 0; i < ELEMENTSOF(devices); i++)
        devices[i].name = names[i];
    const Config config = { .fences = devices, .n_fences = ELEMENTSOF(devices) };

    assert_string_equal(fence_device(&config, "prod", "metal-1")->name, "metal-1");
    assert_string_equal(fence_device(&config, "prod", "metal-12")->name, "metal-1*");
    assert_string_equal(fence_device(&config, "prod", "metal-22")->name, "metal-*");
    assert_string_equal(fence_device(&config, "edge", "metal-2")->name, "metal-2*");
    assert_null(fence_device(&(Config){ 0 }, "prod", "metal-1"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_reading_counts_only_if_the_words_agree_with_the_exit_status),
        TEST(a_password_that_the_agent_would_trim_is_quoted),
        TEST(no_agent_runs_without_its_password_or_with_a_line_that_could_be_an_option),
        TEST(secret_options_are_hidden_but_not_the_paths_that_lead_to_them),
        TEST(the_key_of_a_bmc_is_a_secret_in_either_spelling),
        TEST(an_agent_is_not_looked_for_in_the_current_directory),
        cmocka_unit_test(a_long_output_is_cut_to_its_end_with_no_piece_of_a_secret),
        cmocka_unit_test(the_section_with_the_name_or_else_the_longest_glob_for_that_cluster_is_the_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
