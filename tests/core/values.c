/* Each kind of value and attribute: what the builder refuses, what a dump shows, what an engine
 * keeps. */
#include "support.h"

static const TenonString words[] = {{"a\0b", 3}, {"", 0}};

#define STRINGS TENSOR(TENON_STRING, (void *)words, 2)
#define ITEMS(...)                                                                                 \
    .n_items = sizeof((const TenonValue *[]){__VA_ARGS__}) / sizeof(void *),                       \
    .items = (const TenonValue *[])                                                                \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define CONTAINER(container_kind, ...)                                                             \
    (&(TenonValue){TENON_VALUE_INIT, .kind = container_kind, .item_type = F32(NULL, 1),            \
                   __VA_ARGS__})

static TenonStatus make(const TenonValue *like)
{
    TenonValue *value;
    TenonStatus status = tenon_value_new(bench.runtime, like, &value);

    tenon_value_free(value);
    return status;
}

TEST(a_value_that_contradicts_itself_is_refused)
{
    const TenonValue *one = F32(FLOATS(1), 1);
    TenonValue endless = {TENON_VALUE_INIT, .kind = TENON_SEQUENCE, .item_type = &endless};

    assert_fails(make(CONTAINER(TENON_OPTIONAL, ITEMS(one, one))), TENON_INVALID_ARGUMENT,
                 "an optional has 2 items");
    assert_fails(make(CONTAINER(TENON_MAP, .dtype = TENON_STRING, ITEMS(STRINGS, one))),
                 TENON_INVALID_ARGUMENT, "string keys and as many values");
    assert_fails(make(CONTAINER(TENON_SEQUENCE, ITEMS(one, STRINGS))), TENON_TYPE_MISMATCH,
                 "item 1 of a sequence(float32) is string[2]");
    assert_fails(make(CONTAINER(TENON_SEQUENCE, .n_items = 3)), TENON_INVALID_ARGUMENT,
                 "3 items has no array");
    assert_fails(make(&endless), TENON_LIMIT_EXCEEDED, "nests deeper");
    assert_fails(make(&(TenonValue){.dtype = TENON_F32}), TENON_INVALID_ARGUMENT,
                 "TENON_VALUE_INIT");
    assert_fails(make(&(TenonValue){TENON_VALUE_INIT, .dtype = TENON_F32, .device = 1}),
                 TENON_UNSUPPORTED_TYPE, "device 1");
    assert_fails(make(&(TenonValue){TENON_VALUE_INIT, .dtype = TENON_F32, .rank = 2}),
                 TENON_INVALID_ARGUMENT, "rank 2 has no dims");
}

static TenonStatus pass_on(TenonCall *call)
{
    return tenon_set_output(call, 0, tenon_input(call, 0));
}

/* Adds a node that has an attribute of each kind, and passes on a constant sequence. */
static void build_with_all_kinds(void)
{
    static const TenonOp keep = {
        TENON_OP_INIT, .name = "Keep", .signature = "x: S=sequence -> y: S",
        .attributes = "i: int, f: float, s: string, fs: floats, ss: strings, t: tensor, ty: type",
        .run = pass_on};
    TenonOperand *y =
        node("Keep", tenon_graph_add_constant(
                         bench.graph, "list",
                         CONTAINER(TENON_SEQUENCE, ITEMS(F32(FLOATS(7), 1), F32(FLOATS(8), 1)))));
    const TenonAttr attrs[] = {
        {TENON_ATTR_INIT, "i", TENON_ATTR_INT, .i = -3},
        {TENON_ATTR_INIT, "f", TENON_ATTR_FLOAT, .f = 0.5F},
        {TENON_ATTR_INIT, "s", TENON_ATTR_STRING, .s = "two\nlines"},
        {TENON_ATTR_INIT, "fs", TENON_ATTR_FLOATS, .n_values = 2, .floats = FLOATS(1.5F, -2)},
        {TENON_ATTR_INIT, "ss", TENON_ATTR_STRINGS, .n_values = 2, .strings = words},
        {TENON_ATTR_INIT, "t", TENON_ATTR_TENSOR, .value = STRINGS},
        {TENON_ATTR_INIT, "ty", TENON_ATTR_TYPE, .value = CONTAINER(TENON_OPTIONAL)},
    };

    assert_ok(add_ops(&keep));
    for (size_t i = 0; i < G_N_ELEMENTS(attrs); i++)
        tenon_node_set_attr(y->producer, attrs[i].name, &attrs[i]);
    add_output("y", y);
}

static void assert_dump_has(TenonDumpFormat format, const char *expected)
{
    char *text = tenon_graph_dump(bench.graph, format);

    if (!strstr(text, expected))
        fail_msg("no '%s' in\n%s", expected, text);
    tenon_free(text);
}

TEST(a_dump_shows_each_kind_of_attribute)
{
    build_with_all_kinds();
    assert_dump_has(TENON_DUMP_TEXT, "Keep(list) i=-3 f=0.5 s=\"two\\x0alines\" fs=[1.5, -2] "
                                     "ss=[\"a\", \"\"] t=string[2] ty=optional(float32)");
}

TEST(a_dump_shows_functions_and_subgraphs)
{
    TenonGraph *body = tenon_graph_add_function(bench.graph, "f::Leak", 0, NULL);
    TenonOperand *leaked = node_in(body, "LeakyRelu", tenon_graph_add_input(body, "a", NULL));

    tenon_node_set_attr(leaked->producer, "alpha",
                        &(TenonAttr){TENON_ATTR_INIT, .kind = TENON_ATTR_REFERENCE, .s = "slope"});
    tenon_graph_add_output(body, leaked, NULL);
    add_output("y", negate_often(input("n", SCALAR(TENON_I64, NULL)), input("x", F32(NULL, 1))));
    assert_dump_has(TENON_DUMP_TEXT, "function f::Leak {\n    input a\n");
    assert_dump_has(TENON_DUMP_TEXT, "LeakyRelu(a) alpha=@slope\n");
    assert_dump_has(TENON_DUMP_DOT, "{ label=\"Loop: body\";");
}

static void assert_words(const TenonString *strings)
{
    assert_int_equal(strings[0].n_bytes, 3);
    assert_memory_equal(strings[0].bytes, "a\0b", 4);
    assert_int_equal(strings[1].n_bytes, 0);
}

TEST(an_engine_keeps_each_kind_of_attribute_and_constant)
{
    void *bytes;
    size_t n_bytes;

    build_with_all_kinds();
    assert_ok(compile(NULL, NULL));
    assert_ok(tenon_model_save_memory(bench.model, NULL, &bytes, &n_bytes));
    tenon_graph_free(bench.graph);
    assert_ok(tenon_graph_load_memory(bench.runtime, bytes, n_bytes, NULL, NULL, &bench.graph));
    tenon_free(bytes);

    const TenonNode *keep = bench.graph->nodes[0];

    assert_dump_has(TENON_DUMP_TEXT, "i=-3 f=0.5 s=\"two\\x0alines\" fs=[1.5, -2]");
    assert_dump_has(TENON_DUMP_TEXT, "ty=optional(float32)");
    assert_words(tenon_node_attr(keep, "ss")->strings);
    assert_words(tenon_node_attr(keep, "t")->value->data);
    assert_ok(compile(NULL, NULL));
    assert_ok(tenon_session_run(bench.session));
    assert_int_equal(tenon_session_output(bench.session, 0)->n_items, 2);
    assert_floats(tenon_session_output(bench.session, 0)->items[1], 8);
}

TEST(a_declaration_that_does_not_parse_is_refused_with_its_place)
{
    static const struct {
        const char *signature, *attributes, *reason;
    } flaws[] = {
        {"x T -> y: T", NULL, "expected a name and ':'"},
        {"x: T", NULL, "expected '->'"},
        {"x: T hidden -> y: T", NULL, "'hidden' is not value, shape"},
        {NULL, "axis int", "expected a name and ':'"},
        {NULL, "axis: integer", "'integer' is not a choice"},
        {NULL, "axis: int = last", "'last' is no default for 'axis'"},
        {NULL, "pads: ints = 1", "expected '['"},
        {NULL, "body: graph = none", "'body' cannot have a default"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(flaws); i++) {
        TenonOp op = {TENON_OP_INIT, .name = "A", .signature = flaws[i].signature,
                      .attributes = flaws[i].attributes, .run = pass_on};

        assert_fails(add_ops(&op), TENON_PLUGIN_ERROR, flaws[i].reason);
    }
}

TEST(strided_elements_of_any_width_are_gathered)
{
    uint8_t bytes[] = {1, 2, 3, 4, 5, 6, 7, 8};

    assert_ok(compile(node("Identity", input("x", TENSOR(TENON_U8, NULL, 2, -1))), NULL));
    for (int64_t width = 1; width <= 3; width++) {
        assert_ok(tenon_session_bind_strided(
            bench.session, "x", TENSOR(TENON_U8, bytes + 4, 2, width), (int64_t[]){-4, 1}));
        assert_ok(tenon_session_run(bench.session));

        const uint8_t *y = tenon_session_output(bench.session, 0)->data;

        assert_memory_equal(y, bytes + 4, width);
        assert_memory_equal(y + width, bytes, width);
    }
}

TEST(state_may_be_set_from_strided_elements)
{
    add_output("y", node("Neg", input("x", F32(NULL, 2))));
    assert_ok(compile(NULL, NULL));
    assert_ok(open_session("state=x=y"));
    assert_ok(
        tenon_session_bind_strided(bench.session, "x", F32(FLOATS(1, 9, 2), 2), (int64_t[]){8}));
    assert_ok(tenon_session_run(bench.session));
    assert_output(-1, -2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_value_that_contradicts_itself_is_refused),
        CASE(a_dump_shows_each_kind_of_attribute),
        CASE(a_dump_shows_functions_and_subgraphs),
        CASE(an_engine_keeps_each_kind_of_attribute_and_constant),
        CASE(a_declaration_that_does_not_parse_is_refused_with_its_place),
        CASE(strided_elements_of_any_width_are_gathered),
        CASE(state_may_be_set_from_strided_elements),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
