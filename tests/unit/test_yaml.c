#include "base/yaml.h"

#include "kube_support.h"

static void assert_refused(const char *text, const char *words) {
    CLEANUP_JSON json_object *documents = NULL;
    CLEANUP_FREE char *error = NULL;
    assert_true(yaml_parse(text, "f", &documents, &error) < 0);
    assert_has(error, words);
}

static void reads_what_kubectl_reads(UNUSED void **state) {
    static const char *const cases[][2] = {
        { "", "[]" },
        { "# nothing\n---\n", "[]" },
        { "a: 1\n---\n---\n- b\n", "[{\"a\":1},[\"b\"]]" },
        { "[yes, Off, TRUE, ~, null, 'yes', \"null\", !!str 5]",
          "[[true,false,true,null,null,\"yes\",\"null\",\"5\"]]" },
        { "[-3, 0, 007, 1.10, 1.2.3, 5m, 99999999999999999999]",
          "[[-3,0,\"007\",1.10,\"1.2.3\",\"5m\",\"99999999999999999999\"]]" },
        { "a:\n1: x\ntrue: y", "[{\"a\":null,\"1\":\"x\",\"true\":\"y\"}]" },
        { "a: |\n  one\n  two\nb: >-\n  one\n  two\n", "[{\"a\":\"one\\ntwo\\n\",\"b\":\"one two\"}]" },
        { "[!!binary eWVz, !!binary '', {!!binary YQ==: !!binary \"MTI=\"}]", "[[\"yes\",\"\",{\"a\":\"12\"}]]" },
        { "a: !!binary |\n  WsO8\n  cmljaA==\n", "[{\"a\":\"Zürich\"}]" },
        { "a: 1\na: 2", "[{\"a\":2}]" },
        { "- &x {a: 1, b: 1}\n- {b: 2, <<: *x}\n- {<<: [{a: 3}, *x], b: 4}",
          "[[{\"a\":1,\"b\":1},{\"b\":2,\"a\":1},{\"a\":3,\"b\":4}]]" },
        { "{\n\t\"a\": \"😀\\/\"\n}", "[{\"a\":\"😀/\"}]" },
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        CLEANUP_JSON json_object *documents = NULL;
        assert_int_equal(yaml_parse(cases[i][0], "f", &documents, NULL), 0);
        assert_string_equal(json_text(documents), cases[i][1]);
    }
}

static void knows_the_line_of_a_value(UNUSED void **state) {
    CLEANUP_JSON json_object *documents = NULL;
    assert_int_equal(yaml_parse("# top\na: 1.5\n\nb:\n  c: text\n", "f", &documents, NULL), 0);
    json_object *root = json_object_array_get_idx(documents, 0);
    assert_int_equal(yaml_line(root), 2);
    assert_int_equal(yaml_line(json_object_object_get(json_get_object(root, "b"), "c")), 5);
    assert_int_equal(yaml_line(json_object_object_get(root, "a")), 0);
}

static void an_error_names_its_line(UNUSED void **state) {
    assert_refused("a: 1\nb:\n\tc: 2\n", "f:3: not valid YAML");
    assert_refused("a: 1\nb: \xff\n", "f:2: not valid YAML");
    assert_refused("a: 1\n---\nb: [\n", "not valid YAML");
    assert_refused("a: 1\nb: *nowhere\n", "f:2: an alias names no earlier anchor");
    assert_refused("&loop [*loop]", "f:1: an alias names no earlier anchor");
    assert_refused("a: \"x\\0y\"", "f:1: a value holds a NUL");
    assert_refused("a: 1\nb: !!binary '%%%%'", "f:2: a !!binary value is not the base64 of text");
    assert_refused("[a]: b", "f:1: a key must be plain text");
    assert_refused("a: 1\n<<: 5", "f:2: << takes a mapping");
}

static void add_nested(Buffer *text, int depth, const char *core) {
    for (int i = 0; i < depth; i++)
        buffer_add_text(text, "[");
    buffer_add_text(text, core);
    for (int i = 0; i < depth; i++)
        buffer_add_text(text, "]");
}

static void depth_is_bounded(UNUSED void **state) {
    CLEANUP_BUFFER Buffer allowed = { 0 }, deep = { 0 }, by_alias = { 0 };
    CLEANUP_JSON json_object *documents = NULL;
    add_nested(&allowed, YAML_DEPTH_LIMIT, "");
    assert_int_equal(yaml_parse(allowed.data, "f", &documents, NULL), 0);
    add_nested(&deep, YAML_DEPTH_LIMIT + 1, "");
    assert_refused(deep.data, "nested too deeply");

    buffer_add_text(&by_alias, "a: &a ");
    add_nested(&by_alias, YAML_DEPTH_LIMIT / 2, "");
    buffer_add_text(&by_alias, "\nb: ");
    add_nested(&by_alias, YAML_DEPTH_LIMIT / 2, "*a");
    assert_refused(by_alias.data, "f:2: values are nested too deeply");
}

static void aliases_are_bounded(UNUSED void **state) {
    CLEANUP_BUFFER Buffer text = { 0 };
    buffer_add_text(&text, "- &a0 []\n");
    for (int i = 0; i < 40; i++)
        buffer_printf(&text, "- &a%d [*a%d, *a%d]\n", i + 1, i, i);
    assert_refused(text.data, "aliases expand too far");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_what_kubectl_reads), cmocka_unit_test(knows_the_line_of_a_value),
        cmocka_unit_test(an_error_names_its_line),  cmocka_unit_test(depth_is_bounded),
        cmocka_unit_test(aliases_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
