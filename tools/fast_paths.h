/* Included before every compiled module. It changes what some of Python's macros cost without the
 * GIL, and not what they do. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#ifdef Py_GIL_DISABLED

/* Python's own macros spell out three cases wherever a reference is counted, which is most of a
 * module's code. Nearly all that a request counts is immortal, so only that test stays in line. */
static __attribute__((noinline, unused)) void count_up(PyObject *object) { Py_INCREF(object); }
static __attribute__((noinline, unused)) void count_down(PyObject *object) { Py_DECREF(object); }

static inline __attribute__((always_inline)) int is_counted(PyObject *object) {
    if (__builtin_constant_p(object == Py_None) && object == Py_None) return 0;
    return __atomic_load_n(&object->ob_ref_local, __ATOMIC_RELAXED) != _Py_IMMORTAL_REFCNT_LOCAL;
}

#undef Py_INCREF
#undef Py_DECREF
#undef Py_XINCREF
#undef Py_XDECREF
#define WITH_COUNTED(object, condition, action) \
    ({ PyObject *counted_ = (PyObject *)(object); if (condition) action(counted_); })
#define Py_INCREF(object) WITH_COUNTED(object, is_counted(counted_), count_up)
#define Py_DECREF(object) WITH_COUNTED(object, is_counted(counted_), count_down)
#define Py_XINCREF(object) WITH_COUNTED(object, counted_ && is_counted(counted_), count_up)
#define Py_XDECREF(object) WITH_COUNTED(object, counted_ && is_counted(counted_), count_down)

/* For modules that use no list which another thread may be changing. */
#ifdef PRIVATE_LISTS
static inline PyObject *private_item(PyObject *list, Py_ssize_t index) {
    if (!PyList_CheckExact(list) || (size_t)index >= (size_t)PyList_GET_SIZE(list))
        return PyList_GetItemRef(list, index);
    Py_INCREF(PyList_GET_ITEM(list, index));
    return PyList_GET_ITEM(list, index);
}

static inline int private_append(PyObject *list, PyObject *item) {
    if (!PyList_CheckExact(list) || PyList_GET_SIZE(list) >= ((PyListObject *)list)->allocated)
        return PyList_Append(list, item);
    Py_INCREF(item);
    ((PyListObject *)list)->ob_item[((PyVarObject *)list)->ob_size++] = item;
    return 0;
}

#define PyList_GetItemRef private_item
#define PyList_Append private_append
#endif

#endif
