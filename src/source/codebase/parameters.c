/* Matches a call's arguments with a function's parameters. */
#include "source/codebase/references.h"

#include <ctype.h>

static pl_identifier first_parameter_in(const pl_unit *unit, pl_token_range range) {
    for (const pl_token *at = range.first; at < range.limit; at++)
        if (pl_is_declarator(pl_identifier_at(unit, at)) && !pl_token_is(at + 1, "("))
            return pl_identifier_at(unit, at);
    return (pl_identifier){unit, NULL, 0};
}

pl_identifier pl_parameter_given(const pl_routine *routine, pl_identifier callee,
                                 const pl_token *argument) {
    const pl_unit *unit = routine->unit;
    const pl_identifier unclear = {unit, NULL, 0};
    unsigned number = pl_argument_number(callee.unit, argument);
    const pl_token *first =
        pl_nth_argument(callee.unit, pl_opener_of(callee.unit, argument), number).first;
    bool is_keyword = unit->python && first->is_word && pl_token_is(first + 1, "=");
    if (unit->python && pl_token_is(first, "*"))
        return unclear;
    number += routine->is_method && pl_token_is(routine->parameters + 1, "self cls");
    for (unsigned i = 0;; i++) {
        pl_token_range range = pl_nth_argument(unit, routine->parameters, i);
        pl_identifier name = first_parameter_in(unit, range);
        if (range.first == range.limit)
            return unclear;
        bool takes_rest = unit->python && pl_token_is(range.first, "*") &&
                          pl_token_is(range.first + 1, "*") == is_keyword;
        if (takes_rest ||
            (is_keyword ? name.key == pl_identifier_at(callee.unit, first).key : i == number))
            return name;
    }
}

pl_token_range pl_argument_for(const pl_routine *routine, pl_identifier callee,
                               uint64_t parameter) {
    const pl_token *arguments = pl_arguments_of(callee);
    for (unsigned i = 0; arguments; i++) {
        pl_token_range range = pl_nth_argument(callee.unit, arguments, i);
        if (range.first == range.limit ||
            pl_parameter_given(routine, callee, range.first).key == parameter)
            return range;
    }
    return (pl_token_range){callee.token, callee.token};
}

pl_kernel_argument pl_kernel_argument_of(pl_identifier callee) {
    const pl_token *arguments = pl_arguments_of(callee);
    if (!pl_is_member(callee))
        return (pl_kernel_argument){pl_nth_argument(callee.unit, arguments, 0),
                                    pl_nth_argument(callee.unit, arguments, 1)};
    bool sets_all = pl_token_is(callee.token, "set_args");
    return (pl_kernel_argument){{pl_path_start(callee), callee.token - 1},
                                pl_nth_argument(callee.unit, arguments, sets_all ? PL_NONE : 0)};
}

uint32_t pl_literal_number(pl_token_range range) {
    bool is_literal = range.limit == range.first + 1 && isdigit((unsigned char)*range.first->text);
    return is_literal ? (uint32_t)strtoul(range.first->text, NULL, 0) : PL_NONE;
}
