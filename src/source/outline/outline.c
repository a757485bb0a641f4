#include "source/outline/parse.h"

#include "base/text.h"

void pl_parser_skip(pl_parser *parser) {
    if (!pl_parser_done(parser))
        parser->at = PL_MAX(parser->at, parser->tokens[parser->at].partner) + 1;
}

static pl_syntax *add_node(pl_parser *parser, pl_syntax *parent, pl_syntax_kind kind) {
    pl_syntax *node = pl_arena_new(parser->outline->arena, pl_syntax, 1);
    node->kind = kind;
    node->parent = parent;
    node->first_token = node->last_token = parser->at;
    node->first_line = node->last_line = parser->tokens[parser->at].line;
    pl_push(&parser->outline->nodes, node);
    return node;
}

pl_syntax *pl_open_block(pl_parser *parser, pl_syntax *statement, pl_syntax_kind kind) {
    parser->failed |= ++parser->depth > PL_DEEPEST_NESTING;
    if (statement) {
        statement->compound = true;
        statement->loops |= kind == PL_LOOP;
    }
    return add_node(parser, statement, kind);
}

pl_syntax *pl_open_statement(pl_parser *parser, pl_syntax *block, bool labelled) {
    pl_syntax *previous = block->latest;
    if (previous && previous->last_line == parser->tokens[parser->at].line) {
        previous->erratic |= labelled || previous->jumps;
        return previous;
    }
    pl_syntax *parent = previous ? previous->parent : block;
    if (labelled || (previous && previous->jumps)) {
        parent = add_node(parser, block, PL_REST);
        if (!labelled)
            previous->rest = parent;
    }
    block->latest = add_node(parser, parent, PL_STATEMENT);
    block->latest->label = labelled ? parser->at : previous ? previous->label : 0;
    return block->latest;
}

static void extend(const pl_parser *parser, pl_syntax *node) {
    node->last_token = parser->at > node->first_token ? parser->at - 1 : node->first_token;
    node->last_line = parser->tokens[node->last_token].last_line;
}

void pl_close_syntax(pl_parser *parser, pl_syntax *node, unsigned absorbed) {
    extend(parser, node);
    parser->depth -= node->kind != PL_STATEMENT;
    pl_syntax *parent = node->parent;
    if (parent && parent->kind == PL_REST) {
        extend(parser, parent);
        parent = parent->parent;
    }
    if (node->kind == PL_LOOP)
        absorbed = PL_JUMP_BREAK | PL_JUMP_CONTINUE;
    if (parent && node->kind != PL_BODY)
        parent->jumps |= node->jumps & ~absorbed;
    if (node->kind != PL_STATEMENT && node->first_line == node->last_line &&
        !parser->outline->python)
        node->tight = true;
}

static bool contains(const pl_syntax *outer, const pl_syntax *inner) {
    while (inner && inner != outer)
        inner = inner->parent;
    return inner != NULL;
}

/* In Python any operator may make calls, and in C only what looks like a call does. */
static bool may_call(const pl_outline *outline, const pl_token *token, const pl_syntax *owner) {
    if (owner->defines || !token->is_word)
        return false;
    if (outline->python)
        return !pl_token_is(token, "else try finally pass break continue return");
    return pl_token_is(token + 1, "(") && !pl_token_is(token, "if for while switch return sizeof");
}

static void assign_lines(pl_outline *outline) {
    size_t count = outline->tokens.count;
    const pl_syntax **owners = pl_allocate(count * sizeof(const pl_syntax *));
    PL_EACH (node, &outline->nodes)
        for (uint32_t at = (*node)->first_token; at <= (*node)->last_token; at++)
            owners[at] = *node;
    while (outline->lines.count <= pl_last(&outline->tokens)->last_line)
        pl_push(&outline->lines, (pl_outline_line){0});

    uint32_t line_with_call = 0;
    for (size_t at = 0; at + 1 < count && owners[at]; at++) {
        const pl_token *token = &outline->tokens.items[at];
        pl_outline_line *line = &outline->lines.items[token->line];
        bool calls = may_call(outline, token, owners[at]);
        if (!line->owner || (calls && line_with_call != token->line)) {
            line->owner = owners[at];
        } else if (calls && line->owner != owners[at]) {
            line->mixed = true;
            while (!contains(line->owner, owners[at]))
                line->owner = line->owner->parent;
        }
        line_with_call = calls ? token->line : line_with_call;
        for (uint32_t later = token->line + 1; later <= token->last_line; later++)
            outline->lines.items[later].owner = owners[at];
    }
    pl_free((void *)owners, 0);
}

static bool is_c_like(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && pl_token_is(&(pl_token){.text = dot, .size = (uint32_t)strlen(dot)},
                              ".c .h .C .H .cc .hh .cpp .hpp .cxx .hxx .c++ .ipp .inl .inc .tcc "
                              ".cu .cuh");
}

bool pl_outline_parse(pl_outline *outline, const char *path, const char *text, bool python,
                      pl_arena *arena) {
    *outline = (pl_outline){.arena = arena, .python = python};
    bool understood = (python || is_c_like(path)) && pl_tokenize(text, python, &outline->tokens);
    if (understood) {
        pl_parser parser = {.outline = outline, .tokens = outline->tokens.items};
        pl_syntax *file = pl_open_block(&parser, NULL, PL_BODY);
        (python ? pl_parse_python : pl_parse_c)(&parser, file);
        pl_close_syntax(&parser, file, 0);
        understood = !parser.failed;
    }
    if (understood)
        assign_lines(outline);
    else
        pl_outline_free(outline);
    return understood;
}

void pl_outline_free(pl_outline *outline) {
    pl_array_free(&outline->tokens);
    pl_array_free(&outline->nodes);
    pl_array_free(&outline->lines);
}

pl_outline_line pl_outline_at(const pl_outline *outline, uint32_t line) {
    return line < outline->lines.count ? outline->lines.items[line] : (pl_outline_line){0};
}

const pl_syntax *pl_outline_body(const pl_syntax *node) {
    while (node->kind != PL_BODY)
        node = node->parent;
    return node;
}
