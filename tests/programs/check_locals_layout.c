/* Compiled against one CPython's headers. Prints each offset of the holders' search that differs.
 */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#endif

#include "capture/holders/locals_layout.h"

#define AT(offset, type, member)                                                                   \
    (void)((offset) == offsetof(type, member) ||                                                   \
           printf(#offset " should be %zu\n", offsetof(type, member)))

#define IS(constant, value) (void)((constant) == (value) || printf(#constant " differs\n"))

int main(void) {
    const pl_locals_layout *layout = pl_find_locals_layout(PY_MINOR_VERSION);
#if PY_MINOR_VERSION == 10
    AT(layout->globals, PyFrameObject, f_globals);
    AT(layout->locals, PyFrameObject, f_localsplus);
    AT(layout->names[0], PyCodeObject, co_varnames);
    AT(layout->names[1], PyCodeObject, co_cellvars);
    AT(layout->names[2], PyCodeObject, co_freevars);
#else
    AT(layout->globals, _PyInterpreterFrame, f_globals);
    AT(layout->locals, _PyInterpreterFrame, localsplus);
    AT(layout->frame, PyFrameObject, f_frame);
    AT(layout->names[0], PyCodeObject, co_localsplusnames);
    AT(layout->shared_keys, PyHeapTypeObject, ht_cached_keys);
    AT(PL_PY_KEYS_LOG_INDEX_BYTES, PyDictKeysObject, dk_log2_index_bytes);
    AT(PL_PY_KEYS_COUNT, PyDictKeysObject, dk_nentries);
    AT(PL_PY_KEYS_INDICES, PyDictKeysObject, dk_indices);
    IS(PL_PY_KEY_SIZE, sizeof(PyDictUnicodeEntry));
    IS(PL_PY_MANAGES_DICT, Py_TPFLAGS_MANAGED_DICT);
#endif
#if PY_MINOR_VERSION >= 13
    IS(PL_PY_HAS_INLINE_VALUES, Py_TPFLAGS_INLINE_VALUES);
    AT(PL_PY_VALUES_CAPACITY, PyDictValues, capacity);
    AT(PL_PY_VALUES_ARE_VALID, PyDictValues, valid);
    AT(PL_PY_VALUES, PyDictValues, values);
#endif
    AT(PL_PY_TYPE_SIZE, PyTypeObject, tp_basicsize);
    AT(PL_PY_TYPE, PyObject, ob_type);
    AT(PL_PY_TYPE_NAME, PyTypeObject, tp_name);
    AT(PL_PY_TYPE_FLAGS, PyTypeObject, tp_flags);
    AT(PL_PY_TYPE_WEAK_LIST, PyTypeObject, tp_weaklistoffset);
    AT(PL_PY_TYPE_DICT, PyTypeObject, tp_dict);
    AT(PL_PY_TYPE_MRO, PyTypeObject, tp_mro);
    AT(PL_PY_DICT_SIZE, PyDictObject, ma_used);
    AT(PL_PY_LIST_ITEMS, PyListObject, ob_item);
    AT(PL_PY_BYTEARRAY_BYTES, PyByteArrayObject, ob_bytes);
    AT(PL_PY_FUNCTION_DEFINITION, PyCFunctionObject, m_ml);
    AT(PL_PY_METHOD_DEFINITION, PyMethodDescrObject, d_method);
    return 0;
}
