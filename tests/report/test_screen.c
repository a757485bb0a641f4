/* What is cut from a text that does not fit its column. */
#include "unit.h"

#include "report/text/screen.h"

typedef void putter(pl_screen *screen, pl_style style, const char *text, unsigned end);

static void assert_puts(putter *put, const char *text, unsigned column, unsigned end,
                        const char *expected) {
    char shown[128] = "";
    pl_screen screen = {fmemopen(shown, sizeof shown, "w"), &(pl_report_options){0},
                        .column = column};
    put(&screen, PL_NORMAL, text, end);
    fclose(screen.out);
    pl_arena_free(&screen.arena);
    assert_string_equal(shown, expected);
}

static const char place[] = "träin_a_very_large_language_model.py:1234"; /* 41 characters. */

TEST(what_fits_is_not_cut) {
    assert_puts(pl_put_shortened, place, 9, 50, place);
    assert_puts(pl_put_clipped, place, 9, 50, place);
}

TEST(words_lose_their_end) {
    assert_puts(pl_put_clipped, place, 45, 50, "träi…");
    assert_puts(pl_put_clipped, place, 60, 50, "…");
}

TEST(a_line_number_is_never_cut_off) {
    assert_puts(pl_put_shortened, place, 22, 50, "träin…language_model.py:1234");
    assert_puts(pl_put_shortened, place, 60, 50, "…language_model.py:1234");
    assert_puts(pl_put_shortened, "train.py:1234", 45, 50, "train.py:1234");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_fits_is_not_cut),
        cmocka_unit_test(words_lose_their_end),
        cmocka_unit_test(a_line_number_is_never_cut_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
