/* Which memory a note leaves unseen. */
#include "unit.h"

#include "load/records/records.h"

static const char sanitizer[] =
    "The program runs under a sanitizer, so its host memory is not counted";

/* The one kind that a run lacks after this note. */
static pl_unseen unseen_after(pl_record note, const char *text) {
    pl_run run = {0};
    pl_unseen found = PL_UNSEEN_NOTHING;
    note.text = text;
    note.text_size = strlen(text);
    pl_load_note(&run, &note);
    assert_int_equal(run.notes.count, 1);
    assert_string_equal(run.notes.items[0], text);
    for (pl_unseen what = 0; what < PL_UNSEEN_KINDS; what++) {
        if (run.unseen[what]) {
            assert_int_equal(found, PL_UNSEEN_NOTHING);
            assert_string_equal(run.unseen[what], text);
            found = what;
        }
    }
    pl_run_free(&run);
    return found;
}

TEST(the_field_decides_whatever_the_words_are) {
    assert_int_equal(unseen_after((pl_record){PL_MEMBERS(NOTE, PL_UNSEEN_JAX)}, "New words"),
                     PL_UNSEEN_JAX);
    assert_int_equal(unseen_after((pl_record){PL_MEMBERS(NOTE, PL_UNSEEN_NOTHING)}, sanitizer),
                     PL_UNSEEN_NOTHING);
}

TEST(a_kind_from_a_later_release_puts_every_space_in_doubt) {
    assert_int_equal(unseen_after((pl_record){PL_MEMBERS(NOTE, 99)}, "New words"), PL_UNSEEN_ANY);
}

TEST(a_note_that_was_saved_without_the_field_is_known_by_its_words) {
    const pl_record bare = {.kind = PL_RECORD_NOTE};
    assert_int_equal(unseen_after(bare, sanitizer), PL_UNSEEN_HOST);
    assert_int_equal(
        unseen_after(bare, "The program runs under a sanitizer, so its CPU time is not sampled"),
        PL_UNSEEN_NOTHING);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_field_decides_whatever_the_words_are),
        cmocka_unit_test(a_kind_from_a_later_release_puts_every_space_in_doubt),
        cmocka_unit_test(a_note_that_was_saved_without_the_field_is_known_by_its_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
