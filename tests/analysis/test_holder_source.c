/* The source's verdict on edits to holders. Comments in each script stand for the run:
 * `#work` is a line under which operators ran, `#graph` one that made nodes, and `#back` one that
 * ran a backward pass. `#edit` marks the statement to change, and `#call` a `zero_grad()`. */
#include "analysis/tensors/study.h"

#include "../source/project_fixtures.h"

static pl_process process = {.ending.known = true};
static pl_tensors tensors = {
    .words = {[PL_WORD_BACKWARD] = "backward autograd",
              [PL_WORD_GRADIENT] = "grad grad_fn retain_grad register_hook clip_grad_norm_",
              [PL_WORD_NEEDS_GRAPH] = "retain_grad register_hook"}};
static pl_heap heap = {.process = &process, .tensors = &tensors};
static pl_study study;

static bool is_marked(const pl_ast *node, const char *mark) {
    const char *line = node->tree->text + node->tree->line_starts[node->line - 1];
    return pl_is_statement(node) && memmem(line, strcspn(line, "\n"), mark, strlen(mark));
}

static const pl_ast *marked(const char *mark) {
    PL_EACH_PYTHON_NODE (node, &project)
        if (is_marked(node, mark))
            return node;
    return NULL;
}

static void start(const char *text, const char *other) {
    assert_non_null(LOAD("a.py", text, "other.py", other));
    study = (pl_study){NULL,   &heap,    &tensors,
                       &arena, &project, .visits = {.heap = &heap, .project = &project}};
    PL_EACH_PYTHON_NODE (node, &project) {
        unsigned work = (is_marked(node, "#graph") ? PL_MAKES_NODES | PL_MAKES_NODES_ITSELF : 0) |
                        (is_marked(node, "#back") ? PL_RUNS_BACKWARD : 0);
        if (work)
            pl_map_put(&study.graph_work, (uintptr_t)node, work);
        if (work || is_marked(node, "#work"))
            pl_map_put(&study.visits.working, (uintptr_t)node, 1);
    }
    pl_learn_graph_work(&study);
}

/* "safe", "check 4" for a doubt at line 4, or "withheld a.py:4". */
static const char *verdict(pl_action action, const char *text, const char *other) {
    start(text, other);
    const pl_ast *at = marked("#edit");
    pl_edit *edit = pl_propose(&study, action, at, at, false);
    if (action == PL_NO_GRAPH)
        pl_trace_unbuilt_graphs(&study, edit, (pl_statement_range){at, at});
    else if (action == PL_DETACH)
        pl_trace_detached_value(&study, edit, at->first->last);
    else if (action == PL_MOVE_CALL)
        pl_judge_moved_clearing(&study, edit, marked("#call"), at);
    else
        pl_judge_repeated_clearing(&study, edit, marked("#call"), at);
    const char *reason = pl_map_get_pointer(&study.withheld, (uintptr_t)edit);
    const char *result =
        reason ? pl_intern_format(&arena, "withheld %.*s", (int)strcspn(reason, ","), reason)
        : edit->doubts.count ? pl_intern_format(&arena, "check %u", edit->doubts.items[0].line)
                             : "safe";
    pl_edit_free(edit);
    pl_array_free(&study.proposals);
    pl_study_free(&study);
    return result;
}

/* Line 1 makes `v` with a graph that the run did not use. */
#define NO_GRAPH(expected, text, ...)                                                              \
    assert_string_equal(verdict(PL_NO_GRAPH, "v = aux(x) #graph #edit\n" text, "" __VA_ARGS__),    \
                        expected)

/* A route takes `v` to some expression. Differentiating that in a branch that did not run must
 * withhold the edit, and taking its number must not. */
static void check_route(const char *route, const char *arrival) {
    static const char other[] = "shelf = []\ndef recall():\n  return shelf\n";
    static const char format[] = "v = aux(x) #graph #edit\n%s\nif rare:\n  %s.%s()\n";
    const char *unsafe =
        verdict(PL_NO_GRAPH, pl_intern_format(&arena, format, route, arrival, "backward"), other);
    const char *safe =
        verdict(PL_NO_GRAPH, pl_intern_format(&arena, format, route, arrival, "item"), other);
    if (!pl_starts_with(unsafe, "withheld") || strcmp(safe, "safe") != 0)
        fail_msg("%s and %s for\n%s", unsafe, safe, route);
}

TEST(a_graph_is_followed_through_expressions) {
    check_route("a, (b, c) = 1, (2, v)", "c");
    check_route("a, *b = 1, 2, v", "b[1]");
    check_route("a = [one + 1 for one in [v] if one is not None]", "a[0]");
    check_route("len([a := v])", "a");
    check_route("a = lambda: v", "a()");
    check_route("a = (lambda t: t * 2)(v)", "a");
    check_route("with hold(v) as a:\n  pass", "a");
    check_route("for i, a in enumerate([v]):\n  pass", "a");
    check_route("match {'k': v}:\n  case {'k': a}:\n    pass", "a");
    check_route("try:\n  raise E(v)\nexcept E as e:\n  a = e.args[0]", "a");
    check_route("a = globals()['v']", "a");
    check_route("def f():\n  return globals()['v']", "f()");
}

TEST(a_graph_is_followed_through_containers_and_their_other_names) {
    check_route("a = b = []\na.append(v)", "b[0]");
    check_route("a = []\nb = {'k': a}\nb['k'] += [v]", "a[0]");
    check_route("a = []\nput = a.append\nput(v)", "a[0]");
    check_route("a = []\nheapq.heappush(a, v)", "a[0]");
    check_route("setattr(a, 'b', v)", "vars(c)['b']");
    check_route("import other\nother.shelf.append(v)", "other.recall()[0]");
    check_route("from other import shelf as s, recall as r\nr().append(v)", "s[0]");
    check_route("a = []\nb = Box(rows=a)\nb.rows.append(v)", "a[0]");
    check_route("class Box:\n  rows: list\na = []\nBox(a).rows.append(v)", "a[0]");
    check_route("def put(into, t):\n  into = into or []\n  into.append(t)\nput(a, v)", "a[0]");
    check_route("def same(t):\n  return t\nsame(a).append(v)", "a[0]");
}

#define MEMORY                                                                                     \
    "class Base:\n  def __init__(self, rows):\n    self.rows = rows\n"                             \
    "  def save(self, t):\n    self.rows.append(t)\n"

TEST(a_list_is_followed_through_an_inherited_constructor) {
    check_route(MEMORY "class Memory(Base):\n  pass\nMemory(a).save(v)", "a[0]");
    check_route(MEMORY "class B(Base):\n  pass\nclass C(B):\n  pass\nC(rows=a).save(v)", "a[0]");
    check_route(MEMORY
                "class M(Base):\n  def __init__(self, r):\n    super().__init__(r)\nM(a).save(v)",
                "a[0]");
    check_route(
        MEMORY
        "class M(Base):\n  def __init__(self, *r):\n    Base.__init__(self, *r)\nM(a).save(v)",
        "a[0]");
}

TEST(a_graph_does_not_reach_what_it_cannot) {
    NO_GRAPH("safe", "v = net(x) #graph\nif rare:\n  v.backward()\n");
    NO_GRAPH("withheld a.py:5", "if c:\n  v = net(x) #graph\nif rare:\n  v.backward()\n");
    NO_GRAPH("safe", "a, b = v, net(x) #graph\nif rare:\n  (b + a.detach()).backward()\n");
    NO_GRAPH("safe", "def f(t):\n  return t, 1\na, b = f(v)\nif rare:\n  (loss * b).backward()\n");
    NO_GRAPH("safe", "def f(t):\n  return t * 2\nf(v)\nif rare:\n  f(loss).backward()\n");
    NO_GRAPH("safe", "a = [v for v in losses]\nif rare:\n  sum(a).backward()\n");
}

TEST(what_can_tell_that_a_graph_is_missing_is_a_doubt) {
    NO_GRAPH("check 2", "print(v)\n");
    NO_GRAPH("check 2", "print(f'{v=}')\n");
    NO_GRAPH("safe", "print(f'{v:.3f}', '%.3f' % v, float(v), v > 0)\n");
    NO_GRAPH("check 2", "a = v.requires_grad\n");
    NO_GRAPH("check 2", "exec(text)\n");
    NO_GRAPH("check 4", "import explain\nif rare:\n  explain.saliency(v)\n");
    NO_GRAPH("safe", "import other\nif rare:\n  other.log(v)\n", "def log(t):\n  t.item()\n");
    NO_GRAPH("withheld a.py:4", "import other\nif rare:\n  other.log(v)\n",
             "def log(t):\n  t.backward()\n");
}

TEST(detaching_matters_only_for_what_is_stored) {
#define KEPT "loss = net(x) #graph\nkept.append(loss) #edit\nloss.backward() #back\n"
    assert_string_equal(verdict(PL_DETACH, KEPT, ""), "safe");
    assert_string_equal(verdict(PL_DETACH, KEPT "if rare:\n  sum(kept).backward()\n", ""),
                        "withheld a.py:5");
}

/* `zero_grad()` is to be repeated after the step. The loop's last line is the fifth. */
#define REPEAT(expected, inside, after)                                                            \
    assert_string_equal(                                                                           \
        verdict(PL_REPEAT_CALL,                                                                    \
                "for x in data:\n  opt.zero_grad() #call\n  net(x).backward() #back\n  " inside    \
                "\n  opt.step() #work #edit\n" after,                                              \
                ""),                                                                               \
        expected)

TEST(gradients_that_are_read_after_the_step_must_stay) {
    REPEAT("safe", "print(net.bias.grad, getattr(net.bias, 'grad'))", "");
    REPEAT("withheld a.py:6", "pass", "print(net.bias.grad)\n");
    REPEAT("withheld a.py:6", "pass", "print(attrgetter('bias.grad')(net))\n");
    REPEAT("safe", "pass", "print(attrgetter('bias.shape')(net))\n");
    REPEAT("withheld a.py:4", "read = attrgetter('bias.grad')", "read(net)\n");
    REPEAT("withheld a.py:6", "pass", "print(eval('net.bias.grad'))\n");
    REPEAT("withheld a.py:6", "pass", "for name in ('data', 'grad'):\n  getattr(w, name)\n");
    REPEAT("safe", "pass", "print('grad', stats['grad'])\n");
    REPEAT("safe", "show()", "def show():\n  print(w.grad)\n");
    REPEAT("withheld a.py:7", "show()", "def show():\n  print(w.grad)\nshow()\n");
}

#define MOVE(expected, before, crossed)                                                            \
    assert_string_equal(                                                                           \
        verdict(PL_MOVE_CALL,                                                                      \
                before "\nfor x in data:\n  loss = net(x) #graph #edit\n  " crossed                \
                       "\n  opt.zero_grad() #call\n  loss.backward() #back\n  opt.step() #work\n", \
                ""),                                                                               \
        expected)

TEST(zero_grad_moves_only_across_what_cannot_notice) {
    MOVE("safe", "def show(): print(w.grad)", "pass");
    MOVE("withheld a.py:1", "def show(): print(w.grad)", "show()");
    MOVE("withheld a.py:1", "hooks = [lambda: w.grad]", "hooks[0]()");
    MOVE("withheld a.py:1", "read = attrgetter('bias.grad')", "read(net)");
    MOVE("withheld a.py:4", "", "opt = other_opt");
    MOVE("safe", "", "if bad: continue");
    MOVE("withheld a.py:1", "print(w.grad)", "if bad: continue");
}

/* The lines that surely ran. */
static const char *covered(const char *text) {
    start(text, "");
    pl_asts found = {0};
    PL_EACH_PYTHON_NODE (node, &project)
        if (pl_is_simple(node) && pl_surely_ran(&study, node))
            pl_push(&found, node);
    pl_study_free(&study);
    return lines_of(&found);
}

TEST(a_statement_without_events_ran_if_its_neighbours_show_it) {
    assert_string_equal(covered("a()\nif b:\n  c()\nd()\ne = f if g else h\n"), "1 4");
    assert_string_equal(covered("for i in r:\n  a()\n  b() #work\n  if c:\n    break\n  d()\n"),
                        "2 3");
    assert_string_equal(covered("def f():\n  a()\nwith b:\n  c()\nsys.exit()\nd()\n"), "4 5");
}

/* What a statement stores in `kept`. */
static const char *stored(const char *text) {
    assert_non_null(LOAD("a.py", text));
    const pl_ast *container = pl_mentions(&project, true, pl_intern(&arena, "kept"))->items[0];
    pl_store store = pl_store_into(container);
    return store.statement ? pl_ast_source(store.value) : "";
}

TEST(a_store_is_found_with_the_value_to_detach) {
    assert_string_equal(stored("self.kept['a'].append(x * 2)"), "x * 2");
    assert_string_equal(stored("kept[i] = x"), "x");
    assert_string_equal(stored("self.kept = self.kept + x * n"), "x * n");
    /* Detaching `x + y` would add them in another order. */
    assert_string_equal(stored("kept = kept + x + y"), "kept + x + y");
    assert_string_equal(stored("kept = 0.9 * kept + 0.1 * x"), "0.9 * kept + 0.1 * x");
    assert_string_equal(stored("kept = x + y"), "");
    assert_string_equal(stored("y = kept.add(x)"), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_graph_is_followed_through_expressions),
        cmocka_unit_test(a_graph_is_followed_through_containers_and_their_other_names),
        cmocka_unit_test(a_list_is_followed_through_an_inherited_constructor),
        cmocka_unit_test(a_graph_does_not_reach_what_it_cannot),
        cmocka_unit_test(what_can_tell_that_a_graph_is_missing_is_a_doubt),
        cmocka_unit_test(detaching_matters_only_for_what_is_stored),
        cmocka_unit_test(gradients_that_are_read_after_the_step_must_stay),
        cmocka_unit_test(zero_grad_moves_only_across_what_cannot_notice),
        cmocka_unit_test(a_statement_without_events_ran_if_its_neighbours_show_it),
        cmocka_unit_test(a_store_is_found_with_the_value_to_detach),
    };
    return cmocka_run_group_tests(tests, NULL, clean_up);
}
