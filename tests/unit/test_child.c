#include <signal.h>

#include "base/child.h"
#include "base/file.h"
#include "base/loop.h"

#include "kube_support.h"

static struct {
    bool done, not_found;
    int status;
    char *error, *output, *diagnostics;
} last;

static void keep(UNUSED void *userdata, const ChildResult *result) {
    last.done = true;
    last.not_found = result->not_found;
    last.status = result->status;
    text_set(&last.error, result->error);
    text_set(&last.output, result->output);
    text_set(&last.diagnostics, result->diagnostics);
}

static bool is_done(UNUSED void *userdata) {
    return last.done;
}

/* The words of COMMAND are separated by "|". */
static void run(const char *command, ChildRequest request) {
    CLEANUP_STRV char **argv = strv_split(command, "|");
    request.argv = argv;
    request.done = keep;
    last.done = false;
    child_start(&request);
    assert_false(last.done);
    assert_true(loop_run_until(is_done, NULL, 30 * SECOND));
}

static void passes_input_environment_and_output(UNUSED void **state) {
    CLEANUP_STRV char **environment = strv_split("A=1 B=2 A=3", " ");
    assert_int_equal(setenv("B", "ours", true), 0);
    assert_int_equal(setenv("NOTIFY_SOCKET", "ours", true), 0);
    run("sh|-c|cat; echo $A$B$NOTIFY_SOCKET >&2; exit 3", (ChildRequest){ .input = "in", .environment = environment });
    assert_int_equal(last.status, 3);
    assert_null(last.error);
    assert_string_equal(last.output, "in");
    assert_string_equal(last.diagnostics, "32\n");
}

static void says_why_there_is_no_status(UNUSED void **state) {
    run("reapd-no-such-program", (ChildRequest){ 0 });
    assert_true(last.not_found);
    assert_string_equal(last.error, "reapd-no-such-program was not found");

    /* The daemon ignores SIGPIPE, and its children must not. */
    (void)signal(SIGPIPE, SIG_IGN);
    run("sh|-c|kill -PIPE $$", (ChildRequest){ 0 });
    assert_int_equal(last.status, -1);
    assert_has(last.error, "killed by signal 13");
}

static void output_is_bounded(UNUSED void **state) {
    run("seq|1000000", (ChildRequest){ 0 });
    assert_int_equal(last.status, 0);
    assert_int_equal(strlen(last.output), 1 << 20);
}

static bool has_ended(void *stat_path) {
    CLEANUP_FREE char *text = NULL;
    return file_read_text(stat_path, 4096, &text, NULL) < 0 || strstr(text, ") Z ");
}

static void a_timeout_kills_what_the_child_started(UNUSED void **state) {
    run("sh|-c|sleep 100 & printf /proc/$!/stat; wait", (ChildRequest){ .timeout = SECOND });
    assert_has(last.error, "sh timed out after 1s");
    assert_has(last.output, "/stat");
    assert_true(loop_run_until(has_ended, last.output, 5 * SECOND));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_input_environment_and_output),
        cmocka_unit_test(says_why_there_is_no_status),
        cmocka_unit_test(output_is_bounded),
        cmocka_unit_test(a_timeout_kills_what_the_child_started),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
