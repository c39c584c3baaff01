/* Runs each target on its corpus. An input named good-* must be accepted, and any other refused. */
#include "fuzz.h"

#include <glob.h>
#include <setjmp.h>
#include <stdio.h>

#include <cmocka.h>

static Buffer read_whole(const char *path) {
    FILE *file = fopen(path, "re");
    Buffer content = { 0 };
    char chunk[4096];

    assert_non_null(file);
    for (size_t size; (size = fread(chunk, 1, sizeof chunk, file)) > 0;)
        buffer_add(&content, chunk, size);
    assert_int_equal(fclose(file), 0);
    return content;
}

static void each_input_gets_its_answer(UNUSED void **state) {
    for (const Target *target = targets; target->name; target++) {
        CLEANUP_FREE char *pattern = xasprintf("%s/../fuzz/corpus/%s/*", getenv("TEST_DATA"), target->name);
        CLEANUP(globfree) glob_t found = { 0 };
        assert_int_equal(glob(pattern, 0, NULL, &found), 0);

        ARRAY_FOREACH(path, found.gl_pathv, found.gl_pathc) {
            CLEANUP_BUFFER Buffer input = read_whole(*path);
            bool good = startswith(basename(*path), "good-");
            if (target_run(target, input.data, input.size) != good)
                fail_msg("%s was %s", *path, good ? "refused" : "accepted");
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = { cmocka_unit_test(each_input_gets_its_answer) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
