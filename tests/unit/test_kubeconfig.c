/* Certificates, keys and everything that needs a server are in tests/cluster/test_kubeconfig.py. */
#include <stdio.h>
#include <unistd.h>

#include "base/base64.h"
#include "http/proxy.h"
#include "kube/client.h"
#include "kube/kubeconfig.h"
#include "kube/server_clock.h"

#include "kube_support.h"

#define SERVER "server: https://api:6443"
#define EXEC "exec: {apiVersion: client.authentication.k8s.io/v1, "

static char directory[] = "/tmp/reapd-kubeconfig-XXXXXX";
static char first[64], second[64];

static void save(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

/* The cluster is on line 4, and the user on line 6. */
static void save_entries(const char *cluster, const char *user) {
    CLEANUP_FREE char *text = xasprintf("current-context: x\ncontexts: [{name: x, context: {cluster: c, user: u}}]\n"
                                        "clusters:\n- {name: c, cluster: {%s}}\nusers:\n- {name: u, user: {%s}}\n",
                                        cluster, user);
    save(first, text);
}

static Kubeconfig *load(const char *path, const char *context) {
    CLEANUP_FREE char *error = NULL;
    Kubeconfig *config = NULL;
    if (kubeconfig_load(path, context, &config, &error) < 0)
        fail_msg("%s", error);
    return must(config);
}

static void assert_refused(const char *context, const char *words) {
    CLEANUP_FREE char *error = NULL;
    Kubeconfig *config = NULL;
    assert_true(kubeconfig_load(first, context, &config, &error) < 0);
    assert_has(error, first);
    assert_has(error, words);
    assert_null(strstr(or_else(error, ""), "s3cret"));
}

static void assert_list(char *const *list, const char *expected) {
    CLEANUP_FREE char *joined = strv_join(list, "|");
    assert_string_equal(joined, expected);
}

static void a_bad_entry_is_named_with_its_line(UNUSED void **state) {
    static const char *const cases[][3] = {
        { "", "", ":4: cluster \"c\": server is not set" },
        { "server: 'ftp://u:s3cret@api'", "", ":4: cluster \"c\": server is not a URL" },
        { "server: [a]", "", "server must be text" },
        { SERVER ", insecure-skip-tls-verify: 'true'", "", "must be true or false" },
        { SERVER ", certificate-authority: a, certificate-authority-data: YQ==", "", "are both set" },
        { SERVER ", certificate-authority: gone.crt", "", "/gone.crt: No such file" },
        { SERVER ", certificate-authority-data: YQ==", "", "holds no PEM certificate" },
        { SERVER ", certificate-authority-data: '!!!!'", "", "is not the base64" },
        { SERVER ", certificate-authority-data: DATA+OMITTED", "", "kubectl config view --raw" },
        { SERVER ", proxy-url: 'socks4://u:s3cret@p'", "", "proxy-url must start with" },
        { SERVER, "client-certificate-data: YQ==", ":6: user \"u\": the client certificate needs client-key" },
        { SERVER, "client-certificate-data: YQ==, client-key: LS0tLS1s3cret", "use client-key-data" },
        { SERVER, "token: REDACTED", "kubectl config view --raw" },
        { SERVER, "token: \"s3cret\\nX-Header: 1\"", "line break" },
        { SERVER, "token: s3cret, username: a, password: s3cret", "are both set" },
        { SERVER, "auth-provider: {name: oidc, config: {id-token: s3cret}}",
          "auth-provider \"oidc\" is not supported" },
        { SERVER, "as-groups: [a]", "need as" },
        { SERVER, "as: ' '", "a value of as is blank" },
        { SERVER, "as: a, as-groups: b", "as-groups must be a list" },
        { SERVER, "exec: {apiVersion: client.authentication.k8s.io/v1alpha1}", "v1alpha1\" is not supported" },
        { SERVER, EXEC "command: x, interactiveMode: Always}", "interactiveMode \"Always\" is not supported" },
        { SERVER, EXEC "args: [a]}", "exec needs a command" },
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        save_entries(cases[i][0], cases[i][1]);
        assert_refused(NULL, cases[i][2]);
    }
}

static void a_bad_file_is_named(UNUSED void **state) {
    static const char *const cases[][2] = {
        { "# nothing", "the kubeconfig is empty" },
        { "s3cret", "this is not a kubeconfig" },
        { "kind: Secret", "this is not a kubeconfig" },
        { "clusters: null", "current-context is not set" },
        { "users: []\ncurrent-context: x", ":2: there is no context \"x\" (found: none)" },
        { "current-context: x\ncontexts: [5, {name: x, context: {cluster: c}}]", "there is no cluster \"c\"" },
        { "current-context: x\ncontexts:\n- name: x\n- name: x", ":4: a second context is named \"x\"" },
        { "token: 's3cret\n", "not valid YAML" },
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        save(first, cases[i][0]);
        assert_refused(NULL, cases[i][1]);
    }
    save_entries(SERVER, "");
    assert_refused("other", "there is no context \"other\" (found: x)");
}

static void fields_are_made_ready_for_use(UNUSED void **state) {
    save_entries("server: api:6443/k8s/c-1//", "username: admin, password: 1234, as: a, as-uid: 7, as-groups: [g, h], "
                                               "as-user-extra: {acme.com/team: [x]}");
    CLEANUP(kubeconfig_freep) Kubeconfig *config = load(first, NULL);
    assert_string_equal(config->server, "https://api:6443/k8s/c-1");
    assert_string_equal(config->basic, "YWRtaW46MTIzNA==");
    assert_list(config->impersonation, "Impersonate-User: a|Impersonate-Uid: 7|Impersonate-Group: g|"
                                       "Impersonate-Group: h|Impersonate-Extra-acme.com%2Fteam: x");
    assert_true(config->expiry == NEVER);

    assert_false(kubeconfig_outdated(config));
    save_entries(SERVER, "");
    assert_true(kubeconfig_outdated(config));
}

static void a_token_gives_its_expiry_and_displaces_a_plugin(UNUSED void **state) {
    CLEANUP_FREE char *claims = base64_encode("{\"exp\":2000000000}");
    CLEANUP_FREE char *user = xasprintf("token: 'e30.%s.c2ln ', " EXEC "command: x}", claims);
    save_entries(SERVER, user);
    CLEANUP(kubeconfig_freep) Kubeconfig *config = load(first, NULL);
    assert_true(config->expiry == 2000000000 * SECOND);
    assert_true(endswith(config->token, ".c2ln"));
    assert_null(config->exec.argv);
}

static void the_first_file_owns_a_whole_entry(UNUSED void **state) {
    save(first, "clusters: [{name: c, cluster: {server: 'https://first'}}]");
    save(second, "current-context: x\ncontexts: [{name: x, context: {cluster: c, user: u}}]\n"
                 "clusters: [{name: c, cluster: {server: 'https://second', tls-server-name: n}}]\n"
                 "users: [{name: u, user: {tokenFile: token}}]");
    CLEANUP_FREE char *list = xasprintf("%s/missing::%s:%s", directory, first, second);
    CLEANUP_FREE char *token_file = xasprintf("%s/token", directory);
    assert_int_equal(setenv("KUBECONFIG", list, true), 0);
    CLEANUP(kubeconfig_freep) Kubeconfig *config = load(NULL, NULL);
    assert_string_equal(config->server, "https://first");
    assert_null(config->tls_server_name);
    assert_string_equal(config->token_file, token_file);
}

static void proxy_variables_follow_go(UNUSED void **state) {
    assert_int_equal(setenv("HTTPS_PROXY", "http://proxy", true), 0);
    assert_int_equal(
        setenv("NO_PROXY", "10.0.0.0/9, fd00::/8,.sub.test,Whole.test,port.test:6443,[2001:db8::1]:1", true), 0);
    static const char *const direct[] = { "localhost",  "127.0.0.2",  "[::1]",        "10.127.0.1", "[fd12::1]",
                                          "a.sub.test", "whole.test", "a.whole.test", "port.test" };
    static const char *const proxied[] = { "10.128.0.1", "sub.test", "awhole.test", "[2001:db8::1]" };
    ARRAY_FOREACH(host, direct, ELEMENTSOF(direct))
        assert_null(proxy_from_environment(true, *host, "6443"));
    ARRAY_FOREACH(host, proxied, ELEMENTSOF(proxied))
        assert_string_equal(proxy_from_environment(true, *host, "6443"), "http://proxy");
    assert_non_null(proxy_from_environment(true, "port.test", "443"));
    assert_null(proxy_from_environment(true, "[2001:db8::1]", "1"));
}

static void a_name_stays_one_segment_of_a_path(UNUSED void **state) {
    CLEANUP_FREE char *odd = kube_path(KIND_DEPLOYMENT, "a/b", "c?d"), *empty = kube_path(KIND_NODE, "ignored", "");
    assert_string_equal(odd, "/apis/apps/v1/namespaces/a%2Fb/deployments/c%3Fd");
    assert_string_equal(empty, "/api/v1/nodes/%20");
}

static void the_clock_is_a_tight_lower_bound_through_steps(UNUSED void **state) {
    ServerClock clock = { 0 };
    assert_int_equal(server_clock_now(&clock, SECOND), 0);
    static const Usec offsets[] = { 1000 * DAY + 123456, 1000 * DAY - HOUR, 1000 * DAY + HOUR };
    Usec now = SECOND;
    ARRAY_FOREACH(offset, offsets, ELEMENTSOF(offsets)) {
        for (int i = 0; i < 50; i++, now += 3137 * MSEC) {
            Usec written = now + 5 * MSEC + *offset;
            server_clock_observe(&clock, written - written % SECOND, now, now + 10 * MSEC);
            assert_true(server_clock_now(&clock, now + 10 * MSEC) <= now + 10 * MSEC + *offset);
        }
        assert_true(server_clock_now(&clock, now) > now + *offset - 150 * MSEC);
    }
}

static int make_directory(UNUSED void **state) {
    if (!mkdtemp(directory))
        return -1;
    (void)snprintf(first, sizeof first, "%s/first", directory);
    (void)snprintf(second, sizeof second, "%s/second", directory);
    return 0;
}

static int remove_directory(UNUSED void **state) {
    unlink(first);
    unlink(second);
    return rmdir(directory);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_entry_is_named_with_its_line),
        cmocka_unit_test(a_bad_file_is_named),
        cmocka_unit_test(fields_are_made_ready_for_use),
        cmocka_unit_test(a_token_gives_its_expiry_and_displaces_a_plugin),
        cmocka_unit_test(the_first_file_owns_a_whole_entry),
        cmocka_unit_test(proxy_variables_follow_go),
        cmocka_unit_test(a_name_stays_one_segment_of_a_path),
        cmocka_unit_test(the_clock_is_a_tight_lower_bound_through_steps),
    };
    return cmocka_run_group_tests(tests, make_directory, remove_directory);
}
