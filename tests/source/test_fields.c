#include "source/semantics/fields.h"

#include "project_fixtures.h"

/* The last lines of the statements of `f`, or else of the file, after which a field x is dead. */
static const char *deaths(const char *owner, const char *text) {
    const pl_ast *root = LOAD("a.py", text);
    assert_non_null(root);
    const pl_asts *functions = pl_definitions(&project, true, pl_intern(&arena, "f"));
    pl_asts found = {0};
    pl_find_last_field_uses(&project, functions->count ? functions->items[0] : root,
                            pl_intern(&arena, owner), pl_intern(&arena, "x"), &found);
    return lines_of(&found);
}

#define DEATHS(lines, owner, text) assert_string_equal(deaths(owner, text), lines)
/* The method's lines are 3 to 5. */
#define METHOD "class C:\n  def f(self):\n    self.x = make()\n    use(self.x)\n    more()\n"

TEST(a_field_dies_after_its_last_read) {
    DEATHS("4", "self", METHOD);
    DEATHS("6", "self", METHOD "    if a: use(self.x)\n");
    DEATHS("6", "self", METHOD "    use(self['x'])\n");
    DEATHS("6", "self", METHOD "    use(getattr(self, 'x'))\n");
    DEATHS("6", "self", METHOD "    use(other.x)\n");
    DEATHS("4 7", "self", METHOD "    self.x = 2\n    use(self.x)\n");
    DEATHS("2", "out", "for b in data:\n  out = model(b)\n  out.y.backward()\n");
    DEATHS("3", "out", "for b in data:\n  out = model(b)\n  use(out['x'])\n  out.y.backward()\n");
}

TEST(a_field_that_a_caller_or_a_callback_reads_stays) {
    DEATHS("", "self", METHOD "c.f()\nuse(c.x)\n");
    DEATHS("", "self", METHOD "try:\n  c.f()\nexcept E:\n  use(c.x)\n");
    DEATHS("", "self", METHOD "hooks = [lambda: c.x]\n");
    DEATHS("", "self", METHOD "  def g(self):\n    use(self.x)\nc.f()\nc.g()\n");
    DEATHS("", "self", METHOD "  def g(self):\n    use(self.x)\nhooks = [c.g]\n");
    DEATHS("", "self", METHOD "  def __repr__(self):\n    return self.x\n");
    DEATHS("", "self", METHOD "  @property\n  def g(self):\n    return self.x\nc.f()\nuse(c.g)\n");
    DEATHS("", "self", METHOD "run(c.f)\nuse(c.x)\n");
    /* These store it first, come earlier, or are never called. */
    DEATHS("4", "self", METHOD "  def g(self):\n    self.x = 1\n    use(self.x)\nc.f()\nc.g()\n");
    DEATHS("4", "self", METHOD "  def g(self):\n    use(self.x)\nc.g()\nc.f()\n");
    DEATHS("4", "self", METHOD "  def g(self):\n    use(self.x)\nc.f()\n");
}

TEST(a_field_that_the_next_call_reads_stays) {
#define CARRIED "class C:\n  def f(self):\n    use(self.x)\n    self.x = make()\n    more()\n"
    DEATHS("", "self", CARRIED "for i in r:\n  c.f()\n");
    DEATHS("", "self", CARRIED "[c.f() for i in r]\n");
    DEATHS("3 4", "self", CARRIED "c.f()\n");
}

TEST(only_a_store_to_the_same_owner_replaces_it) {
    DEATHS("", "self", METHOD "c.f()\nd.x = 1\nuse(c.x)\n");
    DEATHS("4", "self", METHOD "c.f()\nd.x = 1\nuse(d.x)\n");
    DEATHS("", "self", METHOD "c.f()\nd.x = 1\nd = c\nuse(d.x)\n");
    DEATHS("", "self", METHOD "c.f()\nif a:\n  d.x = 1\nuse(d.x)\n");
#define PARTS(setter)                                                                              \
    "class C:\n  def f(self):\n    use(self.x)\n  def put(self):\n    " setter                     \
    "self.x = 1\nfor i in r:\n  c.put()\n  c.f()\n"
    DEATHS("3", "self", PARTS(""));
    DEATHS("", "self", PARTS("if a: "));
}

TEST(a_field_is_set_only_where_its_owner_is_known_to_exist) {
    DEATHS("", "out", "out = model(b)\nif a:\n  use(out.y)\n");
    DEATHS("1", "out", "out = model(b)\nuse(out.y)\n");
}

TEST(a_method_that_calls_itself_along_a_chain_ends_the_search) {
    DEATHS("4", "self", "class C:\n  def f(self):\n    use(self.x)\n    self.next.f()\n");
}

/* The line at which the owner of the path's last field is used as a whole, or 0. */
static unsigned whole_use(const char *text, const char *source) {
    assert_non_null(LOAD("a.py", source));
    pl_access_path path = pl_parse_access_path(&arena, text);
    const char *name = pl_intern_bytes(&arena, text, path.steps[0].start);
    const pl_var *var = pl_var_of(&project, pl_mentions(&project, true, name)->items[0]);
    const pl_ast *use = pl_find_whole_use(&project, var, &path);
    return use ? use->line : 0;
}

#define WHOLE_USE(line, path, source) assert_int_equal(whole_use(path, source), line)

TEST(code_that_has_the_owner_may_read_any_field) {
    WHOLE_USE(0, "o[\"x\"]", "o = f()\nuse(o['y'], o.y, o.get('y'), o is None)\no[k] = 1\n");
    WHOLE_USE(2, "o[\"x\"]", "o = f()\nuse(o[k])\n");
    WHOLE_USE(2, "o[\"x\"]", "o = f()\nuse(o.items())\n");
    WHOLE_USE(2, "o[\"x\"]", "o = f()\nuse(**o)\n");
    WHOLE_USE(2, "o[\"x\"]", "o = f()\nuse(locals())\n");
    WHOLE_USE(3, "o.x", "o = f()\np = o\nuse(p.__dict__)\n");
    WHOLE_USE(0, "o.x", "def g(p):\n  p.log()\no = f()\ng(o)\n");
    WHOLE_USE(2, "o.x", "def g(p):\n  dump(p)\no = f()\ng(o)\n");
    WHOLE_USE(0, "o.layers[3].x", "o = f()\ndump(o.name)\nfor p in o.layers:\n  p(1)\n");
    WHOLE_USE(3, "o.layers[3].x", "o = f()\nfor p in o.layers:\n  dump(p)\n");
}

TEST(so_may_whatever_else_keeps_an_owner_that_a_function_gives) {
#define GIVEN(body) "o = load(i)\ndef load(i):\n  " body "\n"
    WHOLE_USE(0, "o[\"x\"]", GIVEN("item = {'x': 1}\n  return item"));
    WHOLE_USE(4, "o[\"x\"]", GIVEN("item = {'x': 1}\n  if a: cache[i] = item\n  return item"));
    WHOLE_USE(3, "o[\"x\"]", GIVEN("if a: return cache[i]\n  return {'x': 1}"));
    WHOLE_USE(3, "o[\"x\"]", GIVEN("if a: return cache.get(i)\n  return read(i)"));
    WHOLE_USE(0, "o[\"x\"]", GIVEN("return read(i) if a else load(i - 1)"));
    WHOLE_USE(5, "o[\"x\"]", GIVEN("return read(i)\ndef read(i):\n  return self.last"));
}

TEST(so_may_any_caller_that_passes_the_owner) {
    WHOLE_USE(0, "o[\"x\"]", "def g(o):\n  use(o['x'])\nd = {}\ng(d)\ng(make())\n");
    WHOLE_USE(5, "o[\"x\"]", "def g(o):\n  use(o['x'])\nd = {}\ng(d)\ndump(d)\n");
    WHOLE_USE(3, "o[\"x\"]", "def g(o):\n  use(o['x'])\ng(o=kept[0])\n");
    WHOLE_USE(0, "self.x", METHOD "c = C()\nd = D()\ndump(d)\n");
    WHOLE_USE(8, "self.x", METHOD "c = C()\nd = C()\ndump(d)\n");
}

TEST(a_modules_buffer_stays_for_its_state_dict) {
    DEATHS("", "self", METHOD "  def g(self):\n    self.register_buffer('x', None)\n");
    DEATHS("4", "self", METHOD "  def g(self):\n    self.register_buffer('y', None)\n");
}

TEST(so_may_any_method_of_its_class) {
    WHOLE_USE(8, "self.x", METHOD "class D(C):\n  def save(self):\n    dump(self)\n");
    WHOLE_USE(0, "self.x", METHOD "class D:\n  def save(self):\n    dump(self)\n");
    WHOLE_USE(7, "self.x", METHOD "import library\nclass D(C, library.Base): pass\n");
    WHOLE_USE(2, "o.x", "import library\nclass C(library.Base): pass\no = C()\n");
    WHOLE_USE(0, "self.x", METHOD "from torch import nn\nclass D(C, nn.Module): pass\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_field_dies_after_its_last_read),
        cmocka_unit_test(a_field_that_a_caller_or_a_callback_reads_stays),
        cmocka_unit_test(a_field_that_the_next_call_reads_stays),
        cmocka_unit_test(only_a_store_to_the_same_owner_replaces_it),
        cmocka_unit_test(a_field_is_set_only_where_its_owner_is_known_to_exist),
        cmocka_unit_test(a_method_that_calls_itself_along_a_chain_ends_the_search),
        cmocka_unit_test(code_that_has_the_owner_may_read_any_field),
        cmocka_unit_test(so_may_whatever_else_keeps_an_owner_that_a_function_gives),
        cmocka_unit_test(so_may_any_caller_that_passes_the_owner),
        cmocka_unit_test(a_modules_buffer_stays_for_its_state_dict),
        cmocka_unit_test(so_may_any_method_of_its_class),
    };
    return cmocka_run_group_tests(tests, NULL, clean_up);
}
