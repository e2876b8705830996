// The Python module, on the stable ABI. `_compiled.pyi` describes its functions.
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <new>

#include "table.hpp"
#if defined(DIMRED_HAS_TO_CHARS)
#include "writing.hpp"
#endif

namespace {

// Python has an exception to raise.
struct Raised {};

struct Release {
    void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;

Owned owned(PyObject* object) {
    if (!object) throw Raised();
    return Owned(object);
}

// Other threads run while one of these lives.
class WithoutGil {
    PyThreadState* state = PyEval_SaveThread();

  public:
    ~WithoutGil() { PyEval_RestoreThread(state); }
};

template <class Work>
auto without_gil(Work work) {
    WithoutGil released;
    return work();
}

struct Buffer : Py_buffer {
    Buffer() : Py_buffer() {}
    ~Buffer() { PyBuffer_Release(this); }
};

std::vector<size_t> positions_in(PyObject* tuple, size_t width) {
    std::vector<size_t> positions;
    for (Py_ssize_t at = 0; at < PyTuple_Size(tuple); at++) {
        positions.push_back(PyLong_AsSize_t(PyTuple_GetItem(tuple, at)));
        if (positions.back() >= width) {
            PyErr_SetString(PyExc_ValueError, "A column is outside the row.");
            throw Raised();
        }
    }
    return positions;
}

std::vector<std::string> strings_in(PyObject* tuple) {
    std::vector<std::string> strings;
    for (Py_ssize_t at = 0; at < PyTuple_Size(tuple); at++) {
        char* data;
        Py_ssize_t size;
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, at), &data, &size) < 0) throw Raised();
        strings.emplace_back(data, size_t(size));
    }
    return strings;
}

Owned as_buffers(const dimred::Strings& strings) {
    const char* offsets = reinterpret_cast<const char*>(strings.offsets.data());
    Py_ssize_t offset_bytes = Py_ssize_t(strings.offsets.size() * sizeof(int32_t));
    return owned(Py_BuildValue("y#y#", offsets, offset_bytes, strings.data.data(), Py_ssize_t(strings.data.size())));
}

PyObject* read_table(PyObject* arguments) {
    Buffer text;
    dimred::Format format;
    Py_ssize_t width, named, suspicious;
    PyObject *missing, *numbers, *texts;
    if (!PyArg_ParseTuple(
            arguments, "y*ccnnnO!O!O!", static_cast<Py_buffer*>(&text), &format.delimiter, &format.mark, &width,
            &named, &suspicious, &PyTuple_Type, &missing, &PyTuple_Type, &numbers, &PyTuple_Type, &texts
        )) {
        return nullptr;
    }
    format.width = size_t(width);
    format.named = size_t(named);
    format.suspicious_delimiters = size_t(suspicious);
    format.missing = strings_in(missing);
    std::vector<size_t> number_columns = positions_in(numbers, format.width);
    std::vector<size_t> text_columns = positions_in(texts, format.width);

    dimred::Table table({static_cast<const char*>(text.buf), size_t(text.len)}, format, dimred::has_avx2());
    if (!without_gil([&] { return table.split(); })) Py_RETURN_NONE;
    size_t rows = table.fields.rows;
    Owned matrix = owned(PyByteArray_FromStringAndSize(nullptr, Py_ssize_t(rows * number_columns.size() * 8)));
    double* values = reinterpret_cast<double*>(PyByteArray_AsString(matrix.get()));
    std::vector<dimred::Strings> strings;
    bool is_read = without_gil([&] {
        if (!table.read_numbers(number_columns, values)) return false;
        for (size_t column : text_columns) strings.push_back(table.read_texts(column));
        return true;
    });
    if (!is_read) Py_RETURN_NONE;

    Owned columns = owned(PyList_New(0));
    for (const dimred::Strings& column : strings) {
        if (PyList_Append(columns.get(), as_buffers(column).get()) < 0) return nullptr;
    }
    PyObject* is_ascii = table.fields.is_ascii ? Py_True : Py_False;
    return Py_BuildValue("nOOO", Py_ssize_t(rows), matrix.get(), columns.get(), is_ascii);
}

PyObject* write_numbers(PyObject* arguments) {
    Buffer buffer;
    if (!PyArg_ParseTuple(arguments, "y*", static_cast<Py_buffer*>(&buffer))) return nullptr;
#if defined(DIMRED_HAS_TO_CHARS)
    const char* bytes = static_cast<const char*>(buffer.buf);
    size_t count = size_t(buffer.len) / sizeof(double);
    if (count > INT32_MAX / dimred::LONGEST_NUMBER) Py_RETURN_NONE;
    dimred::Strings strings;
    without_gil([&] {
        strings.offsets.reserve(count + 1);
        strings.data.resize(count * dimred::LONGEST_NUMBER);
        char* end = strings.data.data();
        for (size_t at = 0; at < count; at++) {
            double value;
            std::memcpy(&value, bytes + at * sizeof value, sizeof value);
            if (std::isfinite(value)) end = dimred::write_number(value, end);
            strings.offsets.push_back(int32_t(end - strings.data.data()));
        }
        strings.data.resize(size_t(strings.offsets.back()));
    });
    return as_buffers(strings).release();
#else
    Py_RETURN_NONE;
#endif
}

// No exception of C++ may reach Python.
template <PyObject* (*function)(PyObject*)>
PyObject* guarded(PyObject*, PyObject* arguments) {
    try {
        return function(arguments);
    } catch (const Raised&) {
        return nullptr;
    } catch (const std::exception&) {
        return PyErr_NoMemory();
    }
}

PyMethodDef functions[] = {
    {"read_table", guarded<read_table>, METH_VARARGS, nullptr},
    {"write_numbers", guarded<write_numbers>, METH_VARARGS, nullptr},
    {nullptr, nullptr, 0, nullptr},
};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_compiled", nullptr, -1, functions};

}  // namespace

PyMODINIT_FUNC PyInit__compiled() {
    PyObject* module = PyModule_Create(&definition);
    if (module && PyModule_AddStringConstant(module, "VECTORS", dimred::vector_instructions()) < 0) Py_CLEAR(module);
    return module;
}
