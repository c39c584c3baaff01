/* kube_support.h: what the tests of YAML, kubeconfigs, streams and child processes share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

/* Last, because it defines fail() as a macro. */
#include <cmocka.h>

static inline void assert_has(const char *text, const char *part) {
    if (!strstr(or_else(text, ""), part))
        fail_msg("\"%s\" lacks \"%s\"", or_else(text, ""), part);
}
