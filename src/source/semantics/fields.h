/* Where a field is dead. A field is an attribute or an entry with a constant key: the `logits` of
 * `self.logits` and of `outputs["logits"]`. Its owner is the object that has it.
 *
 * Types are not known, so a read of a field may be a read of any object's field of that name, in
 * either spelling. Code may also read it without naming it, once it has the owner as a whole. */
#ifndef PL_SOURCE_SEMANTICS_FIELDS_H
#define PL_SOURCE_SEMANTICS_FIELDS_H

#include "source/semantics/liveness.h"

/* ---- In fields.c ---- */

/* The field that a MEMBER or an INDEX names, or NULL. The node may be NULL. */
const char *pl_field_name(const pl_ast *node);
/* "self.out.logits" for `self.out["logits"]`, and "self" for `self`. NULL if it is no such chain.
 */
const char *pl_field_path(const pl_ast *node);

/* Appends each statement of a function or a file after which a field can be set to None. There its
 * owner exists, and no path in any function reads the field by its name before it is stored again.
 * `owner` is as from pl_field_path. */
void pl_find_last_field_uses(const pl_project *project, const pl_ast *scope, const char *owner,
                             const char *field, pl_asts *statements);

/* ---- In owners.c ---- */

/* The way from a variable to an object, as in `model.layers[3].cache["keys"]`. */
typedef struct {
    struct {
        const char *name; /* NULL for `[3]`. */
        bool is_entry;
        size_t start, end; /* In the text. */
    } steps[8];
    size_t count; /* Of a longer way, the start is kept. */
} pl_access_path;

pl_access_path pl_parse_access_path(pl_arena *arena, const char *text);

/* A node by which code gets a variable, or anything on a way from it but the way's last field, as a
 * whole: the `self` of `pickle.dump(self, file)`, or the `out` of `out.items()`. NULL if there is
 * none. It follows the object into other variables, the user's functions and its class's methods.
 */
const pl_ast *pl_find_whole_use(const pl_project *project, const pl_var *var,
                                const pl_access_path *path);

/* Whether a variable always has an object of the user's own classes, or a plain namespace, and
 * appends those classes. A library's object may read its attributes in code that is not seen. */
bool pl_has_own_object(const pl_project *project, const pl_var *var, pl_asts *classes);

/* Whether it is the first parameter of a method. */
bool pl_is_self_var(const pl_var *var);
/* Appends a CLASS, its bases and its subclasses. */
void pl_find_related_classes(const pl_project *project, const pl_ast *class, pl_asts *classes);

#endif
