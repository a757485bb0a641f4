/* Python's built-ins and its standard library. */
#include "frameworks/framework.h"

const pl_framework pl_python = {
    .name = "Python",
    .paths[PL_PATHS_FORK] = "popen_fork.py",
    .names[PL_NAMES_BUILTIN] =
        "abs aiter all anext any ascii bin bool breakpoint bytearray bytes callable chr "
        "classmethod compile complex delattr dict dir divmod enumerate eval exec exit filter "
        "float format frozenset getattr globals hasattr hash help hex id input int isinstance "
        "issubclass iter len list locals map max memoryview min next object oct open ord pow "
        "print property quit range repr reversed round set setattr slice sorted staticmethod "
        "str sum super tuple type vars zip __* *Error *Exception *Warning *Exit *Interrupt "
        "*Iteration *Group",
    .names[PL_NAMES_STORING_METHOD] =
        "append appendleft extend extendleft insert add put put_nowait push update setdefault "
        "__setitem__",
    .names[PL_NAMES_STORES_IN_ARGUMENT] = "heappush heappushpop insort setattr",
    .names[PL_NAMES_FETCHING_METHOD] = "get pop popleft popitem values items copy setdefault",
    .names[PL_NAMES_ADVANCING_METHOD] = "pop popleft",
    .names[PL_NAMES_CONTAINER_BUILDER] =
        "list tuple dict set frozenset zip enumerate sorted reversed iter next filter "
        "collections.* itertools.* types.SimpleNamespace argparse.Namespace",
    .names[PL_NAMES_NEW_CONTAINER] = "list dict deque defaultdict OrderedDict field",
    .names[PL_NAMES_EXHAUSTS_ITERABLE] =
        "list tuple dict set frozenset sorted sum min max any all join extend update format_map "
        "OrderedDict",
    .names[PL_NAMES_PASSES_ARGUMENTS_ON] =
        "list tuple dict set zip enumerate sorted reversed iter next map filter sum min max abs "
        "getattr setattr vars locals globals eval exec super",
    .names[PL_NAMES_PLAIN_RESULT] =
        "len float int bool str repr format round range print pprint isinstance hasattr type id "
        "math.*",
    .names[PL_NAMES_OF_NUMBERS] = "print len sum min max abs float round",
    .names[PL_NAMES_WRAPS_FUNCTION] = "partial wraps",
    .names[PL_NAMES_SHOWS_ARGUMENTS] = "print pprint str repr info debug warning",
    .names[PL_NAMES_ATTRIBUTE_GETTER] = "getattr hasattr attrgetter methodcaller",
    .names[PL_NAMES_TRANSPARENT_CONTEXT] = "open TemporaryDirectory nullcontext",
    .names[PL_NAMES_DEBUGGER] = "breakpoint set_trace interact",
    .names[PL_NAMES_EVALUATOR] = "cProfile.run profile.run pdb.run pdb.runeval",
    .names[PL_NAMES_FINALIZED] = "TemporaryDirectory *TemporaryFile SharedMemory",
    .names[PL_NAMES_EXIT] = "exit quit _exit",
    .names[PL_NAMES_WEAK_REFERENCE] = "weakref.*",
    .names[PL_NAMES_WEAK_CONTAINER] = "WeakValueDictionary WeakKeyDictionary WeakSet",
    .names[PL_NAMES_PLAIN_BASE] = "abc.ABC types.SimpleNamespace argparse.Namespace",
    .names[PL_NAMES_RANDOM_SOURCE] = "random rng _rng np_rng random_state",
    .names[PL_NAMES_FAMILIAR_MODULE] =
        "os sys time math json pickle logging warnings random gc copy re csv shutil pathlib "
        "datetime collections itertools functools operator types queue heapq statistics pprint",
    .names[PL_NAMES_PURE_MODULE] = "math",
    .names[PL_NAMES_PURE_BUILTIN] =
        "abs bool bytes divmod float int isinstance len max min pow range round",
    .names[PL_NAMES_BORROWING_BUILTIN] = "all any format id print repr str sum type",
};
