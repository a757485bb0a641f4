/* What Peakline knows of particular libraries. Each has one table in a file of its own, and is
 * listed in framework.c. Other code asks what role a path or a name has, never whose it is.
 *
 * A list is one string of patterns, separated by spaces. It is NULL if the library has none.
 *
 *     reshape     exactly that          libmpi*     any that starts so
 *     *.cuh       any that ends so      *stub*      any that contains it
 *     *.?pp       the same, where ? is any one character
 *     cl^         that start, and then a capital: clFinish, but not close
 *
 * In a list of paths, a pattern without a slash is held against the file's name alone. */
#ifndef PL_FRAMEWORKS_FRAMEWORK_H
#define PL_FRAMEWORKS_FRAMEWORK_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    /* Binaries. */
    PL_PATHS_INSTALLED_BINARY, /* Never the user's, in whatever folder it lies. */
    PL_PATHS_THREAD_STARTER,   /* It is outermost in a thread, whoever the thread works for. */
    PL_PATHS_THREAD_POOL,      /* Its threads run the work of other libraries. */
    PL_PATHS_ASYNC_WORKER,  /* Its threads go on working for a call after the call has returned. */
    PL_PATHS_KERNEL_RUNNER, /* It calls kernels on the CPU. */
    PL_PATHS_KERNEL_BINARY, /* A kernel that was compiled for the CPU. */
    /* Native source that was compiled into the user's binary. */
    PL_PATHS_INSTALLED_HEADER, /* Not the user's, so its text is not kept. */
    PL_PATHS_RUNTIME_SOURCE,   /* A toolkit's, or what its compiler generates. */
    /* Python files. */
    PL_PATHS_GENERATED,          /* Written by the library, outside its own folder. */
    PL_PATHS_COMMON_PACKAGE,     /* Nearly every line calls it, so it tells no two lines apart. */
    PL_PATHS_MODULE_CALL,        /* It runs a network's modules for the user. */
    PL_PATHS_FORK,               /* It forks workers, which inherit their parent's stack. */
    PL_PATHS_COLLECTIVE_WRAPPER, /* A decorator of the functions in PL_PATHS_COLLECTIVE. */
    PL_PATHS_REGISTRY,           /* It holds on to what it makes: see PL_HINT_REGISTRY. */
    /* Either. */
    PL_PATHS_COLLECTIVE, /* Its functions wait for other ranks. */
    PL_PATH_ROLES,
} pl_path_role;

typedef enum {
    /* In stacks, symbol tables and traces. */
    PL_NAMES_LAUNCHER,                 /* A command or module that starts the user's script. */
    PL_NAMES_START_UP,                 /* A program that uses the library imports one of these. */
    PL_NAMES_STATIC_RUNTIME,           /* A function that is linked into the user's binary. */
    PL_NAMES_JOB_SETUP,                /* In PL_PATHS_COLLECTIVE, but it starts or ends the job. */
    PL_NAMES_COLLECTIVE_KERNEL,        /* A kernel that waits for other ranks. */
    PL_NAMES_RESHAPING_OPERATOR,       /* It gives the user a view in another shape. */
    PL_NAMES_BACKWARD_THREAD,          /* A function under which a backward pass runs. */
    PL_NAMES_GRAPH_DEPENDENT_OPERATOR, /* See PL_HINT_GRAPH_DEPENDENT. */
    /* In Python source, about any object. */
    PL_NAMES_BUILTIN,             /* It can be called without being defined or imported. */
    PL_NAMES_STORING_METHOD,      /* It puts its arguments into its receiver. */
    PL_NAMES_STORES_IN_ARGUMENT,  /* It puts its other arguments into its first. */
    PL_NAMES_FETCHING_METHOD,     /* It gives items of its receiver. */
    PL_NAMES_ADVANCING_METHOD,    /* It changes its receiver, and stores nothing there. */
    PL_NAMES_CONTAINER_BUILDER,   /* Its result holds its arguments. With its module, if any. */
    PL_NAMES_NEW_CONTAINER,       /* It gives a container or a total that nothing else has. */
    PL_NAMES_EXHAUSTS_ITERABLE,   /* It has read all of an iterable when it returns. */
    PL_NAMES_PASSES_ARGUMENTS_ON, /* A built-in whose result is made from its arguments alone. */
    PL_NAMES_PLAIN_RESULT,        /* It gives no tensor. With its module, if any. */
    PL_NAMES_OF_NUMBERS,          /* It treats a number as it does a tensor of one element. */
    PL_NAMES_WRAPS_FUNCTION,      /* Its result calls the function that it is given. */
    PL_NAMES_SHOWS_ARGUMENTS,     /* It prints or logs them. */
    PL_NAMES_ATTRIBUTE_GETTER,    /* It takes the names of attributes as strings. */
    PL_NAMES_TRANSPARENT_CONTEXT, /* A context manager that swallows no exception, or its module. */
    PL_NAMES_DEBUGGER,            /* It lets a person read the caller's variables. */
    PL_NAMES_EVALUATOR,         /* It looks up the names in a text among its caller's variables. */
    PL_NAMES_EVALUATING_MODULE, /* A package whose objects do that too, */
    PL_NAMES_EVALUATING_METHOD, /* by these methods. */
    PL_NAMES_FRAME_QUERY,       /* A method that does it for the names after an `@`. */
    PL_NAMES_FINALIZED,         /* Its result removes a file or the like when it is freed. */
    PL_NAMES_EXIT,              /* It ends the program. */
    PL_NAMES_WEAK_REFERENCE,    /* It refers to its argument without keeping that alive. */
    PL_NAMES_WEAK_CONTAINER,    /* The same for what is stored in it. */
    PL_NAMES_PLAIN_BASE,        /* A class that reads no attribute that the user gives it. */
    PL_NAMES_RANDOM_SOURCE,     /* A generator whose state checkpointing does not restore. */
    /* In Python source, about tensors and their graphs. */
    PL_NAMES_FAMILIAR_MODULE,   /* It runs a backward pass only in a function that is named so. */
    PL_NAMES_BACKWARD_FUNCTION, /* It runs a backward pass. */
    PL_NAMES_WITHOUT_GRAPH,     /* An attribute or a method whose result has no graph. */
    PL_NAMES_ABOUT_GRAPH,       /* One by which a program can tell that there is none. */
    PL_NAMES_GRAPH_GUARD,       /* A test for whether there is one. */
    PL_NAMES_GRAD_MODE_QUERY,   /* It asks whether graphs are being built. */
    PL_NAMES_GRAD_MODE_SWITCH,  /* It sets that. */
    PL_NAMES_FORWARD_METHOD,    /* It runs when a model is called. */
    PL_NAMES_HOOK_REGISTRATION, /* A model may later call the function that it is given. */
    PL_NAMES_FORWARD_HOOK,      /* Those of them whose hooks run again in a recomputation. */
    PL_NAMES_READS_GRADIENTS,   /* A function that reads those of its arguments. */
    PL_NAMES_APPLIES_GRADIENTS, /* An optimizer's method that uses them. */
    PL_NAMES_CLEARS_GRADIENTS,  /* A method that releases them, and does nothing else. */
    PL_NAMES_ADDS_PARAMETERS,   /* An optimizer's method that gives it more to train. */
    PL_NAMES_REGISTERS_STATE,   /* It names an attribute that a module saves and loads. */
    PL_NAMES_RAW_ADDRESS,       /* It gives an address, which does not keep the memory. */
    PL_NAMES_STREAM,            /* It makes a stream of a device. */
    PL_NAMES_TRANSFORMATION,    /* It turns a function into one that keeps no argument. */
    PL_NAMES_MAY_GIVE_RECEIVER, /* A conversion that gives the array itself if that will do. */
    PL_NAMES_COMPILER,          /* A transformation that takes `donate_argnums`. */
    PL_NAMES_INSPECTS_COMPILED, /* It tells about a compiled function, and does not run it. */
    PL_NAMES_BINDS_ARGUMENTS,   /* Its result calls its first argument with the others in front. */
    PL_NAMES_SHARES_ARRAYS,     /* Its result may have the very arrays that it was given. */
    PL_NAMES_MAPS_ARRAYS,       /* So may this one's, if its first argument gives them back. */
    PL_NAMES_DESCRIBES_ARRAY,   /* An attribute that does not keep its array's memory. */
    /* In the source of programs that make their own device buffers. A "pure" call keeps nothing and
     * may be moved or dropped. One that "borrows" keeps nothing, but has an effect such as output.
     */
    PL_NAMES_DEVICE_API,              /* A vendor's C function. It is pure, but for those below. */
    PL_NAMES_TAKES_CALLBACK,          /* It calls the user back with what it is given. */
    PL_NAMES_KEEPS_IN_FIRST_ARGUMENT, /* It keeps its pointers in a handle or a descriptor. */
    PL_NAMES_ALLOCATES_BY_POINTER,    /* As in `cudaMalloc(&a, size)`. */
    PL_NAMES_GIVES_BY_POINTER,        /* It writes to any variable whose address it gets. */
    PL_NAMES_GIVES_EVENT,             /* It does so for its last argument. */
    PL_NAMES_SETS_KERNEL_ARGUMENT,    /* The kernel keeps it from one launch to the next. */
    PL_NAMES_LAUNCHES_KERNEL,         /* With the arguments that were set before. */
    PL_NAMES_SWITCHES_DEVICE,         /* Later allocations are made on another. */
    PL_NAMES_COPIES_BYTES,            /* From its other arguments into its first. */
    PL_NAMES_NUMBER_TYPE,             /* A C type of sizes, counts and the like. */
    PL_NAMES_HANDLE_TYPE,             /* A C type through which the host cannot write. */
    PL_NAMES_C_PURE,
    PL_NAMES_C_BORROWING,
    PL_NAMES_C_VIEWING,          /* Pure, and its result may point into its argument. */
    PL_NAMES_C_STORING_METHOD,   /* Its receiver holds its arguments. */
    PL_NAMES_C_PLAIN_METHOD,     /* Its result does not hold its receiver. */
    PL_NAMES_C_WRITTEN_ARGUMENT, /* "fread:0" says that fread writes to its first argument. */
    PL_NAMES_C_OTHER_LIBRARY,    /* It cannot name the user's variables. */
    /* The same in Python. */
    PL_NAMES_PURE_MODULE,      /* Its functions are pure, but for the next. */
    PL_NAMES_IMPURE_IN_MODULE, /* It deals with files, iterators or settings. */
    PL_NAMES_PURE_BUILTIN,
    PL_NAMES_BORROWING_BUILTIN,
    PL_NAMES_PURE_METHOD,
    PL_NAMES_VIEWING,
    PL_NAMES_PLAIN_METHOD,
    PL_NAMES_PLAIN_ATTRIBUTE,
    PL_NAMES_WRITTEN_ARGUMENT,
    /* In Python source, about data frames. */
    PL_NAMES_COPIES_COLUMNS, /* Its result shares no column with its receiver or its arguments. */
    PL_NAMES_DEFERS_COLUMNS, /* Its result holds its receiver, whatever follows, until collected. */
    PL_NAMES_COLLECTS_COLUMNS,
    PL_NAMES_DESCRIBES_FRAME, /* An attribute that holds no column. */
    PL_NAME_ROLES,
} pl_name_role;

/* Sentences, and parts of them, in the library's own terms. */
typedef enum {
    PL_HINT_REGISTRY,        /* Why it holds on to what it makes, and how to end that. */
    PL_HINT_GRAPH_DEPENDENT, /* The caution for operators that compute otherwise with no graph. */
    PL_HINT_DONATION,        /* The caution for donating an argument. */
    PL_HINTS,
} pl_hint;

/* What to call the tensors that a library makes for itself under the frames of some files. */
typedef struct {
    const char *paths, *label;
} pl_own_tensors;

typedef struct {
    const char *name;
    /* Its spaces' names start with the first, if it has any. Where it takes their memory from
     * another space, that one's name has the second in its place: `cupy:` and `cuda:` say that
     * `cupy:0` is carved out of `cuda:0`. */
    const char *space_prefix, *parent_prefix;
    const char *buffer_attribute; /* By which an array holds its device's object, or NULL. */
    const char *kernel_stub;      /* In the name of the function that launches a kernel, or NULL. */
    const char *paths[PL_PATH_ROLES];
    const char *names[PL_NAME_ROLES];
    const char *hints[PL_HINTS];
    pl_own_tensors own_tensors[2];
} pl_framework;

/* For code that reads one library's own records or files. */
extern const pl_framework pl_cuda, pl_jax, pl_opencl, pl_pyopencl, pl_pytorch;

/* All of them, and then NULL. */
extern const pl_framework *const pl_frameworks[];

#define PL_EACH_FRAMEWORK(framework)                                                               \
    for (const pl_framework *const *framework##_entry = pl_frameworks, *framework;                 \
         (framework = *framework##_entry); framework##_entry++)

/* Whether a list, which may be NULL, has a pattern for these bytes. */
bool pl_list_matches(const char *list, const char *text, size_t size);

/* Each returns the first library that has it in that role, or NULL. */
const pl_framework *pl_framework_of_path(pl_path_role role, const char *path);
const pl_framework *pl_framework_of_name(pl_name_role role, const char *name, size_t size);

/* Whether any library has it in that role. The name may be NULL. */
bool pl_name_has_role(const char *name, pl_name_role role);

/* The library whose spaces have such names, or NULL. */
const pl_framework *pl_framework_of_space(const char *name);

/* See pl_own_tensors. Returns NULL for any other file. */
const char *pl_label_of_own_tensors(const char *path);

#endif
